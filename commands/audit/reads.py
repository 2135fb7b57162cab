"""Who may read the private text in the revision log, and putting such reads on record."""

from enum import Enum, auto
from typing import Any

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.resources import InChannel
from commands.access.rules import Action
from commands.chat.channel import Channel
from infra.log.model import Aggregate, Event
from infra.log.unit import Aggregates


class Reading(Aggregate, kind="audit"):
    pass


class TextRead(Event[Reading], name="audit.text_read"):
    resource_type: str
    resource_id: str


class LogExported(Event[Reading], name="audit.exported"):
    format: str
    filters: dict[str, Any]
    with_content: bool


class Clearance(Enum):
    WITHHELD = auto()
    OPEN = auto()
    ON_RECORD = auto()


async def clearance(aggregates: Aggregates, caller: Caller, audience: str) -> Clearance:
    """For the text of events with this audience, given that the caller may read the log."""
    kind, _, id = audience.partition(":")
    if kind == "organization" or (kind, id) == ("user", caller.id):
        return Clearance.OPEN
    channel = await aggregates.find(Channel, id) if kind == "channel" else None
    if channel and may(caller, Action.READ, InChannel(channel)):
        return Clearance.OPEN
    needed = Action.READ_OTHERS_TEXT if kind in ("channel", "user") else Action.OPERATE
    return Clearance.ON_RECORD if may(caller, needed) else Clearance.WITHHELD
