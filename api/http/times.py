"""Parsing dates and times in a query, in the various forms that people type."""

import re
from datetime import UTC, date, datetime, time
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from api.http.inputs import Input
from infra import clock

_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
# In a URL, an offset's unescaped + arrives as a space.
_LOST_PLUS = re.compile(r"([:T]\d\d(?:[.,]\d+)?) +(\d\d(?::?\d\d)?)$")


def _parse(text: str, bare_date_at: time) -> str:
    text = _DATE.sub(lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text.upper(), count=1)
    text = _LOST_PLUS.sub(r"\1+\2", re.sub(r" *(UTC|GMT)$", "Z", text))
    text = re.sub(r"([T ])(\d:)", r"\g<1>0\2", text, count=1)
    if re.match(r"[\d-]{10}[+-]", text):  # Python would take the offset for a time.
        text = f"{text[:10]}T{bare_date_at}{text[10:]}"
    try:
        try:
            moment = datetime.combine(date.fromisoformat(text), bare_date_at)
        except ValueError:
            moment = datetime.fromisoformat(text)
        return clock.format_time(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        ambiguous = re.match(r"\d\d?[-/.]\d\d?[-/.]\d", text)
        cause = "is ambiguous" if ambiguous else "is not a date or a time"
        raise ValueError(f"{cause}; write it as 2026-09-16 or 2026-09-16T09:04:11Z") from None


def start_of(text: str) -> str:
    return _parse(text, time.min)


def end_of(text: str) -> str:
    return _parse(text, time.max)


Since = Annotated[str, AfterValidator(start_of)]
"""The start of a period. A date with no time means the start of that day in UTC."""
Until = Annotated[str, AfterValidator(end_of)]
"""The end of a period. A date with no time means the end of that day in UTC."""


class Period(Input):
    since: Since | None = Field(None, alias="from", description="Inclusive.")
    until: Until | None = Field(
        None, alias="to", description="Inclusive. A date covers its whole day."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("`from` is after `to`.")
        return self
