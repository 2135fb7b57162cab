"""Renders entries as CSV that a spreadsheet can open directly. No cell is ever a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence

import orjson

from infra.log.codec import shown_values
from infra.log.row import Row
from projections.audit.entries import AuditEntry

MAX_CELL = 32_000
_CONTENT_AT = [*AuditEntry.__annotations__].index("metadata") + 1
# These cells get a leading apostrophe, which makes them text. A spreadsheet runs a formula even
# after blanks, and it rounds a number of 16 digits, such as a position after a restore.
_NOT_PLAIN = re.compile(r"[\t\r\n']|\s*[=+\-@＝＋－＠]|[0-9]{16}")


def header(with_content: bool) -> bytes:
    names = _columns([*AuditEntry.__annotations__], ["content"] * with_content)
    return codecs.BOM_UTF8 + encoded([names])


def lines(rows: list[Row], entries: Sequence[AuditEntry], audiences: set[str] | None) -> bytes:
    """Render one line for each row and its entry.

    If `audiences` is given, add a column for the events' text. That column is empty for a row whose
    audience is not among them.
    """
    return encoded(
        _columns([*entry.values()], [] if audiences is None else [_content(row, audiences)])
        for row, entry in zip(rows, entries, strict=True)
    )


def _columns(entry: Sequence[object], content: Sequence[object]) -> list[object]:
    """Put newer columns after the content, so that programs find each older one where it was."""
    return [*entry[:_CONTENT_AT], *content, *entry[_CONTENT_AT:]]


def _content(row: Row, audiences: set[str]) -> object:
    text = {name: value for name, value in shown_values(row).items() if name[0] != "@"}
    return text.get("content", text or None) if row.audience in audiences else None


def encoded(rows: Iterable[list[object]]) -> bytes:
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return out.getvalue().encode()


def _cell(value: object) -> str:
    text = (
        orjson.dumps(value).decode()
        if isinstance(value, dict)
        else ""
        if value is None
        else str(value)
    )
    if len(text) > MAX_CELL // 2 and len(text.encode("utf-16-le")) > 2 * MAX_CELL:
        text = text[: MAX_CELL // 2] + " [cut to fit a cell; the jsonl export has it all]"
    return "'" + text if _NOT_PLAIN.match(text) else text
