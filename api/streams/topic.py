"""One topic's followers, and its latest frames."""

from bisect import bisect_right
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Generic, TypeVar

from projections.frames.render import Frame

S = TypeVar("S")
MAX_RECENT_BYTES = 512 * 1024


@dataclass(eq=False, slots=True)
class Topic(Generic[S]):
    """A topic's subscribers, and a buffer of its recent frames.

    A busy topic gets new frames during every read of the log, so replay alone might never catch up.
    While any subscriber is catching up, the frames after `floor` are kept to close that gap.
    """

    floor: int
    followers: int = 0
    live: set[S] = field(default_factory=set)
    recent: list[Frame] = field(default_factory=list)
    recent_bytes: int = 0

    @property
    def all_are_live(self) -> bool:
        return self.followers == len(self.live)

    def add_live(self, subscriber: S) -> None:
        self.live.add(subscriber)
        # A frame that changes access releases its reader first, so `remember` always keeps it.
        if self.recent and self.all_are_live:
            self.forget(self.recent[-1].position)

    def remember(self, frames: list[Frame]) -> None:
        if self.all_are_live:
            self.forget(frames[-1].position)
            return
        for frame in frames:
            if frame.position > self.floor:
                self.recent.append(frame)
                self.recent_bytes += len(frame.data)
        dropped = 0
        while self.recent_bytes > MAX_RECENT_BYTES:
            self.floor = self.recent[dropped].position
            self.recent_bytes -= len(self.recent[dropped].data)
            dropped += 1
        del self.recent[:dropped]

    def forget(self, upto: int) -> None:
        self.floor, self.recent, self.recent_bytes = max(self.floor, upto), [], 0

    def since(self, position: int) -> list[Frame]:
        """Return the buffered frames after a position.

        As in any replay, each frame shows the latest state of its resource.
        """
        missed = self.recent[bisect_right(self.recent, position, key=attrgetter("position")) :]
        newest = {frame.resource: frame.data for frame in missed}
        return [f._replace(data=newest[f.resource]) if f.resource else f for f in missed]
