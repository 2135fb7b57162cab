"""Encoding events as rows of the log, and decoding them again."""

import os
from dataclasses import dataclass
from typing import Any, cast

import orjson
from eventsourcing.persistence import JSONTranscoder, Mapper, Notification, StoredEvent

from infra.errors import Unavailable
from infra.log.model import EVENTS, Event, EventScope
from infra.log.row import Row, private_digest

ADDRESS, USER_AGENT = "@address", "@user_agent"
FORMAT = 2
"""The version of a row's body. Rows from release 0.1.0 have none.

That release did not sign its audit exports. An export with later rows therefore cannot pass for one
of its exports by dropping the signature.
"""


class UnknownEvent(Unavailable):
    """An event, or a version of one, that a later release wrote. It is refused, not guessed at."""

    code = "UNKNOWN_EVENT"


@dataclass(slots=True)
class EventMetadata:
    """Who made a change, and from where. The write path puts it on every event."""

    request: str
    address: str | None = None
    user_agent: str | None = None
    actor: str | None = None
    actor_type: str = "system"
    login: str | None = None
    cause: int | None = None
    """For a worker's events, the position of the event that asked for the work."""


def encode(
    event: Event[Any], scope: EventScope, metadata: EventMetadata, command_id: str, last: bool
) -> Row:
    """Return the row for an event, with position 0. `last` marks a command's final event."""
    state = event.__dict__
    digests: dict[str, str] = {}
    private: dict[str, tuple[str, str, str]] = {}

    # All the salts come from one call, since each is a system call that releases the GIL.
    salts = os.urandom(16 * (len(event.PRIVATE) + 2)).hex(" ", 16).split()

    def add_private(name: str, concerns: str | None, value: str | None) -> None:
        if value is not None:
            private[name] = entry = (concerns or "", salts.pop(), value)
            digests[name] = private_digest(*entry)

    for name, personal in event.PRIVATE.items():
        add_private(name, (scope.subject or event.actor) if personal else None, state[name])
    add_private(ADDRESS, event.actor or scope.subject, metadata.address)
    add_private(USER_AGENT, event.actor or scope.subject, metadata.user_agent)
    body = {
        "at": event.at,
        "actor_type": metadata.actor_type,
        "login": metadata.login,
        "request": metadata.request,
        "fields": {name: state[name] for name in event.PLAIN},
        "digests": digests,
        "format": FORMAT,
    }
    if metadata.cause:
        body["cause"] = metadata.cause
    return Row(
        0,
        command_id,
        last,
        event.originator_id,
        event.originator_version,
        event.TOPIC,
        event.class_version,
        event.organization,
        *scope,
        event.actor,
        orjson.dumps(body).decode(),
        orjson.dumps(private).decode(),
    )


def _known_kind(row: Row) -> type[Event[Any]] | None:
    kind = EVENTS.get(row.name)
    return kind if kind and row.name_version <= kind.class_version else None


def decode(row: Row) -> Event[Any]:
    """Return the row's event, upcast to its current version.

    Raise `UnknownEvent` if it is newer.
    """
    if (kind := _known_kind(row)) is None:
        raise UnknownEvent(
            f"This release does not know {row.name} version {row.name_version}, "
            f"at position {row.position}."
        )
    body = orjson.loads(row.body)
    state = body["fields"]
    for name, entry in orjson.loads(row.private).items():
        state[name] = entry[2]
    if row.name_version < kind.class_version:
        state = _upcast(row, state)
    state["originator_id"] = row.aggregate
    state["originator_version"] = row.version
    state["organization"] = row.organization
    state["actor"] = row.actor
    state["at"] = body["at"]
    state["position"] = row.position
    event = object.__new__(kind)
    event.__dict__ = state
    return event


def decode_columns(
    kind: type[Event[Any]], bodies: str | bytes, privates: str | bytes
) -> dict[str, list[Any]]:
    """Return the values of `at` and of each field, for many events of one kind's current version.

    The arguments are JSON arrays of the rows' columns. This takes half the time of `decode`.
    """
    parsed, entries = orjson.loads(bodies), orjson.loads(privates)
    columns, plain = {"at": [body["at"] for body in parsed]}, [body["fields"] for body in parsed]
    for name in kind.PLAIN:
        default = getattr(kind, name, None)
        columns[name] = [fields.get(name, default) for fields in plain]
    for name in kind.PRIVATE:
        columns[name] = [its[name][2] if name in its else None for its in entries]
    return columns


def private_values(row: Row) -> dict[str, str]:
    """Return the row's private values that have not been erased, by name."""
    return {name: entry[2] for name, entry in orjson.loads(row.private).items()}


def shown_values(row: Row) -> dict[str, str]:
    """Return the row's private values that may be shown, which are those that are not secret.

    If this release does not know the event, it cannot tell which are secret, and returns none.
    """
    if (kind := _known_kind(row)) is None:
        return {}
    return {name: value for name, value in private_values(row).items() if name not in kind.SECRET}


_upcaster = Mapper[str](JSONTranscoder())


def _upcast(row: Row, state: dict[str, Any]) -> dict[str, Any]:
    versioned = orjson.dumps(state | {"class_version": row.name_version})
    stored = StoredEvent(row.aggregate, row.version, row.name, versioned)
    return vars(_upcaster.to_domain_event(stored))


@dataclass(frozen=True)
class StoredRow(Notification):
    """A row wrapped in the type that `eventsourcing` expects from a recorder."""

    row: Row

    @classmethod
    def of(cls, row: Row) -> "StoredRow":
        return cls(row.aggregate, row.version, row.name, row.body.encode(), row.position, row)


class RowMapper(Mapper[str]):
    def __init__(self) -> None:
        super().__init__(JSONTranscoder())

    def to_domain_event(self, stored_event: StoredEvent) -> Event[Any]:
        return decode(cast(StoredRow, stored_event).row)
