"""When a trigger fires."""

from datetime import datetime
from typing import Literal, NamedTuple

from cronsim import CronSim, CronSimError

from infra import clock
from infra.errors import Invalid
from infra.runtime.zones import zone_named

TriggerType = Literal["scheduled", "interval", "webhook", "manual"]

_NEEDED: dict[TriggerType, str] = {"scheduled": "cron", "interval": "interval_minutes"}
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Schedule(NamedTuple):
    """Every field is None for a trigger that fires only when it is asked to."""

    cron: str | None = None
    timezone: str | None = None
    interval_minutes: int | None = None

    def next_after(self, now: str, last_due: str | None = None) -> str | None:
        """Return the first time after `now`, so that all the missed ones make one firing."""
        seconds = clock.to_seconds(now)
        if self.interval_minutes:
            step = self.interval_minutes * 60
            on_time = clock.to_seconds(last_due or now) + step
            return clock.from_seconds(on_time if on_time > seconds else seconds + step)
        if self.cron:
            start = datetime.fromtimestamp(seconds, zone_named(self.timezone or "UTC"))
            times = CronSim(_NICKNAMES.get(self.cron.lower(), self.cron), start)
            # In the hour that repeats when clocks go back, the library may give its first pass.
            later = (time.timestamp() for time in times if time.timestamp() > seconds)
            return next(map(clock.from_seconds, later), None)
        return None


def checked_schedule(type: TriggerType, schedule: Schedule) -> Schedule:
    needed = _NEEDED.get(type)
    allowed = {needed, "timezone"} if type == "scheduled" else {needed}
    for name, value in schedule._asdict().items():
        if name == needed and value is None:
            raise Invalid.at("body", f"config.{name}", f"is needed for the type {type}")
        if name not in allowed and value is not None:
            raise Invalid.at("body", f"config.{name}", f"does not go with the type {type}")
    if schedule.cron is None:
        return schedule
    cron = " ".join(schedule.cron.split())
    schedule = schedule._replace(cron=cron, timezone=schedule.timezone or "UTC")
    try:
        if cron.lower() not in _NICKNAMES and cron.count(" ") != 4:
            raise CronSimError("It needs five fields: minute, hour, day, month and weekday")
        if schedule.next_after(clock.now()) is None:
            raise CronSimError("No date matches it")
    except CronSimError as error:
        raise Invalid.at("body", "config.cron", f"{cron} is not a cron line. {error}.") from None
    return schedule
