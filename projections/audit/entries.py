"""Rendering a stored event as an entry of the revision log."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, TypeVar

import orjson
from pydantic import alias_generators
from typing_extensions import TypedDict

from infra.errors import Conflict
from infra.log.codec import ADDRESS, USER_AGENT
from infra.log.model import EVENTS
from infra.log.row import DAMAGE, Row, is_well_formed

T = TypeVar("T")
Outcome = Literal["success", "denied"]

to_camel = lru_cache(maxsize=4096)(alias_generators.to_camel)


def indexed_fields(row: Row, body: dict[str, Any]) -> dict[str, Any]:
    """Return the values that the revision log can be filtered by, as a row of its index."""
    resource_type, resource_id, *_ = row.aggregate.split(":")
    audience_type, _, audience_id = row.audience.partition(":")
    fields, noun, whole_id = body["fields"], row.name.partition(".")[0], None
    event = EVENTS.get(row.name)
    if event and noun in event.AGGREGATE.PARTS and (part_id := fields.get(f"{noun}_id")):
        resource_type, resource_id, whole_id = noun, part_id, resource_id
    named = fields.get("resource_id") if fields.get("resource_type") == "user" else None
    done_to = row.subject or fields.get("user_id") or named
    is_denied = row.name.endswith(".denied")
    aimed_at = fields.get("channel_id") if is_denied else None
    return {
        "position": row.position,
        "organization": row.organization,
        "at": body["at"],
        "action": row.name,
        "noun": noun,
        "actor_id": row.actor,
        "done_to": None if done_to == row.actor else done_to,
        "resource_type": resource_type,
        "resource_id": resource_id,
        "whole_id": whole_id,
        "channel_id": audience_id if audience_type == "channel" else aimed_at,
        "outcome": "denied" if is_denied else "success",
    }


class AuditEntry(TypedDict):
    id: str
    position: int
    createdAt: str
    organizationId: str
    actorType: str
    actorId: str | None
    action: str
    resourceType: str
    resourceId: str
    version: int
    outcome: Outcome
    channelId: str | None
    requestId: str
    ipAddress: str | None
    userAgent: str | None
    metadata: dict[str, Any]
    causedByPosition: int | None
    actorName: str | None
    targetId: str | None
    targetName: str | None
    channelLabel: str | None


def entry_view(row: Row) -> AuditEntry:
    """Render an event as an entry, or raise `Conflict` if its row is damaged.

    `metadata` holds only the event's plain fields, so it never has a person's words or a secret.
    The names are None until `Names.added_to` fills them in.
    """
    return _unless_damaged(_entry, row)


def filterable_fields(row: Row) -> dict[str, Any]:
    """Return the row's `indexed_fields`, or raise `Conflict` if it is damaged."""
    return _unless_damaged(lambda row: indexed_fields(row, orjson.loads(row.body)), row)


def _unless_damaged(read: Callable[[Row], T], row: Row) -> T:
    if is_well_formed(row):
        try:
            return read(row)
        except DAMAGE:
            pass
    raise Conflict(f"The event at position {row.position} is damaged.", code="LOG_TAMPERED")


def _entry(row: Row) -> AuditEntry:
    body, private = orjson.loads(row.body), orjson.loads(row.private)
    indexed = indexed_fields(row, body)
    return {
        "id": entry_id(row),
        "position": row.position,
        "createdAt": body["at"],
        "organizationId": row.organization,
        "actorType": body["actor_type"],
        "actorId": row.actor,
        "action": row.name,
        "resourceType": indexed["resource_type"],
        "resourceId": indexed["resource_id"],
        "version": row.version,
        "outcome": indexed["outcome"],
        "channelId": indexed["channel_id"],
        "requestId": body["request"],
        "ipAddress": private[ADDRESS][2] if ADDRESS in private else None,
        "userAgent": private[USER_AGENT][2] if USER_AGENT in private else None,
        "metadata": {to_camel(name): value for name, value in body["fields"].items()},
        "causedByPosition": body.get("cause"),
        "actorName": None,
        "targetId": indexed["done_to"],
        "targetName": None,
        "channelLabel": None,
    }


def entry_id(row: Row) -> str:
    """Return an entry's id: a UUID that encodes its position, so that a lookup needs no index."""
    digits = f"{row.position:015x}"
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:]}-{row.command_id[19:]}"


def position_of_entry(entry_id: str) -> int:
    return int(entry_id[:8] + entry_id[9:13] + entry_id[15:18], 16)
