"""The field types and inputs that the session routes share."""

from typing import Annotated

from pydantic import AfterValidator, Field

from api.http.inputs import Id, SnakeCaseInput
from infra.log.row import MAX_POSITION

MAX_PAGE = 1000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("needs some text")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Count = Annotated[int, Field(ge=0, le=MAX_POSITION)]
Limit = Annotated[Count, AfterValidator(lambda limit: min(limit, MAX_PAGE))]


class Listing(SnakeCaseInput):
    limit: Limit | None = Field(None, ge=1, description="Without it, everything is returned.")
    after: str | None = Field(None, description="Take it from the previous page's `Link` header.")


class NumberedListing(SnakeCaseInput):
    limit: Limit | None = None
    after: Count = 0


class Versioned(SnakeCaseInput):
    expected_version: Count


class Ordering(SnakeCaseInput):
    pinned: bool
    expected_versions: dict[Id, int]
