"""Comparing text the way people do."""

import unicodedata


def folded(text: str) -> str:
    """Without case or accents: for sorting and matching, the same on every engine."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))
