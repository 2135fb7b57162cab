"""The message aggregate and its events. Each message is a separate aggregate."""

from infra.log.model import Aggregate, Event, EventScope, private


class Message(Aggregate, kind="message"):
    thread_id: str
    channel_id: str
    user_id: str
    """The id of the author: a person, an agent or a hook."""
    run_id: str | None
    """The run that wrote the message, if an agent did. `user_id` is then the agent's id."""
    content: str | None
    first_content: str | None
    root_message_id: str | None
    attachment_ids: str
    """The ids of the attached files, separated by spaces."""
    client_message_id: str | None
    created_at: str
    posted_position: int
    edited_at: str | None = None
    deleted_at: str | None = None
    erased = False

    def event_scope(self) -> EventScope:
        return EventScope(f"channel:{self.channel_id}", None, self.thread_id)


class MessagePosted(Event[Message], name="message.posted"):
    thread_id: str
    channel_id: str
    user_id: str
    run_id: str | None
    content: str | None = private()
    root_message_id: str | None
    attachment_ids: list[str]
    client_message_id: str | None = private()
    original_at: str | None = None
    """Only an imported message has this: the time at which it was first posted, elsewhere."""

    def apply(self, message: Message) -> None:
        message.thread_id = self.thread_id
        message.channel_id = self.channel_id
        message.user_id, message.run_id = self.user_id, self.run_id
        message.content = message.first_content = self.content
        message.client_message_id = self.client_message_id
        message.root_message_id = self.root_message_id
        message.attachment_ids = " ".join(self.attachment_ids)
        message.created_at, message.posted_position = self.original_at or self.at, self.position

    def event_scope(self, _: Message) -> EventScope:
        # An import has no actor. As the subject, the author is still the one whom the words
        # concern, so erasing that person finds them.
        subject = self.user_id if self.original_at else None
        return EventScope(f"channel:{self.channel_id}", subject, self.thread_id)


class MessageEdited(Event[Message], name="message.edited"):
    posted_position: int
    content: str | None = private()

    def apply(self, message: Message) -> None:
        message.content = self.content
        message.edited_at = self.at


class MessageDeleted(Event[Message], name="message.deleted"):
    posted_position: int
    root_message_id: str | None
    thread_id: str
    channel_id: str
    user_id: str
    """The message's author, who need not be the person who deleted it."""

    def apply(self, message: Message) -> None:
        message.content = None
        message.deleted_at = self.at


class MessageErased(Event[Message], name="message.erased"):
    edited_at: str | None
    """The time of the last edit, copied from the message.

    Streams rebuild a message from only its first event and its last two. After a deletion and an
    erasure, the last edit is no longer among those.
    """

    def apply(self, message: Message) -> None:
        message.content = message.first_content = message.client_message_id = None
        message.edited_at, message.erased = self.edited_at, True
