"""Giving entries of the revision log the present names of the people and channels in them."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.resources import InChannel
from commands.access.rules import Action
from commands.agents.agent import Agent
from commands.agents.triggers.trigger import Trigger
from commands.chat.channel import Channel
from commands.identity.membership import Membership, membership_id
from commands.integrations.hook import Hook
from infra.log.codec import UnknownEvent
from infra.log.row import DAMAGE
from infra.log.unit import Aggregates
from projections.audit.entries import AuditEntry
from projections.identity.names import channel_label, display_name

Entry = TypeVar("Entry", bound=AuditEntry)
_UNREADABLE = (*DAMAGE, UnknownEvent)


class Names:
    """The names that one reader may see in one organization's log.

    A private channel's label and its hooks' names are that channel's text. They are shown only if
    `reader` can read the channel, or if its audience is among those `cleared` for a read that is on
    record. A frame has no one reader, so it never shows them.

    A name is None if its aggregate cannot be loaded, since a damaged log must stay readable.
    """

    def __init__(
        self,
        aggregates: Aggregates,
        organization: str,
        reader: Caller | None = None,
        cleared: Collection[str] = (),
    ) -> None:
        self._aggregates, self._organization = aggregates, organization
        self._reader, self._cleared = reader, cleared

    async def added_to(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Fill in the entries' names, looking each id up once, and return the entries."""
        people: dict[str | None, str | None] = {None: None}
        channels: dict[str | None, str | None] = {None: None}
        for entry in entries:
            actor, target, channel = entry["actorId"], entry["targetId"], entry["channelId"]
            if actor not in people:
                people[actor] = await self.of_actor(actor)
            if target not in people:
                people[target] = await self.of_actor(target)
            if channel not in channels:
                channels[channel] = await self.of_channel(channel)
            entry["actorName"], entry["targetName"] = people[actor], people[target]
            entry["channelLabel"] = channels[channel]
        return entries

    async def of_actor(self, id: str | None) -> str | None:
        """Return the name of one of the organization's people, agents, triggers or hooks."""
        if not id:
            return None
        find = self._aggregates.find
        try:
            if person := await find(Membership, membership_id(id, self._organization)):
                return display_name(person)
            if agent := await find(Agent, id):
                return agent.name if agent.organization == self._organization else None
            if trigger := await find(Trigger, id):
                is_shown = (its := await find(Channel, trigger.channel_id)) and self._shows_text_of(
                    its
                )
                return trigger.name if is_shown else None
            hook = await find(Hook, id)
            channel = await find(Channel, hook.channel_id) if hook else None
            return hook.name if hook and channel and self._shows_text_of(channel) else None
        except _UNREADABLE:
            return None

    async def of_channel(self, id: str | None) -> str | None:
        """Return a channel's label. For a direct channel, that is all its participants' names."""
        try:
            channel = await self._aggregates.find(Channel, id) if id else None
            if channel is None:
                return None
            if channel.between:  # Any auditor finds their ids in its `channel.created` entry.
                return await channel_label(self._aggregates, channel, reader_id="")
            return channel.label if self._shows_text_of(channel) else None
        except _UNREADABLE:
            return None

    def _shows_text_of(self, channel: Channel) -> bool:
        if not channel.is_private:
            return channel.organization == self._organization
        if self._reader and may(self._reader, Action.READ, InChannel(channel)):
            return True
        return channel.event_scope().audience in self._cleared
