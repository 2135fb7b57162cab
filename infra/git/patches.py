"""Parsing the patch that git prints for one file."""

import re
from typing import Literal, NamedTuple

MAX_LINES = 10_000

Kind = Literal["context", "delete", "insert"]
# With `diff.suppressBlankEmpty`, an empty line of context has no space before it.
_KINDS: dict[str, Kind] = {" ": "context", "": "context", "-": "delete", "+": "insert"}
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Line(NamedTuple):
    kind: Kind
    old_lineno: int | None
    new_lineno: int | None
    content: str
    has_trailing_newline: bool = True


class Hunk(NamedTuple):
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    lines: list[Line]


class Patch(NamedTuple):
    hunks: list[Hunk]
    additions: int = 0
    deletions: int = 0
    binary: bool = False
    too_large: bool = False
    truncated: bool = False


def parse_patch(output: bytes) -> Patch:
    """Parse git's `--numstat --patch`. The counts are whole even if the hunks are truncated."""
    counts, _, text = output.decode(errors="replace").partition("\n")
    if not counts:
        return Patch([])
    additions, deletions, _ = counts.split("\t", 2)
    if additions == "-":
        return Patch([], binary=True)
    hunks, truncated = _hunks(text)
    return Patch(hunks, int(additions), int(deletions), truncated=truncated)


def _hunks(text: str) -> tuple[list[Hunk], bool]:
    """Return the hunks, up to `MAX_LINES` lines in all, and whether any line was left out."""
    hunks: list[Hunk] = []
    old = new = old_end = new_end = count = 0
    for (row,) in map(re.Match.groups, re.finditer(r"(.*)\n", text)):
        if row.startswith("\\"):
            lines = hunks[-1].lines
            lines[-1] = lines[-1]._replace(has_trailing_newline=False)
        elif old < old_end or new < new_end:
            if count == MAX_LINES:
                return [hunk for hunk in hunks if hunk.lines], True
            kind = _KINDS[row[:1]]
            in_old, in_new = kind != "insert", kind != "delete"
            line = Line(kind, old if in_old else None, new if in_new else None, row[1:])
            hunks[-1].lines.append(line)
            old, new, count = old + in_old, new + in_new, count + 1
        elif header := _HUNK.match(row):
            old, old_lines, new, new_lines = map(int, header.groups(default="1"))
            old_end, new_end = old + old_lines, new + new_lines
            hunks.append(Hunk(old, old_lines, new, new_lines, []))
    return hunks, False
