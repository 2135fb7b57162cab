"""An organization's retention policy, and its events."""

from typing import NamedTuple

from infra import clock
from infra.log.model import Aggregate, Event

DAY_SECONDS = 24 * 3600


class Periods(NamedTuple):
    """How many days messages are kept for. None means for ever."""

    days: int | None
    by_channel: dict[str, int | None]
    """The exceptions, by channel id."""

    def of(self, channel_id: str) -> int | None:
        return self.by_channel.get(channel_id, self.days)

    def finite(self) -> list[int]:
        """Return each period after which some channel's messages expire."""
        return sorted({days for days in (self.days, *self.by_channel.values()) if days})


def cutoff(days: int, now: str) -> str:
    """Return the latest date that a message can have, and be past this period."""
    return clock.from_seconds(clock.to_seconds(now) - days * DAY_SECONDS)


class RetentionPolicy(Aggregate, kind="retention"):
    """Its id is the organization's."""

    periods: Periods = Periods(None, {})
    changed_at: str | None = None
    changed_by: str | None = None
    changed_at_position: int = 0
    erasure_id: str | None = None
    """The erasure of the latest sweep. No other sweep starts until that is completed."""


class RetentionChanged(Event[RetentionPolicy], name="retention.changed"):
    days: int | None
    channel_days: dict[str, int | None]

    def apply(self, policy: RetentionPolicy) -> None:
        policy.periods = Periods(self.days, self.channel_days)
        policy.changed_at, policy.changed_by = self.at, self.actor
        policy.changed_at_position = self.position


class SweepStarted(Event[RetentionPolicy], name="retention.sweep_started"):
    erasure_id: str

    def apply(self, policy: RetentionPolicy) -> None:
        policy.erasure_id = self.erasure_id
