"""A message is an aggregate of its own."""

from infra.log.model import Aggregate, Event, Reach, private


class Message(Aggregate, kind="message"):
    thread_id: str
    channel_id: str
    user_id: str
    content: str | None
    first_content: str | None
    client_message_id: str | None
    created_at: str
    edited_at: str | None = None
    deleted_at: str | None = None

    def reach(self) -> Reach:
        return Reach(f"channel:{self.channel_id}", None, self.thread_id)


class MessagePosted(Event[Message], name="message.posted"):
    thread_id: str
    channel_id: str
    user_id: str
    content: str | None = private()
    client_message_id: str | None = private()

    def apply(self, message: Message) -> None:
        message.thread_id = self.thread_id
        message.channel_id = self.channel_id
        message.user_id = self.user_id
        message.content = message.first_content = self.content
        message.client_message_id = self.client_message_id
        message.created_at = self.at


class MessageEdited(Event[Message], name="message.edited"):
    content: str | None = private()

    def apply(self, message: Message) -> None:
        message.content = self.content
        message.edited_at = self.at


class MessageDeleted(Event[Message], name="message.deleted"):
    channel_id: str
    user_id: str
    """Its author."""

    def apply(self, message: Message) -> None:
        message.content = None
        message.deleted_at = self.at
