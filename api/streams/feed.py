"""What one subscriber has asked for, limited to what it may see."""

from collections.abc import Iterable
from dataclasses import dataclass

from commands.access.caller import Caller
from commands.access.decision import visible
from infra.log.recorder import Recorder
from infra.log.row import Row
from projections import topics
from projections.frames import FRAMED, Frame, in_order

SCAN_EVENTS = 50_000


@dataclass(eq=False, slots=True)
class Interest:
    kind: str
    """`thread`, `channel`, `agent` or `organization`."""
    id: str
    is_private: bool = False
    opened: int = 0
    """The head when it was asked for. A channel joined since then streams no history."""
    began: int = 0
    reached: int = 0
    """Its frames after `began`, and up to here, have been sent."""
    topics: frozenset[str] = frozenset()

    def topics_for(self, caller: Caller | None) -> frozenset[str]:
        own = f"{self.kind}:{self.id}"
        if caller is None:
            return frozenset([own])
        channels, personal = visible(caller).channels, topics.for_one(own, caller.id)
        if self.kind == "organization":
            return frozenset([own, personal, *map(topics.of_members, channels)])
        if self.kind == "agent":
            return frozenset([own, *(topics.of_agent(self.id, channel) for channel in channels)])
        return frozenset(
            [personal] if self.is_private and self.id not in channels else [own, personal]
        )


class Feed:
    __slots__ = ("_caller", "interests", "topics")

    def __init__(self, caller: Caller | None, *interests: Interest) -> None:
        """With no caller, it is a session's, and channels do not come into it."""
        self._caller = caller
        self.want(interests)

    @property
    def as_of(self) -> int:
        return self._caller.membership.position if self._caller else 0

    @property
    def thread_id(self) -> str | None:
        """If it follows one thread and nothing else."""
        match self.interests:
            case [Interest(kind="thread", id=id)]:
                return id
        return None

    def want(self, interests: Iterable[Interest]) -> None:
        self.interests = tuple(interests)
        for interest in self.interests:
            interest.topics = interest.topics_for(self._caller)
        each = [interest.topics for interest in self.interests]
        self.topics = each[0] if len(each) == 1 else frozenset().union(*each)

    def limit_to(self, caller: Caller | None) -> None:
        old = self._caller
        if old and caller and caller.membership.version != old.membership.version:
            self._caller = caller
            self.want(self.interests)

    def rows(self, recorder: Recorder, after: int, upto: int, limit: int) -> tuple[list[Row], int]:
        """Those that may hold its frames, and the position that they reach. Blocks."""
        if self.thread_id:
            rows = recorder.in_thread(self.thread_id, after, upto, limit)
        elif self.interests:
            assert self._caller
            if upto - after > SCAN_EVENTS:
                upto = min(upto, recorder.batch_end(after, SCAN_EVENTS))
            rows = recorder.in_organization(self._caller.organization, FRAMED, after, upto, limit)
        else:
            rows = []
        return rows, rows[-1].position if len(rows) == limit else upto

    def admitted(self, frames: Iterable[Frame]) -> list[Frame]:
        """Those that are due to it, in order."""
        return in_order(filter(self._is_due, frames))

    def _is_due(self, frame: Frame) -> bool:
        due, joined = False, 0
        if private := frame.private_channel:
            if not (self._caller and private in visible(self._caller).channels):
                return False
            joined = self._caller.membership.channels[private]
        for interest in self.interests:
            if not (
                interest.topics.isdisjoint(frame.topics)
                or joined > max(interest.opened, frame.position)
            ):
                if interest.began < frame.position <= interest.reached:
                    return False
                due = due or frame.position > interest.reached
        return due
