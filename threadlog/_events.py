"""Events as a fold sees them, and the list of those that exist."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from threadlog._errors import ReadModelError, suggestion

EVENT_TYPES = Path(__file__).with_name("events.json")
"""`make generate` writes this file from the server's events, which this package cannot import."""


class EventType(NamedTuple):
    plain: list[str]
    private: list[str]
    secret: list[str]
    of_organization: bool


@cache
def event_types() -> dict[str, EventType]:
    return {name: EventType(**it) for name, it in json.loads(EVENT_TYPES.read_bytes()).items()}


def event_type(name: str) -> EventType:
    """Return the fields of an event, or raise if no read model can be given that event."""
    if not isinstance(name, str):
        raise ReadModelError(f"an event's name is a str, not {type(name).__name__}")
    if (found := event_types().get(name)) is None:
        raise ReadModelError(f"there is no event {name}{suggestion(name, event_types())}")
    if not found.of_organization:
        raise ReadModelError(f"{name} belongs to no organization, so no read model is given it")
    return found


def not_given(event: str, name: str) -> ReadModelError:
    """Return the error that says why a fold does not have this field of an event."""
    fields = event_type(event)
    if name in fields.secret:
        return ReadModelError(f"{name} of {event} is secret, so no read model is given it")
    if name in fields.private:
        return ReadModelError(f"{name} of {event} is private; declare it with private=[{name!r}]")
    near = suggestion(name, fields.plain + fields.private)
    return ReadModelError(f"{event} has no field {name}{near}")


@dataclass(slots=True, kw_only=True)
class Event:
    """One event of the log. `event["channel_id"]` is one of the fields in `docs/events.md`.

    Make one for a test with `threadlog.testing.event`.
    """

    name: str
    position: int
    at: str
    """When it was recorded, in UTC, such as `2027-01-02T09:30:00.000Z`."""
    organization: str
    actor: str | None
    """The id of whoever did it, or None if the server or an import did."""
    resource_id: str
    """The id of what it happened to, such as the message."""
    _fields: dict[str, Any] = field(repr=False)

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Any:
        try:
            return self._fields[name]
        except KeyError:
            raise not_given(self.name, name) from None
