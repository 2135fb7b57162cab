"""The log's own history: the fences that mark where it was restored."""

from typing import Literal

from infra.log.model import Aggregate, Event
from infra.log.row import INSTANCE
from infra.log.unit import Aggregates

HISTORY_ID = "00000000-0000-8000-8000-000000000001"

Cause = Literal["restore", "import", "fence", "automatic"]


class History(Aggregate, kind="log"):
    gaps: tuple[tuple[int, int], ...] = ()
    """The last position that survived each restore, and the position of its fence."""
    epoch_id = HISTORY_ID
    revoked_at = 0
    """Whatever was granted before this position has ended."""

    def is_lost(self, position: int) -> bool:
        return any(last < position < fence for last, fence in self.gaps)

    def events_upto(self, position: int) -> int:
        return position - sum(fence - last - 1 for last, fence in self.gaps if fence <= position)


class LogRestored(Event[History], name="log.restored"):
    last_position: int
    epoch_id: str
    cause: str
    revokes: bool
    """A restored log has forgotten sign-outs too, so every login ends."""

    def apply(self, history: History) -> None:
        history.gaps += ((self.last_position, self.position),)
        history.epoch_id = self.epoch_id
        if self.revokes:
            history.revoked_at = self.position


async def history_of(aggregates: Aggregates) -> History:
    return await aggregates.find(History, HISTORY_ID) or History(HISTORY_ID, INSTANCE)
