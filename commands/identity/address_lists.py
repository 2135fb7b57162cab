"""Reading a list of addresses that was pasted from a mail program or a spreadsheet.

`email.utils.getaddresses` knows only a mail header's syntax, and does not say what it left out.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from commands.identity.people import MAX_EMAIL, checked_email
from infra.text import MAX_NAME, checked_name

MAX_ENTRIES, MAX_CHARACTERS = 1000, 100_000

_QUOTED = r'"(?:\\.|[^"\\]){0,400}"'
_CELL = re.compile(rf"(?:{_QUOTED}|[^,;\t])+")
_BETWEEN_SEMICOLONS = re.compile(rf"(?:{_QUOTED}|[^;])+")
_BRACKETED = re.compile(r"<([^<>]*)>")
_WORD = re.compile(r'[^\s"()\[\]]+')
# An address with a mistyped @ must be reported, and not be taken for a name.
_LIKE_ADDRESS = re.compile(r"@|^[^\s.]+\.[^\s.]\S*$")
_EMAIL = r"((e.?)?mails?(.?add?ress(es?)?)?( 1 - value)?|邮箱|メール(アドレス)?)"
# The first of these that fits a heading is used, so that "Email" wins over "Manager email".
_EMAIL_HEADINGS = (
    _EMAIL,
    rf"(work|business|company|primary|employee|user) {_EMAIL}",
    rf"\w+ {_EMAIL}|address(es)?",
)
_NAME_HEADINGS = (["fullname"], ["name"], ["firstname", "lastname"], ["displayname"])
_FIELD_NAME = re.compile(r"^\s*(to|cc|bcc|from):", re.IGNORECASE | re.MULTILINE)
# Outlook writes an address that is also a link twice.
_REPEATED_AS_LINK = re.compile(r"(@[^\s<>@\"]+)<mailto:[^<>]*>")
_FAMILY_NAME_FIRST = re.compile(r"^(\S+), ([^,;]+)$")
_WIDE_SEPARATORS = str.maketrans("\u3001\uff0c\uff1b", ",,;")
# Copied text often carries a byte order mark, zero-width spaces or direction marks.
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e]")


class Entry(NamedTuple):
    text: str
    email: str | None = None
    """The address in its normal form, or None if the text has no valid one."""
    name: str | None = None
    is_header: bool = False


def read_address_list(text: str) -> list[Entry]:
    text = _INVISIBLE.sub("", text).replace("%40", "@").translate(_WIDE_SEPARATORS)
    text = _REPEATED_AS_LINK.sub(r"\1", _FIELD_NAME.sub("", text))
    lines = [line for line in text.splitlines() if line.strip(" \t,;")]
    if lines and "@" not in lines[0] and (table := _read_table(lines[0], lines[1:])):
        return table
    return [entry for line in lines for entry in _read_line(line)]


def _read_table(header: str, rows: list[str]) -> list[Entry] | None:
    """Read only the columns of the address and the name. Return None if this is no header row."""
    delimiter = max("\t,;", key=header.count)

    def cells_of(line: str) -> list[str]:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))

    headings = [cell.strip(" :").lower().replace("_", " ") for cell in cells_of(header)]
    numbered = list(enumerate(headings))
    columns = (n for like in _EMAIL_HEADINGS for n, one in numbered if re.fullmatch(like, one))
    if (column := next(columns, None)) is None:
        return None
    headings = [heading.replace(" ", "") for heading in headings]
    of_name = next((names for names in _NAME_HEADINGS if set(names) <= set(headings)), [])
    entries = [Entry(header.strip(), is_header=True)]
    for row in rows:
        cells = cells_of(row)
        if len(cells) <= column or len(cells) > len(headings):
            entries += _read_line(row)
            continue
        by_heading = dict(zip(headings, cells, strict=False))
        name = _name(" ".join(by_heading.get(heading, "") for heading in of_name))
        found = list(_read_line(cells[column])) or [Entry(row)]
        entries += [one._replace(text=row.strip(), name=one.name or name) for one in found]
    return entries


def _read_line(line: str) -> Iterator[Entry]:
    cells = [cell.strip() for cell in _CELL.findall(line) if cell.strip()]
    found = [list(_read_cell(cell)) for cell in cells]
    with_address = [number for number, cell in enumerate(cells) if _LIKE_ADDRESS.search(cell)]
    is_one_person = len(with_address) == 1 and len(found[with_address[0]]) == 1
    parts, is_from_mail = _BETWEEN_SEMICOLONS.findall(line), "<" in line and "\t" not in line
    if len(parts) > 1 and (is_from_mail or not is_one_person):
        # Outlook separates people with semicolons, and does not quote the comma in a name.
        for part in parts:
            yield from _read_line(part)
    elif is_one_person:
        # Their name is before the address, or else just after it.
        (entry,) = found[at := with_address[0]]
        names = [*cells[:at], entry.name or ""] if at or entry.name else cells[1:2]
        name = (", " if is_from_mail else " ").join(one.strip('"') for one in names if one)
        yield Entry(line.strip(), entry.email, _name(name))
    else:
        yield from (entry for entries in found for entry in entries)


def _read_cell(cell: str) -> Iterator[Entry]:
    *pieces, rest = _BRACKETED.split(cell)
    for name, address in zip(pieces[::2], pieces[1::2], strict=True):
        yield Entry(f"{name}<{address}>".strip(), _email(address), _name(name))
    addresses = [word for word in _WORD.findall(rest) if "@" in word]
    if len(addresses) == 1:
        name = rest.replace(addresses[0], "")
        yield Entry(rest.strip(), _email(addresses[0]), _name(name.strip(" ()[]")))
    elif addresses:
        yield from (Entry(word, _email(word)) for word in _WORD.findall(rest))
    elif not pieces:
        yield Entry(cell)


def _email(text: str) -> str | None:
    text = text.strip().strip("'").rstrip(".")
    if text.lower().startswith("mailto:"):
        text = unquote(text[len("mailto:") :].partition("?")[0])
    # In a pasted list, a domain with no dot is an address that was cut short or mistyped.
    is_whole = "." in text.rpartition("@")[2] and len(text) <= MAX_EMAIL
    with suppress(ValueError):
        return checked_email(text) if is_whole else None
    return None


def _name(text: str) -> str | None:
    name = " ".join(text.strip(" \"'").replace('\\"', '"').split())
    name = _FAMILY_NAME_FIRST.sub(r"\2 \1", name)
    with suppress(ValueError):
        return None if "@" in name else checked_name(name[:MAX_NAME])
    return None
