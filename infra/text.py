"""Validating names, and comparing text the way people do."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

MAX_NAME = 100
MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
"""Combining marks, such as the vowels of Hindi and Thai. Python does not count them as letters."""

# Unicode does not count these marks as accents, but people do.
_STROKED = str.maketrans("łøđħı", "lodhi")
_VOICING = "\u3099\u309a"  # These marks are kept, since in Japanese they make another letter.


def storable(text: str) -> str:
    """Replace each NUL and lone surrogate, which the log cannot store, with U+FFFD.

    Use it on text that a model or a tool wrote.
    """
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def folded(text: str) -> str:
    """Return the text without case or accents, so that every engine sorts and matches it alike."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    plain = "".join(c for c in decomposed if not unicodedata.combining(c) or c in _VOICING)
    return unicodedata.normalize("NFC", plain).translate(_STROKED)


def slug(name: str) -> str:
    """Return the form of a name that is used to check whether it is unique.

    Names that differ only in case, spacing, dashes or a leading # have the same slug.
    """
    plain = unicodedata.normalize("NFKC", name).casefold().lstrip("#")
    visible = "".join(letter for letter in plain if unicodedata.category(letter) != "Cf")
    return re.sub(r"[\s_-]+", "-", visible).strip("-")


def checked_title(text: str) -> str:
    """Validate a name as `checked_name` does, and also require that its slug is not empty."""
    if not slug(text := checked_name(text)):
        raise ValueError("needs more than dashes and spaces")
    return text


def checked_name(text: str) -> str:
    """Return a display name without its padding. Raise `ValueError` if it is not acceptable."""
    text = text.strip()
    kinds = {unicodedata.category(character) for character in text}
    if len(text) > MAX_NAME:
        raise ValueError(f"must be at most {MAX_NAME} characters")
    if kinds & {"Cc", "Cs", "Zl", "Zp"}:
        raise ValueError("must be one line, with no control characters")
    if kinds <= {"Cf", "Zs"}:
        raise ValueError("must have something visible in it")
    return text


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name most like this one, ignoring case and punctuation, or else None."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    by_plain = {plain(candidate): candidate for candidate in known}
    found = difflib.get_close_matches(plain(name), by_plain, n=1)
    return by_plain[found[0]] if found else None


PREVIEW_CHARACTERS = 200


def preview(text: str | None) -> str:
    """Return the beginning of a text, for a list or a heading."""
    text = text or ""
    return text if len(text) <= PREVIEW_CHARACTERS else f"{text[: PREVIEW_CHARACTERS - 1]}…"


def cut(text: str, most: int) -> str:
    """Return the text, or its first `most` characters and a note that says so."""
    return text if len(text) <= most else f"{text[:most]}\n\n[Cut at {most:,} characters.]"
