"""Which private values an erasure removes. The rule uses only names, so it fits any event.

An event named `*.erased` covers all the private values of its own aggregate. If it has a subject,
it also covers the values that concern that person, anywhere in its organization. It never covers a
later event.
"""

from collections.abc import Iterable

import orjson

from infra.log.model import EVENTS
from infra.log.recorder import Recorder
from infra.log.row import MAX_POSITION, Row

ERASED = ".erased"


def concerned(row: Row, name: str) -> str | None:
    """Return the id of the person whom a private value is about, or None if it is not personal.

    This is worked out from the row's columns, so it is still known after the value is erased.
    """
    if name.startswith("@"):
        return row.actor or row.subject
    kind = EVENTS.get(row.name)
    return None if kind and kind.PRIVATE.get(name) is False else row.subject or row.actor


def whose_words(row: Row) -> set[str]:
    """Return the people whose words the row has or had. Its digests outlast an erasure."""
    names = (name for name in orjson.loads(row.body)["digests"] if not name.startswith("@"))
    return {person for name in names if (person := concerned(row, name))}


def scrub(recorder: Recorder, rows: Iterable[Row], person: str | None = None) -> None:
    """Remove the rows' private values that concern `person`, or all of them if that is None.

    This blocks. A row that someone else changes meanwhile is read and scrubbed again.
    """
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
    """The erasures of one organization, read from the log when they are needed. Methods block."""

    def __init__(self, recorder: Recorder, organization: str) -> None:
        self._recorder, self._organization = recorder, organization
        self._latest: dict[str | None, int] = {}
        self._read_upto = 0

    def explain(self, row: Row, name: str) -> bool:
        """Return whether an erasure accounts for this private value's absence from the row."""
        return self._covers(row, name) or (self._read_new() and self._covers(row, name))

    def _covers(self, row: Row, name: str) -> bool:
        keys = (row.aggregate, concerned(row, name))
        return any(self._latest.get(key, 0) >= row.position for key in keys if key)

    def _read_new(self) -> bool:
        """Read the erasures appended since the last call, and return whether there were any."""
        names, began = [name for name in EVENTS if name.endswith(ERASED)], self._read_upto
        while rows := self._recorder.in_organization(
            self._organization, names, self._read_upto, MAX_POSITION, 1000
        ):
            for row in rows:
                self._latest[row.aggregate] = self._latest[row.subject] = self._read_upto = (
                    row.position
                )
        return self._read_upto > began
