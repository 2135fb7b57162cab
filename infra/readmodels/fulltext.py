"""The words of a text and of a search. They are split in Python, so both engines match alike."""

import re

from infra.text import folded

MAX_QUERY_WORDS = 16
SNIPPET_CHARACTERS = 160

# Scripts that have no spaces, and emoji, are indexed a character at a time.
_ALONE = (
    "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\u2600-\u27bf\U0001f300-\U0001faff\U00020000-\U0003ffff"
)
# To `re`, the vowel signs of South Asian scripts are not letters.
_WITH_SIGNS = "\u0900-\u0963\u0966-\u0dff"
# Names such as C++ and C# would otherwise all be the word "c".
_LANGUAGE = r"[a-z](?:\+\+|#(?![a-z0-9]))"
_TERM = re.compile(rf"{_LANGUAGE}|[{_ALONE}]|(?:[^\W_{_ALONE}]|[{_WITH_SIGNS}]){{1,100}}")
_ASCII_TERM = re.compile(rf"{_LANGUAGE}|[a-z0-9]{{1,100}}")
# People type a ligature as two letters, and leave out a soft hyphen or a zero-width non-joiner.
_AS_TYPED = str.maketrans({"œ": "oe", "æ": "ae", "\xad": None, "\u200c": None})
_WORD_OR_GAP = re.compile(r"\s+|\S+")


def terms_of(content: str | None) -> str | None:
    """Return a text's normalized words, each with a space on both sides, or None if it has none."""
    plain = _plain(content or "")
    terms = _term_pattern(plain).findall(plain)
    return f" {' '.join(terms)} " if terms else None


class SearchTerms:
    """A search as someone typed it. It has no operators: a row must contain every word.

    One typed word may be several terms, as `apt-get` is. They make a phrase, whose terms must be
    side by side. A phrase's last term also matches the words that begin with it.
    """

    def __init__(self, typed: str) -> None:
        self.in_order = terms_of(typed)
        self.phrases = [*filter(None, dict.fromkeys(map(terms_of, typed.split())))]
        self._first_terms = tuple(phrase.split()[0] for phrase in self.phrases)

    def are_in(self, content: str) -> bool:
        """Say whether a text matches, for one that no index has."""
        terms = terms_of(content) or ""
        return all(phrase.rstrip() in terms for phrase in self.phrases)

    def snippet(self, content: str) -> str:
        """Return an excerpt of the content as plain text, from a little before the first match.

        A whole word is preferred to one that only begins with what was typed.
        """
        if len(content) <= SNIPPET_CHARACTERS:
            return content
        first = self._first_match(content)
        start = max(min(first - SNIPPET_CHARACTERS // 4, len(content) - SNIPPET_CHARACTERS), 0)
        end = start + SNIPPET_CHARACTERS
        return "…" * (start > 0) + content[start:end] + "…" * (end < len(content))

    def _first_match(self, content: str) -> int:
        plain = _plain(content)
        for is_whole in (True, False):
            found = (_find(plain, term, is_whole) for term in self._first_terms)
            if indexes := [index for index in found if index is not None]:
                return _index_before_folding(content, min(indexes))
        return 0


def _find(plain: str, term: str, is_whole: bool) -> int | None:
    """Return where the first word is that begins with the term, or that is the term."""
    pattern, index = _term_pattern(plain), -1
    while (index := plain.find(term, index + 1)) >= 0:
        before = pattern.match(plain, index - 1) if index else None
        starts_word = not (before and before.end() > index)
        if (
            starts_word
            and (word := pattern.match(plain, index))
            and (word[0] == term or not is_whole)
        ):
            return index
    return None


def _plain(text: str) -> str:
    return text.lower() if text.isascii() else folded(text).translate(_AS_TYPED)


def _term_pattern(plain: str) -> re.Pattern[str]:
    return _ASCII_TERM if plain.isascii() else _TERM


def _index_before_folding(content: str, index: int) -> int:
    """Convert an index in the folded content, whose length may differ, to one in the content."""
    if content.isascii():
        return index
    for piece in _WORD_OR_GAP.finditer(content):
        if index < (size := len(_plain(piece[0]))):
            return piece.start() + index * len(piece[0]) // size
        index -= size
    return 0
