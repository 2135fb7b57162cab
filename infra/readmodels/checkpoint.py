"""The one row in which a build records how far it has folded the log."""

from typing import NamedTuple

from sqlalchemy import Boolean, Column, MetaData, Table

from infra.readmodels.projection import NUMBER, TEXT


class Checkpoint(NamedTuple):
    """The position up to which a build has folded the log, and whether it has stopped."""

    position: int = 0
    halted_at: int | None = None
    error: str | None = None
    """Why the build has halted. `halted_at` is the position of the event at fault, if any is."""
    retired: bool = False

    @property
    def problem(self) -> str | None:
        return f"at position {self.halted_at}: {self.error}" if self.halted_at else self.error


CHECKPOINT = Table(
    "checkpoint",
    MetaData(),
    Column("position", NUMBER, nullable=False),
    Column("halted_at", NUMBER),
    Column("error", TEXT),
    Column("retired", Boolean, nullable=False),
)
