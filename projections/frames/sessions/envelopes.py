"""The envelope that each of a session's events becomes, in its stream and in pages of events.

A renderer names every field that it publishes, so a new stored field is not shown to clients
until it is added here.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, NotRequired, TypeVar

import orjson
from typing_extensions import TypedDict

from commands.sessions.model.session import Session
from infra.log.codec import UnknownEvent, decode
from infra.log.model import Event
from infra.log.row import Row
from projections.sessions.session_views import Boundary


class Envelope(Boundary):
    session_id: str
    run_id: NotRequired[str]
    at: str
    event: dict[str, Any]


class Envelopes(TypedDict):
    boundary: Boundary
    events: list[Envelope]


class Rendered(NamedTuple):
    type: str
    fields: Mapping[str, object] = {}
    run_id: str | None = None
    """The run's id goes in the envelope, beside the event."""


E = TypeVar("E", bound=Event[Session])
RENDERERS: dict[str, Callable[[Any], Rendered]] = {}


def envelope(row: Row, epoch_id: str) -> Envelope:
    """Render any row of a session. None is skipped, so that `sequence_id` has no holes."""
    rendered = _render(row)
    result: Envelope = {
        "session_id": row.thread or "",
        "epoch_id": epoch_id,
        "sequence_id": row.version,
        "at": orjson.loads(row.body)["at"],
        "event": {"type": rendered.type, **rendered.fields},
    }
    if rendered.run_id:
        result["run_id"] = rendered.run_id
    return result


def _render(row: Row) -> Rendered:
    """Give an event from a later release only a type, since its public fields are not known."""
    if renderer := RENDERERS.get(row.name):
        with suppress(UnknownEvent):
            return renderer(decode(row))
    return Rendered(row.name.removeprefix("agent_").replace(".", "_"))


def renders(event: type[E]) -> Callable[[Callable[[E], Rendered]], None]:
    return lambda renderer: RENDERERS.update({event.TOPIC: renderer})


def agent_event(type: str, fields: Mapping[str, object], run_id: str | None = None) -> Rendered:
    """Nest what a model, a tool or a thread did inside an event of the type `agent`."""
    return Rendered("agent", {"event": {"type": type, **fields}}, run_id)


def if_present(**values: object) -> dict[str, object]:
    """Leave out each field that was never set or has been erased."""
    return {name: value for name, value in values.items() if value is not None}


def only(stored: Mapping[str, object] | None, *keys: str) -> dict[str, object] | None:
    """Publish only these keys of a stored dictionary."""
    return None if stored is None else {key: stored[key] for key in keys if key in stored}
