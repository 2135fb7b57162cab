"""A thread is where messages go. Posting never changes it, so a busy one has no contention."""

from infra.log.model import Aggregate, Event, Reach


class Thread(Aggregate, kind="thread"):
    channel_id: str

    def reach(self) -> Reach:
        return Reach(f"channel:{self.channel_id}", thread=self.id)


class ThreadCreated(Event[Thread], name="thread.created"):
    channel_id: str

    def apply(self, thread: Thread) -> None:
        thread.channel_id = self.channel_id
