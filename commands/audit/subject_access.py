"""What belongs in the answer to a subject access request, which asks for one person's data."""

import orjson

from commands.access.denials import AccessDenied
from commands.access.rules import Action
from commands.audit.hold import HoldRoster, LegalHold
from infra.log.codec import shown_values
from infra.log.erasures import concerned
from infra.log.row import Row

_ACTIONS_ON_HOLDS = {action.name.lower() for action in (Action.MANAGE_HOLDS, Action.INVESTIGATE)}


def is_about_holds(row: Row) -> bool:
    """Return whether an event is a sign of a legal hold. No answer has one, whoever acted."""
    if row.name == AccessDenied.TOPIC:
        return orjson.loads(row.body)["fields"]["attempted"] in _ACTIONS_ON_HOLDS
    kinds = (f"{LegalHold.KIND}:", f"{HoldRoster.KIND}:")
    return row.audience.startswith(kinds) or row.aggregate.startswith(kinds)


def own_values(row: Row, user_id: str) -> list[str]:
    """Name the row's private values that concern this person and are not secret.

    So an event in which an admin changed them has their name, but not the admin's IP address.
    """
    return [name for name in shown_values(row) if concerned(row, name) == user_id]
