"""The counts with which an import ends."""

from collections import Counter
from collections.abc import Iterator

MAX_DETAILS = 50
IMPORTED, CHANGED, SKIPPED, DAMAGED = "Imported", "Worth checking", "Skipped", "Damaged"
_ALWAYS_COUNTED = ("people", "channels", "direct conversations", "messages", "reactions", "files")


class Report:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._details: dict[tuple[str, str], dict[str, None]] = {}

    def add(self, section: str, what: str, detail: str | None = None, count: int = 1) -> None:
        """Count something. `detail` says which one it was, and is shown for the first few."""
        if count:
            self._counts[section, what] += count
        if detail:
            details = self._details.setdefault((section, what), {})
            if len(details) <= MAX_DETAILS or section == DAMAGED:
                details[detail] = None

    def include(self, other: "Report") -> None:
        self._counts.update(other._counts)
        for key, details in other._details.items():
            for detail in details:
                self.add(*key, detail, 0)

    @property
    def has_damage(self) -> bool:
        return any(section == DAMAGED for section, _ in self._counts)

    def lines(self) -> Iterator[str]:
        keys = dict.fromkeys(
            [*((IMPORTED, what) for what in _ALWAYS_COUNTED), *sorted(self._counts)]
        )
        for section in (IMPORTED, CHANGED, SKIPPED, DAMAGED):
            if its := [key for key in keys if key[0] == section]:
                yield f"{section}:"
            for key in its:
                yield f"  {key[1]}: {self._counts[key]:,}"
                details = list(self._details.get(key, ()))
                if len(details) > MAX_DETAILS and section != DAMAGED:
                    details[MAX_DETAILS:] = ["and more"]
                # A name from the export must not be able to send commands to a terminal.
                yield from (f"    {d if d.isprintable() else ascii(d)}" for d in details)
