import pytest
from pydantic import ValidationError

from api.http.times import Period, end_of


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2026-09-16 9:04", "2026-09-16T09:04:00"),
        ("2026-09-16T09 02:00", "2026-09-16T07:00:00"),
        ("2026-09-16T09:04 02:00", "2026-09-16T07:04:00"),
        ("2026-09-16-05:00", "2026-09-17T04:59:59"),
    ],
)
def test_times_as_people_type_them(typed, meant):
    assert end_of(typed).startswith(meant)


@pytest.mark.parametrize(
    ("zone", "typed", "since", "until"),
    [
        ("europe/berlin", "2026-03-29", "2026-03-28T23:00", "2026-03-29T21:59"),
        ("America/New York", "2026-11-01", "2026-11-01T04:00", "2026-11-02T04:59"),
        ("America/New_York", "2026-11-01 1:30", "2026-11-01T05:30", "2026-11-01T06:30"),
        # The first of these days had no midnight, and the second had its last hour twice.
        ("America/Santiago", "2024-09-08", "2024-09-08T04:00", "2024-09-09T02:59"),
        ("America/Santiago", "2024-04-06", "2024-04-06T03:00", "2024-04-07T03:59"),
        ("Etc/GMT 5", "2026-09-16T09:00", "2026-09-16T14:00", "2026-09-16T14:00"),
        ("Asia/Tokyo", "2026-09-16T09:00Z", "2026-09-16T09:00", "2026-09-16T09:00"),
    ],
)
def test_a_period_in_a_time_zone(zone, typed, since, until):
    period = Period.model_validate({"from": typed, "to": typed, "timeZone": zone})
    assert (period.since[:16], period.until[:16]) == (since, until)


@pytest.mark.parametrize(
    ("zone", "typed", "said"),
    [
        ("Europe/Berln", "2026-09-16", "Did you mean Europe/Berlin?"),
        ("new york", "2026-09-16", "Did you mean America/New_York?"),
        ("+02:00", "2026-09-16", "Give an IANA name"),
        ("../zones", "2026-09-16", "not a known time zone"),
        ("Europe/Berlin", "2026-03-29T02:30", "the clocks skipped in Europe/Berlin"),
        ("Asia/Tokyo", "0001-01-01", "not a date"),
    ],
)
def test_a_zone_or_a_time_that_does_not_exist(zone, typed, said):
    with pytest.raises(ValidationError, match=said):
        Period.model_validate({"from": typed, "timeZone": zone})
