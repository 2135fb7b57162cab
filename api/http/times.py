"""Parsing dates and times in a query, in the various forms that people type."""

import re
from datetime import UTC, date, datetime, time, tzinfo
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from api.http.inputs import Input
from infra import clock
from infra.runtime.zones import known_zone, zone_named

_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
# In a URL, an offset's unescaped + arrives as a space.
_LOST_PLUS = re.compile(r"([:T]\d\d(?:[.,]\d+)?) +(\d\d(?::?\d\d)?)$")


def _parse(text: str, bare_date_at: time, zone: tzinfo) -> str:
    text = _DATE.sub(lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text.upper(), count=1)
    text = _LOST_PLUS.sub(r"\1+\2", re.sub(r" *(UTC|GMT)$", "Z", text))
    text = re.sub(r"([T ])(\d:)", r"\g<1>0\2", text, count=1)
    if re.match(r"[\d-]{10}[+-]", text):  # Python would take the offset for a time.
        text = f"{text[:10]}T{bare_date_at}{text[10:]}"
    try:
        try:
            moment, is_date = datetime.combine(date.fromisoformat(text), bare_date_at), True
        except ValueError:
            moment, is_date = datetime.fromisoformat(text), False
        if moment.tzinfo:
            return clock.format_time(moment)
        # When the clocks go back, a time comes twice. A period starts at the first and ends at the
        # second, so that it leaves nothing out.
        local = moment.replace(tzinfo=zone, fold=int(bare_date_at == time.max))
        if is_date or local.astimezone(UTC).astimezone(zone).replace(tzinfo=None) == moment:
            return clock.format_time(local)
    except (ValueError, OverflowError):
        ambiguous = re.match(r"\d\d?[-/.]\d\d?[-/.]\d", text)
        cause = "is ambiguous" if ambiguous else "is not a date or a time"
        raise ValueError(f"{cause}; write it as 2026-09-16 or 2026-09-16T09:04:11Z") from None
    raise ValueError(f"is a time that the clocks skipped in {zone}")


def start_of(text: str, zone: tzinfo = UTC) -> str:
    return _parse(text, time.min, zone)


def end_of(text: str, zone: tzinfo = UTC) -> str:
    return _parse(text, time.max, zone)


def zone_of(info: ValidationInfo) -> tzinfo:
    """Return the zone of the input that is being validated, which is UTC unless it names one."""
    name = (info.data or {}).get("time_zone")
    return zone_named(name) if name else UTC


Since = Annotated[str, AfterValidator(lambda text, info: start_of(text, zone_of(info)))]
"""The start of a period. A date with no time means the start of that day."""
Until = Annotated[str, AfterValidator(lambda text, info: end_of(text, zone_of(info)))]
"""The end of a period. A date with no time means the end of that day."""


class Zoned(Input):
    """An input with a time zone. Fields are validated in order, so its times must come later."""

    time_zone: Annotated[str, AfterValidator(known_zone)] | None = Field(
        None,
        description="An IANA name, for dates and for times with no offset. The default is UTC.",
    )


class UtcPeriod(Input):
    since: Since | None = Field(None, alias="from", description="Inclusive.")
    until: Until | None = Field(
        None, alias="to", description="Inclusive. A date covers its whole day."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("`from` is after `to`.")
        return self


class Period(UtcPeriod, Zoned):
    # The fields of the last base come first, so the zone is known when the times are parsed.
    pass
