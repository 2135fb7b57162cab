"""Topics: the names under which frames go out. A subscriber follows those that it may see."""

from commands.chat.channel import Channel


def of_thread(id: str) -> str:
    return f"thread:{id}"


def of_channel(id: str) -> str:
    return f"channel:{id}"


def of_organization(id: str) -> str:
    """It has all that its public channels have."""
    return f"organization:{id}"


def of_members(channel_id: str) -> str:
    """Only a private channel's frames go here, so an all-events stream gets each by one topic."""
    return f"members:{channel_id}"


def for_one(topic: str, user_id: str) -> str:
    return f"{topic}@{user_id}"


def topics_of(
    organization: str, channel: Channel | None, thread_id: str | None, only_for: str | None = None
) -> tuple[str, ...]:
    for_members = channel and channel.is_private and not only_for
    topics = [of_members(channel.id) if channel and for_members else of_organization(organization)]
    topics += [of_channel(channel.id)] if channel else []
    topics += [of_thread(thread_id)] if thread_id else []
    return tuple(for_one(topic, only_for) for topic in topics) if only_for else tuple(topics)
