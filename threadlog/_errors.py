"""The one error of the public package."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReadModelError(Exception):
    """A mistake in a read model's declaration, or in what one of its folds did.

    Its message names tables, columns and types but never a value, so it is safe to log.
    """


def suggestion(name: object, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the nearest known one, if any is near."""
    found = get_close_matches(str(name), known, n=1)
    return f"; did you mean {found[0]}?" if found else ""
