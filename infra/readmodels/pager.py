"""The one pager. A cursor is a signed sort key, so a page costs the same at any depth."""

import base64
import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import Connection, Select, literal, select, tuple_

from infra.errors import Invalid

_SIGNATURE_BYTES = 8


@dataclass(frozen=True, slots=True)
class Page:
    rows: Sequence[Any]
    has_more: bool
    """In the direction of travel."""
    next_cursor: str | None
    prev_cursor: str | None
    total: int | None


@dataclass(frozen=True, slots=True)
class Pager:
    signing_key: bytes
    limit: int
    cursor: str | None = None
    backward: bool = False

    def page(
        self,
        connection: Connection,
        query: Select[*tuple[Any, ...]],
        order: Sequence[Any],
        *,
        descending: bool = False,
        total: int | None = None,
        by_index: bool = False,
    ) -> Page:
        """`order` is columns that are selected, and that are unique together.

        `by_index` is for one table with an index in that order. Its limit is then hidden from
        PostgreSQL, which would sort the whole of a list that its statistics take for a short one.
        """
        ordering = f"{order[0].table.name} {[column.name for column in order]} {descending}"
        downward = descending != self.backward
        if self.cursor:
            key, edge = tuple_(*order), tuple(self._open(self.cursor, ordering))
            query = query.where(key < edge if downward else key > edge)
        query = query.order_by(*(column.desc() if downward else column for column in order))
        limit = select(literal(self.limit + 1)).scalar_subquery() if by_index else self.limit + 1
        found = connection.execute(query.limit(limit)).all()
        has_more, rows = len(found) > self.limit, found[: self.limit]
        if self.backward:
            rows = rows[::-1]

        def cursor_at(index: int, leads_somewhere: bool) -> str | None:
            if not (rows and leads_somewhere):
                return None
            return self._seal([rows[index]._mapping[column] for column in order], ordering)

        came_from_somewhere = bool(self.cursor)
        return Page(
            rows,
            has_more,
            next_cursor=cursor_at(-1, came_from_somewhere if self.backward else has_more),
            prev_cursor=cursor_at(0, has_more if self.backward else came_from_somewhere),
            total=total,
        )

    def _seal(self, key: list[Any], ordering: str) -> str:
        payload = orjson.dumps(key)
        signature = hmac.digest(self.signing_key, ordering.encode() + payload, "sha256")
        return base64.urlsafe_b64encode(signature[:_SIGNATURE_BYTES] + payload).decode().rstrip("=")

    def _open(self, cursor: str, ordering: str) -> list[Any]:
        try:
            key: list[Any] = orjson.loads(
                base64.urlsafe_b64decode(cursor + "==")[_SIGNATURE_BYTES:]
            )
            if hmac.compare_digest(self._seal(key, ordering), cursor):
                return key
        except (ValueError, TypeError):
            pass
        raise Invalid.at("query", "cursor", "damaged, or from another list or sort order")
