"""Topics are the names that frames are published under. A subscriber follows those it may see."""

from typing import NamedTuple

from commands.chat.channel import Channel
from commands.sessions.model.session import Session

_FOR_MEMBERS = "members:"


def of_thread(id: str) -> str:
    return f"thread:{id}"


def of_channel(id: str) -> str:
    return f"channel:{id}"


def of_organization(id: str) -> str:
    """Return an organization's topic, which also gets every frame of its public channels."""
    return f"organization:{id}"


def of_agent(id: str) -> str:
    return f"agent:{id}"


def for_members(topic: str) -> str:
    """Return the variant of an organization's or an agent's topic that has its private frames.

    One such topic serves all private channels, so a subscriber needs no topic for each of its own.
    Of those who follow it, only the members of a frame's `private_channel` may get that frame.
    """
    return f"{_FOR_MEMBERS}{topic}"


def is_for_members(topic: str) -> bool:
    return topic.startswith(_FOR_MEMBERS)


def limited(topic: str, is_private: bool) -> str:
    return for_members(topic) if is_private else topic


def for_one(topic: str, user_id: str) -> str:
    """Return the variant of a topic that only this user follows."""
    return f"{topic}@{user_id}"


def topics_of(
    organization: str, channel: Channel | None, thread_id: str | None, only_for: str | None = None
) -> tuple[str, ...]:
    is_private = bool(channel and channel.is_private and not only_for)
    topics = [limited(of_organization(organization), is_private)]
    topics += [of_channel(channel.id)] if channel else []
    topics += [of_thread(thread_id)] if thread_id else []
    return tuple(for_one(topic, only_for) for topic in topics) if only_for else tuple(topics)


class ReplyAddress(NamedTuple):
    """Where to publish an agent's reply while it is being written.

    It is sent with each piece of the text, so that the hub can forward that without a lookup.
    """

    organization: str
    channel_id: str
    private: str
    """The channel's id if the channel is private, and otherwise an empty string."""
    thread_id: str
    agent_id: str
    run_id: str

    @classmethod
    def of(cls, run: Session) -> "ReplyAddress":
        chat = run.in_chat
        private = chat.channel_id if chat.is_private else ""
        return cls(
            run.organization, chat.channel_id, private, chat.thread_id, chat.agent_id, run.id
        )

    @classmethod
    def parse(cls, text: str) -> "ReplyAddress":
        return cls(*text.split("/"))

    def __str__(self) -> str:
        return "/".join(self)

    @property
    def topics(self) -> tuple[str, ...]:
        return (
            limited(of_organization(self.organization), bool(self.private)),
            of_channel(self.channel_id),
            of_thread(self.thread_id),
            limited(of_agent(self.agent_id), bool(self.private)),
        )
