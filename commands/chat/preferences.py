"""A person's own choices: which channels they mute, and which conversations they follow."""

from commands.chat.channel import Channel
from commands.chat.message import Message
from commands.scopes import only_for
from infra.errors import Invalid
from infra.log.model import Aggregate, Event, EventScope
from infra.log.unit import UnitOfWork


class Notifications(Aggregate, kind="notifications"):
    """Its id is `<channel's id>:<user's id>`."""

    LAST_EVENT_SUFFICES = True

    muted = False


class NotificationsChanged(Event[Notifications], name="notifications.changed"):
    channel_id: str
    user_id: str
    muted: bool

    def apply(self, notifications: Notifications) -> None:
        notifications.muted = self.muted

    def event_scope(self, _: Notifications) -> EventScope:
        return only_for(self.user_id)


class Follow(Aggregate, kind="follow"):
    """Its id is `<root message's id>:<user's id>`.

    Writing in a conversation follows it too, with no event here, so only the read model knows who
    follows one now.
    """

    LAST_EVENT_SUFFICES = True


class FollowChanged(Event[Follow], name="follow.changed"):
    channel_id: str
    thread_id: str
    root_message_id: str
    user_id: str
    following: bool

    def event_scope(self, _: Follow) -> EventScope:
        return only_for(self.user_id, self.thread_id)


async def is_muted(unit: UnitOfWork, user_id: str, channel: Channel) -> bool:
    return (await _notifications(unit, user_id, channel)).muted


async def set_muted(unit: UnitOfWork, user_id: str, channel: Channel, muted: bool) -> None:
    if muted != (own := await _notifications(unit, user_id, channel)).muted:
        unit.record(own, NotificationsChanged(channel_id=channel.id, user_id=user_id, muted=muted))


async def set_following(unit: UnitOfWork, user_id: str, root: Message, following: bool) -> None:
    if root.root_message_id:
        raise Invalid(f"That message is a reply. Follow its root, {root.root_message_id}.")
    changed = FollowChanged(
        channel_id=root.channel_id,
        thread_id=root.thread_id,
        root_message_id=root.id,
        user_id=user_id,
        following=following,
    )
    id = f"{root.id}:{user_id}"
    unit.record(await unit.find(Follow, id) or Follow(id, root.organization), changed)


async def _notifications(unit: UnitOfWork, user_id: str, channel: Channel) -> Notifications:
    id = f"{channel.id}:{user_id}"
    return await unit.find(Notifications, id) or Notifications(id, channel.organization)
