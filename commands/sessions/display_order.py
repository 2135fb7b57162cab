"""The order in which projects, sessions and model configurations are listed.

Every change to a list's order is an event of one aggregate. Each item's slot is kept only in the
read model, so the aggregate does not grow with its list. A caller that passes slots to a command
here must load the aggregate before it reads them. The commit then fails if they have changed since.
"""

from collections.abc import Mapping
from typing import NamedTuple

from infra.errors import Conflict
from infra.log.model import Aggregate, Event
from infra.log.row import INSTANCE
from infra.log.unit import UnitOfWork

WORKDIRS = "00000000-0000-8000-8000-000000000002"
SESSIONS = "00000000-0000-8000-8000-000000000003"
CONFIGS = "00000000-0000-8000-8000-000000000004"


class Slot(NamedTuple):
    pinned: bool
    sort_order: int
    presentation_version: int
    """This counts the events that have placed the item, after the first."""


class DisplayOrder(Aggregate, kind="shelf"):
    ends: Mapping[bool, int] = {True: 0, False: 0}
    """For the pinned group and the unpinned one, a `sort_order` that is past every item's."""


class ItemPlaced(Event[DisplayOrder], name="shelf.placed"):
    item_id: str
    pinned: bool
    sort_order: int
    others: dict[str, int] | None = None
    """For a reorder, this has the new `sort_order` of each other item that moved.

    Release 0.1.0 ignores this field. A new kind of event would make its nodes refuse the whole
    list during a rolling upgrade.
    """

    @property
    def sort_orders(self) -> dict[str, int]:
        return {self.item_id: self.sort_order, **(self.others or {})}

    def apply(self, order: DisplayOrder) -> None:
        end = max(order.ends[self.pinned], max(self.sort_orders.values()) + 1)
        order.ends = {**order.ends, self.pinned: end}


class ItemRemoved(Event[DisplayOrder], name="shelf.removed"):
    item_id: str


async def display_order_of(unit: UnitOfWork, id: str) -> DisplayOrder:
    return await unit.find(DisplayOrder, id) or DisplayOrder(id, INSTANCE)


async def add_item(unit: UnitOfWork, order_id: str, item_id: str) -> Slot:
    """Put a new item at the end of the unpinned group."""
    order = await display_order_of(unit, order_id)
    return _place(unit, order, item_id, Slot(False, order.ends[False], 0))


async def place_item(
    unit: UnitOfWork, order_id: str, item_id: str, slot: Slot, pinned: bool
) -> Slot:
    """Move an item from `slot` to the end of the pinned or the unpinned group.

    An item that is already in that group keeps its position. Its version rises in either case.
    """
    order = await display_order_of(unit, order_id)
    sort_order = slot.sort_order if slot.pinned == pinned else order.ends[pinned]
    return _place(unit, order, item_id, Slot(pinned, sort_order, slot.presentation_version + 1))


async def remove_item(unit: UnitOfWork, order_id: str, item_id: str) -> None:
    unit.record(await display_order_of(unit, order_id), ItemRemoved(item_id=item_id))


async def reorder(
    unit: UnitOfWork,
    order_id: str,
    group: Mapping[str, Slot],
    ids: list[str],
    expected: Mapping[str, int],
) -> dict[str, Slot]:
    """Put the pinned or the unpinned group in the order of `ids`, and return its new slots."""
    current = {id: slot.presentation_version for id, slot in group.items()}
    if sorted(ids) != sorted(current) or dict(expected) != current:
        raise Conflict(
            "List the whole group, each once and at its current version.", code="STALE_VERSION"
        )
    moved = {id: number for number, id in enumerate(ids) if group[id].sort_order != number}
    slots = {
        id: Slot(group[id].pinned, number, current[id] + (id in moved))
        for number, id in enumerate(ids)
    }
    if moved:
        first = next(iter(moved))
        sort_order = moved.pop(first)
        placed = ItemPlaced(
            item_id=first, pinned=group[first].pinned, sort_order=sort_order, others=moved
        )
        unit.record(await display_order_of(unit, order_id), placed)
    return slots


def _place(unit: UnitOfWork, order: DisplayOrder, item_id: str, slot: Slot) -> Slot:
    unit.record(order, ItemPlaced(item_id=item_id, pinned=slot.pinned, sort_order=slot.sort_order))
    return slot
