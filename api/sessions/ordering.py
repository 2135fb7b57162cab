"""Reading the order of sessions, projects and model configurations from the read model."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from api.http.call import PublicCall
from api.sessions.inputs import Listing, Ordering
from api.sessions.paging import gone_from_list, next_link
from commands.sessions import display_order
from commands.sessions.display_order import Slot, display_order_of
from infra.errors import NotFound
from infra.log.row import MAX_POSITION
from infra.readmodels.pager import Pager
from projections.sessions.display_order import OrderedList, OrderedTable, slot_of
from projections.sessions.sessions import sessions


class OrderedListing(Listing):
    cursor: str | None = Field(
        None, max_length=4096, description="The previous page's `Link` header has it."
    )


async def ordered_page(
    call: PublicCall, query: OrderedListing, ordered: OrderedList, **values: Any
) -> tuple[Sequence[Any], list[tuple[bytes, bytes]]]:
    """Return one page of rows, and the header for the next page.

    The link has a cursor, which keeps its place if the page's last item is moved or deleted. It
    also has that item's id as `after`, which is all that release 0.1.0 and its clients know.
    """
    route = call.request.scope["route"].name
    pager = Pager(call.keys.cursors, query.limit or MAX_POSITION, query.cursor, list_name=route)
    values["after"] = None if query.cursor else query.after
    page, _ = await call.read(sessions, pager.page(ordered.listing, **values))
    if values["after"] and not page.rows:
        start, _ = await call.read(sessions, ordered.start.first(**values))
        if start is None:
            raise gone_from_list()
    if page.next_cursor is None:
        return page.rows, []
    return page.rows, next_link(call, page.rows[-1].id, cursor=page.next_cursor)


async def current_slot(call: PublicCall, ordered: OrderedTable, id: str) -> Slot:
    return slot_of(await current_row(call, ordered, id))


async def current_row(call: PublicCall, ordered: OrderedTable, id: str) -> Any:
    """Return an item's row. The request's commit fails if the order changes meanwhile."""
    await display_order_of(call.unit, ordered.order_id)
    row = await call.read_upto(sessions, ordered.item(id))
    if row is None:
        raise NotFound("It has been deleted.")
    return row


async def reordered(
    call: PublicCall, ordered: OrderedTable, body: Ordering, ids: list[str]
) -> list[tuple[Any, Slot]]:
    """Put a group in the order of `ids`, and return each of its rows with its new slot."""
    await display_order_of(call.unit, ordered.order_id)
    rows = {row.id: row for row in await call.read_upto(sessions, ordered.group(body.pinned))}
    group = {id: slot_of(row) for id, row in rows.items()}
    slots = await display_order.reorder(
        call.unit, ordered.order_id, group, ids, body.expected_versions
    )
    return [(rows[id], slots[id]) for id in ids]
