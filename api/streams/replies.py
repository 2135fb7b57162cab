"""Streaming agents' replies while they are being written.

The text so far is kept, for subscribers that join in the middle of a reply.
"""

import time
from collections.abc import Callable, Collection, Set
from dataclasses import dataclass

from cachetools import TTLCache

from api.streams.sink import unnumbered
from infra.live.broadcast import REPEAT_SECONDS, Piece
from projections.frames.render import Frame
from projections.frames.topics import ReplyAddress

SILENCE_SECONDS = 5 * REPEAT_SECONDS


@dataclass(slots=True)
class _Reply:
    to: ReplyAddress
    take: str
    text: str = ""
    heard_at: float = 0

    def frame(self, event: str, data: object) -> Frame:
        return unnumbered(event, data)._replace(private_channel=self.to.private or None)

    def frames(self, offset: int) -> list[Frame]:
        to = self.to
        start = self.frame(
            "stream.start", {"runId": to.run_id, "threadId": to.thread_id, "agentId": to.agent_id}
        )
        delta = self.frame(
            "stream.delta", {"runId": to.run_id, "offset": offset, "text": self.text[offset:]}
        )
        return [delta] if offset else [start, delta]


class Replies:
    def __init__(self, send: Callable[[tuple[str, ...], list[Frame]], None]) -> None:
        self._send = send
        self._open: dict[str, _Reply] = {}
        self._ended: TTLCache[str, bool] = TTLCache(maxsize=10_000, ttl=60)

    def add(self, piece: Piece) -> None:
        """Add a piece to its reply, and send subscribers the part of its text that is new.

        Pieces may be lost or repeated. The first piece of a new model call replaces the reply.
        """
        to = ReplyAddress.parse(piece.address)
        reply = self._open.get(to.run_id)
        if reply and piece.is_done == (reply.take == piece.take):
            if piece.is_done or piece.offset == 0:
                self._close(to.run_id)
            reply = None
        if piece.is_done or to.run_id in self._ended or (reply is None and piece.offset):
            return
        reply = self._open[to.run_id] = reply or _Reply(to, piece.take)
        reply.heard_at, had = time.monotonic(), len(reply.text)
        if piece.offset <= had < piece.offset + len(piece.text):
            reply.text += piece.text[had - piece.offset :]
            self._send(to.topics, reply.frames(had))

    def end(self, run_id: str) -> None:
        """Close the reply of a run that the log says has ended, and ignore its late pieces.

        The hub calls this before it delivers the run's last frames, so `stream.done` precedes them.
        """
        self._ended[run_id] = True
        self._close(run_id)

    def drop_silent(self) -> None:
        for run_id, reply in list(self._open.items()):
            if reply.heard_at < time.monotonic() - SILENCE_SECONDS:
                self._close(run_id)

    def so_far(self, topics: Set[str], channels: Collection[str]) -> list[Frame]:
        """Return the open replies for a follower of these topics who is in these channels."""
        return [
            frame
            for reply in self._open.values()
            if not topics.isdisjoint(reply.to.topics)
            and (not reply.to.private or reply.to.private in channels)
            for frame in reply.frames(0)
        ]

    def _close(self, run_id: str) -> None:
        if reply := self._open.pop(run_id, None):
            self._send(reply.to.topics, [reply.frame("stream.done", {"runId": run_id})])
