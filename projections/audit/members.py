"""A channel's members at a past time, worked out from the revision log's index."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Select, case, func, literal, select

from commands.identity.membership import UserDeactivated, UserErased, UserReactivated
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.query import Parameter, Query
from projections.audit.index import ENTRIES, MEMBER_ADDED, MEMBER_REMOVED, key_of


def list_members_at(
    pager: Pager, organization: str, channel_id: str, at: int | str, since: str | None = None
) -> Query[Page]:
    """Page through each member's `user_id`, `left_at` and `is_inactive`, at a position or a time.

    Those who left at or after `since` are included.
    """
    listing = _members("position" if isinstance(at, int) else "at")
    return pager.page(listing, organization=organization, channel_id=channel_id, at=at, since=since)


@cache
def _members(column: str) -> Listing:
    entries = ENTRIES.c

    def people_whose_last_is(
        wanted: Sequence[str], undoing: str, *given: str, since: Any = None
    ) -> Select[Any]:
        """These events belong to a membership, so each one's resource is the person."""
        person, actions = entries.resource_id.label("user_id"), [*wanted, undoing]
        last_wanted = func.max(case((entries.action != undoing, entries.position)))
        is_so, last_at = last_wanted == func.max(entries.position), func.max(entries.at)
        left_at = case((is_so, None), else_=last_at).label("left_at")
        values = {name: Parameter(name) for name in ("organization", *given)}
        indexed = [*given, "action"]
        keys = [key_of(indexed, {**values, "action": literal(one)}) for one in actions]
        return (
            (select(person) if since is None else select(person, left_at))
            .filter_by(**values)
            .where(key_of(indexed, entries).in_(keys), entries.action.in_(actions))
            .where(entries[column] <= Parameter("at"))
            .group_by(person)
            .having(is_so if since is None else is_so | (last_at >= since))
        )

    members = people_whose_last_is(
        [MEMBER_ADDED], MEMBER_REMOVED, "channel_id", since=Parameter("since")
    ).subquery("members")
    inactive = people_whose_last_is(
        [UserDeactivated.TOPIC, UserErased.TOPIC], UserReactivated.TOPIC
    )
    query = select(
        members.c.user_id, members.c.left_at, members.c.user_id.in_(inactive).label("is_inactive")
    )
    return Listing(query, [members.c.user_id], total="count", is_costly=True)
