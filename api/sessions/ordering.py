"""Reading the order of sessions, projects and model configurations from the read model."""

from collections.abc import Sequence
from typing import Any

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


async def ordered_page(
    call: PublicCall, query: Listing, ordered: OrderedList, **values: Any
) -> tuple[Sequence[Any], list[tuple[bytes, bytes]]]:
    """Return one page of rows, and the header for the next page.

    `after` is an id rather than a cursor, so that nodes of any release can follow a link.
    """
    values["after"] = query.after or None
    pager = Pager(call.keys.cursors, query.limit or MAX_POSITION)
    page, _ = await call.read(sessions, pager.page(ordered.listing, **values))
    if query.after and not page.rows:
        start, _ = await call.read(sessions, ordered.start.first(**values))
        if start is None:
            raise gone_from_list()
    return page.rows, next_link(call, page.rows[-1].id) if page.has_more else []


async def current_slot(call: PublicCall, ordered: OrderedTable, id: str) -> Slot:
    """Return an item's slot. The request's commit fails if the order changes meanwhile."""
    await display_order_of(call.unit, ordered.order_id)
    slot = await call.read_upto(sessions, ordered.slot(id))
    if slot is None:
        raise NotFound("It has been deleted.")
    return slot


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
