"""Which private values an erasure takes. It goes by names, so it holds for events of any kind.

An event named `*.erased` takes all those of its own aggregate. If it has a subject, it also takes
those that concern that person, anywhere in its organization. Neither reaches a later event.
"""

from collections.abc import Iterable

import orjson

from infra.log.model import EVENTS
from infra.log.recorder import Recorder
from infra.log.row import MAX_POSITION, Row

ERASED = ".erased"


def concerned(row: Row, name: str) -> str | None:
    """Whom a private value is about. Unlike the value's own entry, this outlives its erasure."""
    if name.startswith("@"):
        return row.actor or row.subject
    kind = EVENTS.get(row.name)
    return None if kind and kind.PRIVATE.get(name) is False else row.subject or row.actor


def scrub(recorder: Recorder, rows: Iterable[Row], person: str | None = None) -> None:
    """Remove the private values that concern a person; or with none, all of them. Blocks."""
    while True:
        changes = []
        for row in rows:
            private = orjson.loads(row.private)
            kept = {
                name: entry for name, entry in private.items() if person not in (None, entry[0])
            }
            if len(kept) < len(private):
                changes.append((row, orjson.dumps(kept).decode()))
        if not changes:
            return
        rows = recorder.at(recorder.replace_private(changes))


class Erasures:
    """Those of one organization, read from the log once they are needed. Blocks."""

    def __init__(self, recorder: Recorder, organization: str) -> None:
        self._recorder, self._organization = recorder, organization
        self._latest: dict[str | None, int] = {}
        self._read_upto = 0

    def explain(self, row: Row, name: str) -> bool:
        return self._covers(row, name) or (self._read_on() and self._covers(row, name))

    def _covers(self, row: Row, name: str) -> bool:
        keys = (row.aggregate, concerned(row, name))
        return any(self._latest.get(key, 0) >= row.position for key in keys if key)

    def _read_on(self) -> bool:
        names, began = [name for name in EVENTS if name.endswith(ERASED)], self._read_upto
        while rows := self._recorder.in_organization(
            self._organization, names, self._read_upto, MAX_POSITION, 1000
        ):
            for row in rows:
                self._latest[row.aggregate] = self._latest[row.subject] = self._read_upto = (
                    row.position
                )
        return self._read_upto > began
