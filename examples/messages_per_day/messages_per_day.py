"""Messages for each channel and day. A message still counts after it is deleted."""

from collections.abc import Iterator
from datetime import date

from threadlog import Change, Event, ReadModel

model = ReadModel(version=1)
days = model.table("days", key={"day": date, "channel_id": str}, columns={"messages": int})


@model.on("message.posted")
def count(event: Event) -> Iterator[Change]:
    # An imported message counts on the day that it was first posted, not the day of the import.
    day = date.fromisoformat((event["original_at"] or event.at)[:10])
    yield days.add(day=day, channel_id=event["channel_id"], messages=1)
