"""What one subscriber has asked to follow, limited to what it may see."""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass

from commands.access.caller import Caller
from commands.access.decision import visible
from infra.log.replay import Selection
from projections.frames import topics
from projections.frames.entries import AUDIT, EntryScope, scope_of
from projections.frames.notices import ORGANIZATION_WIDE
from projections.frames.render import Frame, in_order


@dataclass(eq=False, slots=True)
class Interest:
    """One thing that a subscriber follows, and how far its frames have been sent."""

    kind: str
    """One of `thread`, `channel`, `agent`, `organization` and `audit`."""
    id: str
    is_private: bool = False
    opened: int = 0
    """The log's head when this was asked for.

    If the subscriber joins a private channel after that, the channel's earlier frames are not sent.
    """
    began: int = 0
    reached: int = 0
    """The frames after `began`, up to and including this position, have already been sent."""
    topics: frozenset[str] = frozenset()

    def topics_for(self, caller: Caller | None) -> frozenset[str]:
        own = f"{self.kind}:{self.id}"
        if caller is None or self.kind == AUDIT:
            return frozenset([own])
        channels, personal = visible(caller).channels, topics.for_one(own, caller.id)
        if self.kind == "organization":
            return frozenset([own, personal, topics.for_members(own)])
        if self.kind == "agent":
            return frozenset([own, topics.for_members(own)])
        return frozenset(
            [personal] if self.is_private and self.id not in channels else [own, personal]
        )


class Feed:
    """A subscriber's interests, and the topics that cover them for this caller."""

    __slots__ = ("caller", "channels", "interests", "topics")

    def __init__(self, caller: Caller | None, *interests: Interest) -> None:
        """Create a feed. A session's feed has no caller, since no channel limits its frames."""
        self.caller = caller
        self.want(interests)

    @property
    def as_of(self) -> int:
        return self.caller.membership.position if self.caller else 0

    @property
    def thread_id(self) -> str | None:
        """Return the thread's id if the feed follows one thread and nothing else, or else None."""
        match self.interests:
            case [Interest(kind="thread", id=id)]:
                return id
        return None

    @property
    def entry_scope(self) -> EntryScope | None:
        """Return what the feed follows of the revision log. Such a feed follows nothing else."""
        match self.interests:
            case [Interest(kind="audit")]:
                return scope_of(*self.topics)
        return None

    def want(self, interests: Iterable[Interest]) -> None:
        self.interests = tuple(interests)
        self.channels: Collection[str] = visible(self.caller).channels if self.caller else ()
        for interest in self.interests:
            interest.topics = interest.topics_for(self.caller)
        each = [interest.topics for interest in self.interests]
        self.topics = each[0] if len(each) == 1 else frozenset().union(*each)

    def limit_to(self, caller: Caller | None) -> None:
        """Work out the topics again if the caller's membership has changed."""
        old = self.caller
        if old and caller and caller.membership.version != old.membership.version:
            self.caller = caller
            self.want(self.interests)

    @property
    def named_channels(self) -> Set[str] | None:
        """Return the channels' ids if the feed follows nothing but channels, or else None."""
        if any(interest.kind != "channel" for interest in self.interests):
            return None
        return {one.id for one in self.interests if not one.is_private or one.id in self.channels}

    def selection(self, public: Set[str]) -> Selection:
        """Return the events that may become this feed's frames, given the public channels."""
        assert self.caller
        named = self.named_channels
        channels = {*public, *self.channels} if named is None else named
        return Selection(
            [f"channel:{id}" for id in channels],
            self.caller.id,
            self.caller.organization,
            ORGANIZATION_WIDE if named is None else (),
        )

    def admitted(self, frames: Iterable[Frame]) -> list[Frame]:
        """Return the frames that this feed wants, may see and has not yet been sent, in order."""
        return in_order(filter(self._is_due, frames))

    def _is_due(self, frame: Frame) -> bool:
        due, joined, position = False, 0, frame.position
        if private := frame.private_channel:
            if not (self.caller and private in self.channels):
                return False
            joined = self.caller.membership.channels[private]
        for interest in self.interests:
            is_history = joined > position and joined > interest.opened
            if not (is_history or interest.topics.isdisjoint(frame.topics)):
                if position > interest.reached:
                    due = True
                elif position > interest.began:
                    return False
        return due
