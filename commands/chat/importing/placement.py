"""Choosing where an imported message goes, so that it never follows a newer one in a list.

Lists are in the log's order. A message therefore goes to the channel's default thread only if that
has nothing newer. Otherwise it goes to the first of the channel's history threads that has nothing
newer, which is created if need be.
"""

import asyncio
from dataclasses import dataclass
from itertools import count
from typing import cast

from commands.chat.channel import Channel
from commands.chat.message import Message, MessagePosted
from commands.chat.thread import Thread, ThreadCreated
from infra.ids import derived_id
from infra.log.codec import decode
from infra.log.recorder import Recorder
from infra.log.row import Row
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing

TITLE = "Slack history"
_ROOT = "root_message_id"


@dataclass(slots=True)
class _List:
    """A thread's top-level messages, or the replies to one message."""

    thread_id: str
    newest: str = ""
    checked_upto: int = 0


class Placement:
    """It serves one attempt at one commit, and starts from the one that was last committed."""

    def __init__(
        self, keys: KeyRing, recorder: Recorder, channel: Channel, earlier: "Placement | None"
    ) -> None:
        self._keys, self._recorder, self._channel = keys, recorder, channel
        self._earlier: dict[int, _List] = earlier._earlier | earlier._threads if earlier else {}
        self._threads: dict[int, _List] = {}
        self._replies: dict[str, _List | None] = {}

    async def thread_for(self, unit: UnitOfWork, message_id: str, at: str) -> str:
        """Place a top-level message, and return its thread's id."""
        for number in count():
            found = self._threads.get(number) or await self._open(unit, number)
            if found.newest <= at:
                break
        found.newest = at
        self._replies[message_id] = _List(found.thread_id)
        return found.thread_id

    async def thread_for_reply(self, unit: UnitOfWork, root_id: str, at: str) -> str | None:
        """Place a reply. Return None if its root is missing, or has a newer reply."""
        if root_id not in self._replies:
            root, self._replies[root_id] = await unit.find(Message, root_id), None
            if root and not root.root_message_id:
                newest = await asyncio.to_thread(
                    self._newest, root.thread_id, root_id, root.posted_position
                )
                self._replies[root_id] = _List(root.thread_id, newest)
        found = self._replies[root_id]
        if found is None or found.newest > at:
            return None
        found.newest = at
        return found.thread_id

    async def _open(self, unit: UnitOfWork, number: int) -> _List:
        channel, id = self._channel, self._channel.default_thread_id
        if number:
            id = derived_id(self._keys.ids, "history thread", channel.id, str(number))
        if (thread := await unit.find(Thread, id)) is None:
            title = f"{TITLE} {number}" if number > 1 else TITLE
            created = ThreadCreated(channel_id=channel.id, title=title)
            thread = unit.record(Thread(id, channel.organization), created)
        earlier = self._earlier.get(number) or _List(id, "", thread.position)
        head = await self._recorder.current_head()
        newest = await asyncio.to_thread(self._newest, id, None, earlier.checked_upto)
        self._threads[number] = found = _List(id, max(newest, earlier.newest), head)
        return found

    def _newest(self, thread_id: str, root_id: str | None, after: int) -> str:
        """Return the latest time of the messages that a list has gained since a position."""
        where = (thread_id, MessagePosted.TOPIC, after)
        # Someone may have posted just before an import's commit, so the last message need not be
        # the newest. Only imported messages have a subject.
        return max(
            _time_of(
                self._recorder.last_in(
                    "thread", *where, field=(_ROOT, root_id), without_subject=own
                )
            )
            for own in (False, True)
        )


def _time_of(row: Row | None) -> str:
    if row is None:
        return ""
    posted = cast(MessagePosted, decode(row))
    return posted.original_at or posted.at
