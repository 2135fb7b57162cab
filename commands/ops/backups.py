"""Recording when the store was last backed up, for the metric of the backup's age."""

import time

from infra import clock
from infra.errors import Invalid
from infra.log.model import Aggregate, Event
from infra.log.row import INSTANCE
from infra.log.unit import UnitOfWork

BACKUPS_ID = "00000000-0000-8000-8000-000000000006"
CLOCK_SKEW_SECONDS = 300


class Backups(Aggregate, kind="backup"):
    LAST_EVENT_SUFFICES = True

    taken_at: str = ""
    """The time at which the newest backup began."""


class BackupRecorded(Event[Backups], name="backup.recorded"):
    taken_at: str

    def apply(self, backups: Backups) -> None:
        backups.taken_at = self.taken_at


async def record_backup(unit: UnitOfWork, taken_at: str) -> Backups:
    """Record a backup, unless one that is as new has been recorded."""
    # A time in the future would hide every missed backup until then.
    if clock.to_seconds(taken_at) > time.time() + CLOCK_SKEW_SECONDS:
        raise Invalid(f"A backup cannot have been taken at {taken_at}, which is in the future.")
    backups = await unit.find(Backups, BACKUPS_ID) or Backups(BACKUPS_ID, INSTANCE)
    if taken_at <= backups.taken_at:
        return backups
    return unit.record(backups, BackupRecorded(taken_at=taken_at))
