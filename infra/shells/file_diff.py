"""The unified diff of one `write` or `edit`, which needs no repository."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from infra.crypto.blanking import blanked
from infra.shells.text_file import is_binary

CONTEXT_LINES = 3
MAX_MATCHED_LINES = 4000
"""Matching lines takes quadratic time, so a change that spans more is shown as one block."""
MAX_CHARACTERS = 100_000

Opcode = tuple[str, int, int, int, int]


def file_diff(path: str, before: bytes | None, after: bytes, *, dotenv: bool) -> str:
    """Return the diff with credentials blanked. `before` is None for a new file."""
    if before == after:
        return ""
    names = "/dev/null" if before is None else _quoted(f"a/{path}"), _quoted(f"b/{path}")
    if is_binary(before or b"") or is_binary(after):
        return "Binary files {} and {} differ\n".format(*names)
    texts = [content.decode(errors="replace") for content in (before or b"", after)]
    # The real lines are compared, so that a changed secret still shows as a change.
    old, new = (_lines(blanked(text, dotenv=dotenv)) for text in texts)
    parts = ["--- {}\n+++ {}\n".format(*names)]
    for hunk in _hunks(*map(_lines, texts)):
        (_, old_start, _, new_start, _), (*_, old_end, _, new_end) = hunk[0], hunk[-1]
        parts.append(f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@\n")
        for tag, i1, i2, j1, j2 in hunk:
            parts += _marked(" " if tag == "equal" else "-", old[i1:i2])
            parts += _marked("+", [] if tag == "equal" else new[j1:j2])
    diff = "".join(parts)
    if len(diff) <= MAX_CHARACTERS:
        return diff
    return f"{diff[:MAX_CHARACTERS]}\n[{len(diff) - MAX_CHARACTERS:,} more characters left out]\n"


def _hunks(old: list[str], new: list[str]) -> Iterator[list[Opcode]]:
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    start, cut = max(head - CONTEXT_LINES, 0), max(tail - CONTEXT_LINES, 0)
    old_end, new_end = len(old) - cut, len(new) - cut
    if max(old_end, new_end) - start > MAX_MATCHED_LINES:
        i, j = len(old) - tail, len(new) - tail
        before, after = ("equal", start, head, start, head), ("equal", i, old_end, j, new_end)
        yield [before, ("replace", head, i, head, j), after]
        return
    matcher = SequenceMatcher(None, old[start:old_end], new[start:new_end])
    for hunk in matcher.get_grouped_opcodes(CONTEXT_LINES):
        yield [
            (tag, i1 + start, i2 + start, j1 + start, j2 + start) for tag, i1, i2, j1, j2 in hunk
        ]


def _common(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _marked(mark: str, lines: list[str]) -> list[str]:
    unended = "\n\\ No newline at end of file\n"
    return [mark + line + ("" if line.endswith("\n") else unended) for line in lines]


def _range(start: int, end: int) -> str:
    return f"{end}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def _quoted(name: str) -> str:
    """Quote a name as git does, if it could otherwise be taken for more of the diff."""
    escaped = re.sub(r'[\0-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'
