"""A webhook's next events, read from the log as a stream's replay would read them."""

from bisect import bisect_right
from typing import NamedTuple

import orjson

from commands.access.caller import Caller
from commands.audit.erasure import ErasureCompleted
from commands.chat.channel import Channel
from commands.chat.message import Message
from commands.integrations.webhook import Webhook
from infra.log.history import History
from infra.log.log import Log
from infra.log.row import Row
from infra.log.unit import UnitOfWork
from infra.runtime.concurrency import Executor
from projections.frames.entries import AUDIT, EntryScope
from projections.frames.feeds.feed import Feed, Interest
from projections.frames.feeds.pages import Pages
from projections.frames.feeds.read_ahead import OUTDATING
from projections.frames.feeds.wide_replay import Scan
from projections.frames.render import Frame

RESET = "reset"
_OUTDATING = (*OUTDATING, ErasureCompleted.TOPIC)


class Item(NamedTuple):
    frame: Frame
    timestamp: str

    @property
    def payload(self) -> dict[str, object]:
        position, event, data, *_ = self.frame
        head = {"type": event, "timestamp": self.timestamp, "position": position}
        return head | {"data": orjson.Fragment(data)}


async def feed_of(unit: UnitOfWork, webhook: Webhook, creator: Caller) -> Feed:
    if webhook.feed == "audit":
        return Feed(creator, Interest(AUDIT, EntryScope(webhook.source).id))
    opened = webhook.started_at_position
    channels = [await unit.get(Channel, id) for id in webhook.channel_ids]
    named = [Interest("channel", one.id, one.is_private, opened) for one in channels]
    return Feed(creator, *named or [Interest("organization", webhook.organization, opened=opened)])


class Backlog:
    """A page of items that wait to be sent. It is dropped if any of their text is withdrawn."""

    def __init__(
        self,
        log: Log,
        pages: Pages,
        executor: Executor,
        webhook: Webhook,
        feed: Feed,
        history: History,
    ) -> None:
        self._log, self._pages, self._executor = log, pages, executor
        self._webhook, self._feed = webhook, feed
        self._resets = [
            Frame(fence, RESET, orjson.dumps({"position": fence, "lastPosition": last}))
            for last, fence in history.gaps
            if fence > webhook.started_at_position
        ]
        self._scan = Scan()
        self._limit: int | None = None
        self._items: list[Item] = []
        self._changed: set[str] = set()
        """The aggregates that have been edited, deleted or erased since the page was begun."""
        self.reached = 0
        """The page holds every item up to this position."""

    def notice(self, rows: list[Row]) -> None:
        """Be told of each new row of the log."""
        ours = (row for row in rows if row.organization == self._webhook.source)
        if self.reached:
            self._changed.update(row.aggregate for row in ours if row.name.endswith(_OUTDATING))

    def limit_to(self, creator: Caller) -> None:
        self._feed.limit_to(creator)

    def drop(self) -> None:
        self._items, self.reached, self._scan = [], 0, Scan()

    async def read(self, after: int, at_least: int, upto: int) -> None:
        """Read the items past `after`: a page of them, or more to get as far as `at_least`."""
        self._items, self.reached = [], upto
        self._changed.clear()
        try:
            items, reached = [], after
            while reached == after or reached < min(at_least, upto):
                page = await self._pages.after(reached, upto, self._limit, self._feed, self._scan)
                resets = [one for one in self._resets if reached < one.position <= page.reached]
                items += await self._wanted(sorted(self._feed.admitted(page.frames) + resets))
                self._limit, reached = page.next_limit, page.reached
        except BaseException:
            self.drop()
            raise
        self._items, self.reached = items, reached

    def next_items(self, after: int, upto: int, most: int) -> tuple[list[Item], int] | None:
        """Return the next items that may be sent now, and the position that they reach.

        Return None if the log must be read first.
        """
        if self.reached <= after:
            return None
        del self._items[: bisect_right(self._items, after, key=_position)]
        items = [item for item in self._items[:most] if item.frame.position <= upto]
        if self._is_outdated(items):
            self.drop()
            return None
        reached = _position(items[-1]) if len(items) == most else min(self.reached, upto)
        # The creator may have lost a channel since the page was read.
        allowed = {frame.position for frame in self._feed.admitted(item.frame for item in items)}
        return [i for i in items if i.frame.event == RESET or _position(i) in allowed], reached

    def _is_outdated(self, items: list[Item]) -> bool:
        """A message's text is only in its own frames, but an erased name can be in any."""
        return bool(items) and (
            any(item.frame.resource in self._changed for item in items)
            or any(not key.startswith(f"{Message.KIND}:") for key in self._changed)
        )

    async def _wanted(self, frames: list[Frame]) -> list[Item]:
        """Return the frames that pass the webhook's filter, each with its event's time."""
        webhook, is_audit = self._webhook, self._webhook.feed == "audit"
        if not is_audit:
            frames = [one for one in frames if one.event == RESET or webhook.wants(one.event)]
        if not frames:
            return []
        rows = await self._log.recorder.page_at([one.position for one in frames], self._executor)
        return [
            Item(frame, orjson.loads(row.body)["at"])
            for frame, row in zip(frames, rows, strict=True)
            if not is_audit or frame.event == RESET or webhook.wants(row.name)
        ]


def _position(item: Item) -> int:
    return item.frame.position
