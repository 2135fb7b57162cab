"""The log's own history: the fences that mark where it was restored."""

from typing import Literal

from infra.log.model import Aggregate, Event
from infra.log.row import INSTANCE
from infra.log.unit import Aggregates

HISTORY_ID = "00000000-0000-8000-8000-000000000001"

Cause = Literal["restore", "import", "fence", "automatic"]


class History(Aggregate, kind="log"):
    gaps: tuple[tuple[int, int], ...] = ()
    """For each restore, the last position that survived it and the position of its fence."""
    epoch_id = HISTORY_ID
    revoked_at = 0
    """The position of the last fence that revoked logins. Anything granted before it is void."""

    def is_lost(self, position: int) -> bool:
        """Return whether the position lies in a gap that a restore left."""
        return self.fence_above(position) is not None

    def fence_above(self, position: int) -> int | None:
        """Return the fence that ends the gap in which the position lies, if it lies in one."""
        return next((fence for last, fence in self.gaps if last < position < fence), None)

    def events_upto(self, position: int) -> int:
        """Return how many positions there are up to this one, not counting those in gaps."""
        return position - sum(fence - last - 1 for last, fence in self.gaps if fence <= position)


class LogRestored(Event[History], name="log.restored"):
    last_position: int
    epoch_id: str
    cause: str
    revokes: bool
    """Whether this fence ends every login, since a restored log may have lost sign-outs too."""

    def apply(self, history: History) -> None:
        history.gaps += ((self.last_position, self.position),)
        history.epoch_id = self.epoch_id
        if self.revokes:
            history.revoked_at = self.position


async def history_of(aggregates: Aggregates) -> History:
    return await aggregates.find(History, HISTORY_ID) or History(HISTORY_ID, INSTANCE)
