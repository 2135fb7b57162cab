"""Times as they are stored and sent: ISO 8601 text in UTC, to the millisecond, which sorts."""

from datetime import UTC, datetime


def now() -> str:
    return format_time(datetime.now(UTC))


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def from_seconds(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))


def to_seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def to_milliseconds(time: str) -> int:
    return round(to_seconds(time) * 1000)
