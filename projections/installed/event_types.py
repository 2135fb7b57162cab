"""The names and fields of our events, as `make generate` writes them into the public package."""

from typing import Any

from infra.log.model import EVENTS

_OF_THE_INSTANCE = {
    "account",
    "backup",
    "instance",
    "invitee",
    "log",
    "mcp_library",
    "projection",
    "shelf",
}
"""The kinds of aggregate whose events never belong to an organization."""


def event_types() -> dict[str, dict[str, Any]]:
    return {
        name: {
            "plain": list(event.PLAIN),
            "private": [field for field in event.PRIVATE if field not in event.SECRET],
            "secret": sorted(event.SECRET),
            "of_organization": event.AGGREGATE.KIND not in _OF_THE_INSTANCE,
        }
        for name, event in sorted(EVENTS.items())
    }
