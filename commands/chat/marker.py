"""Read markers. Each records how far one person has read one thread."""

from commands.chat.message import Message
from commands.chat.thread import Thread
from commands.scopes import only_for
from infra.ids import derived_id
from infra.log.model import Aggregate, Event, EventScope, private
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


class Marker(Aggregate, kind="marker"):
    LAST_EVENT_SUFFICES = True

    message_id: str | None = None
    message_position: str | None = None


class ThreadRead(Event[Marker], name="thread.read"):
    channel_id: str
    thread_id: str
    user_id: str
    # These fields are secret, because no one else may see how far a person has read.
    message_id: str | None = private(secret=True)
    message_position: str | None = private(secret=True)

    @property
    def upto(self) -> int:
        return int(self.message_position or 0)

    def apply(self, marker: Marker) -> None:
        marker.message_id, marker.message_position = self.message_id, self.message_position

    def event_scope(self, _: Marker) -> EventScope:
        return only_for(self.user_id, self.thread_id)


async def mark_read(
    unit: UnitOfWork, keys: KeyRing, user_id: str, thread: Thread, message: Message | None
) -> Marker:
    """Move a person's read marker forward to a message. The marker never moves back."""
    id = _id_of(keys, user_id, thread.id)
    marker = await unit.find(Marker, id) or Marker(id, thread.organization)
    if message is None or message.posted_position <= int(marker.message_position or 0):
        return marker
    read = ThreadRead(
        channel_id=thread.channel_id,
        thread_id=thread.id,
        user_id=user_id,
        message_id=message.id,
        message_position=str(message.posted_position),
    )
    return unit.record(marker, read)


async def read_upto(unit: UnitOfWork, keys: KeyRing, user_id: str, thread_id: str) -> int:
    marker = await unit.find(Marker, _id_of(keys, user_id, thread_id))
    return int(marker.message_position or 0) if marker else 0


def _id_of(keys: KeyRing, user_id: str, thread_id: str) -> str:
    return derived_id(keys.ids, "marker", user_id, thread_id)
