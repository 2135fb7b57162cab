"""The tables and queries for the members of a group, which is a channel, a team or a project."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, Index, Select, Table, exists, select

from infra.log.model import Event
from infra.log.row import MAX_POSITION
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Delete, Insert, Projection
from infra.readmodels.query import Parameter, Query, Statement


class Members:
    """Adds a table of members, and one of their counts, to a read model."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self._members = Table(
            "seats",
            projection.tables,
            Column("place_id", TEXT, primary_key=True),
            Column("user_id", TEXT, primary_key=True),
            Column("position", NUMBER, nullable=False),
            Column("joined_at", TEXT, nullable=False),
            Index("seats_by_age", "place_id", "position"),
        )
        self._totals = Table(
            "seat_totals",
            projection.tables,
            Column("place_id", TEXT, primary_key=True),
            Column("count", NUMBER, nullable=False),
        )
        members, totals, group_id = self._members.c, self._totals.c, Parameter("group_id")
        its = select(members.user_id).where(members.place_id == group_id)
        self._ids = Statement(
            its.where(members.position < Parameter("before")).order_by(members.position)
        )
        self._list = Listing(
            its.add_columns(members.joined_at, members.position),
            [members.position],
            total=select(totals["count"]).where(totals.place_id == group_id),
        )

    def added(self, group_id: str, user_id: str, event: Event[Any]) -> Iterator[Change]:
        when = {"position": event.position, "joined_at": event.at}
        yield Insert(self._members, {"place_id": group_id, "user_id": user_id, **when})
        yield Count(self._totals, group_id)

    def removed(self, group_id: str, user_id: str) -> Iterator[Change]:
        yield Delete(self._members, (group_id, user_id))
        yield Count(self._totals, group_id, -1)

    def page(self, pager: Pager, group_id: str) -> Query[Page]:
        return pager.page(self._list, group_id=group_id)

    def user_ids(self, group_id: str, before: int = MAX_POSITION) -> Query[list[str]]:
        """Find the ids of the members who joined before a position, in the order that they did."""
        return self._ids.scalars(group_id=group_id, before=before)

    def has_any_but(self, group_id: Column[str], user_ids: Select[Any]) -> ColumnElement[bool]:
        """Return a condition that holds if the group has a member who is not among `user_ids`."""
        members = self._members.c
        return exists().where(members.place_id == group_id, members.user_id.not_in(user_ids))
