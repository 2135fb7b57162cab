"""The channel aggregate and its events.

A channel's members are stored on each person's `Membership`, which the access decision reads.
"""

from enum import StrEnum

from commands.identity.membership import Membership
from infra.log.model import Aggregate, Event, EventScope, private


class Visibility(StrEnum):
    PUBLIC = "public"
    PRIVATE = "private"


class Channel(Aggregate, kind="channel"):
    label: str
    type: str
    visibility: Visibility
    project_id: str
    team_id: str
    default_thread_id: str
    creator: str | None
    archived_at: str | None = None
    between: tuple[str, ...] = ()
    """The user ids of a direct channel's participants. It is empty for any other channel."""
    with_agents: tuple[str, ...] = ()
    """These agents take part in a direct channel, and answer every message in it."""
    topic: str | None = None
    description: str | None = None

    @property
    def is_private(self) -> bool:
        return self.visibility is Visibility.PRIVATE

    @property
    def is_by_invitation(self) -> bool:
        """Return whether this is a private channel other than a direct one."""
        return self.is_private and not self.between

    def event_scope(self) -> EventScope:
        return EventScope(f"channel:{self.id}")


class ChannelCreated(Event[Channel], name="channel.created"):
    label: str | None = private(personal=False)
    type: str
    visibility: str
    project_id: str
    team_id: str
    default_thread_id: str
    between: list[str]
    with_agents: list[str] | None = None

    def apply(self, channel: Channel) -> None:
        channel.label = self.label or ""
        channel.type = self.type
        channel.visibility = Visibility(self.visibility)
        channel.project_id = self.project_id
        channel.team_id = self.team_id
        channel.default_thread_id = self.default_thread_id
        channel.creator, channel.between = self.actor, tuple(self.between)
        channel.with_agents = tuple(self.with_agents or ())


class ChannelRenamed(Event[Channel], name="channel.renamed"):
    label: str | None = private(personal=False)

    def apply(self, channel: Channel) -> None:
        channel.label = self.label or ""


class ChannelDescribed(Event[Channel], name="channel.described"):
    topic: str | None = private(personal=False)
    description: str | None = private(personal=False)

    def apply(self, channel: Channel) -> None:
        channel.topic, channel.description = self.topic, self.description


class ChannelArchived(Event[Channel], name="channel.archived"):
    def apply(self, channel: Channel) -> None:
        channel.archived_at = self.at


class ChannelUnarchived(Event[Channel], name="channel.unarchived"):
    def apply(self, channel: Channel) -> None:
        channel.archived_at = None


class ChannelMemberAdded(Event[Membership], name="channel.member_added"):
    channel_id: str
    user_id: str
    founding: bool

    def apply(self, membership: Membership) -> None:
        since = 0 if self.founding else self.position
        membership.channels = {**membership.channels, self.channel_id: since}

    def event_scope(self, _: Membership) -> EventScope:
        return EventScope(f"channel:{self.channel_id}", subject=self.user_id)


class ChannelMemberRemoved(Event[Membership], name="channel.member_removed"):
    channel_id: str
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.channels = {
            id: at for id, at in membership.channels.items() if id != self.channel_id
        }

    def event_scope(self, _: Membership) -> EventScope:
        return EventScope(f"channel:{self.channel_id}", subject=self.user_id)
