"""Who may read the revision log and its private text, and recording such reads."""

from collections.abc import Collection
from enum import Enum, auto
from typing import Any

from commands.access.caller import Caller
from commands.access.decision import may, not_found, require
from commands.access.resources import AtHold, InChannel
from commands.access.rules import Action
from commands.audit.hold import LegalHold
from commands.chat.attachment import Attachment
from commands.chat.channel import Channel
from commands.chat.message import Message
from infra.errors import Forbidden
from infra.ids import new_id
from infra.log.model import Aggregate, Event
from infra.log.row import INSTANCE
from infra.log.unit import Aggregates, UnitOfWork


class AuditRead(Aggregate, kind="audit"):
    """One read or export by an auditor. It has a single event, and no state."""


class TextRead(Event[AuditRead], name="audit.text_read"):
    resource_type: str
    resource_id: str


class LogExported(Event[AuditRead], name="audit.exported"):
    format: str
    filters: dict[str, Any]
    with_content: bool


class Clearance(Enum):
    WITHHELD = auto()
    """The text is not shown."""
    OPEN = auto()
    """The text is shown, since the caller could read it anyway."""
    ON_RECORD = auto()
    """The text is shown, and the read is recorded in the log."""


async def clearance(aggregates: Aggregates, caller: Caller, audience: str) -> Clearance:
    """Decide whether an auditor may read the text of the events that have this audience."""
    kind, _, id = audience.partition(":")
    if kind == "organization" or (kind, id) == ("user", caller.id):
        return Clearance.OPEN
    if kind == LegalHold.KIND:
        hold = await aggregates.find(LegalHold, id)
        is_known = hold and may(caller, Action.INVESTIGATE, AtHold(hold))
        return Clearance.OPEN if is_known else Clearance.WITHHELD
    channel = await aggregates.find(Channel, id) if kind == "channel" else None
    if channel and may(caller, Action.READ, InChannel(channel)):
        return Clearance.OPEN
    needed = Action.OPERATE if is_for_operators(audience) else Action.READ_OTHERS_TEXT
    return Clearance.ON_RECORD if may(caller, needed) else Clearance.WITHHELD


def is_for_operators(audience: str) -> bool:
    """Return whether only a super admin may read this audience's text, as with a session's."""
    return not audience.startswith(("organization:", "channel:", "user:"))


def read_private_rows(unit: UnitOfWork, caller: Caller, read_model: str) -> None:
    """Allow and record a read of an installed read model whose rows may hold anyone's text."""
    require(caller, Action.READ_OTHERS_TEXT)
    record_text_read(unit, caller.organization, "read_model", read_model, [Clearance.ON_RECORD])


def audited_organization(caller: Caller, requested: str | None) -> str:
    """Return whose log the caller reads: their organization's, or `instance` for a super admin."""
    if requested == INSTANCE:
        require(caller, Action.OPERATE)
        return INSTANCE
    if requested not in (None, caller.organization):
        raise not_found()
    return caller.organization


async def read_attached_file(unit: UnitOfWork, caller: Caller, attachment_id: str) -> Attachment:
    """Find a message's file for an auditor, even if the message is deleted, and record the read."""
    file = await unit.find(Attachment, attachment_id)
    if not (file and file.message_id) or file.gone or file.organization != caller.organization:
        raise not_found()
    audience = (await unit.get(Message, file.message_id)).event_scope().audience
    if await clearance(unit, caller, audience) is Clearance.WITHHELD:
        raise Forbidden("Only an owner may read what is in a channel that they are not in.")
    read = TextRead(resource_type=file.KIND, resource_id=file.id)
    unit.record(AuditRead(new_id(), file.organization), read)
    return file


def record_text_read(
    unit: UnitOfWork,
    organization: str,
    resource_type: str,
    resource_id: str,
    shown: Collection[Clearance],
) -> None:
    """Record that a resource's text was read, if any that was shown needed `ON_RECORD`."""
    if Clearance.ON_RECORD in shown:
        read = TextRead(resource_type=resource_type, resource_id=resource_id)
        unit.record(AuditRead(new_id(), organization), read)


def record_export(
    unit: UnitOfWork, organization: str, format: str, filters: dict[str, Any], *, with_content: bool
) -> None:
    exported = LogExported(format=format, filters=filters, with_content=with_content)
    unit.record(AuditRead(new_id(), organization), exported)
