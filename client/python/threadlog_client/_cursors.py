"""The two ways to keep a subscription's position: in the log, and in a session."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from ._calls import Answer, Call
from .frames import Frame
from .schemas import Boundary

P = TypeVar("P")


class Cursor(Protocol[P]):
    position: P | None

    def start_after(self, snapshot: Answer[Any]) -> None:
        """Move to the position that a snapshot reflects."""

    def resume(self, call: Call) -> Call:
        """Return the call that opens the stream at this position."""

    def advance(self, frame: Frame[str, Any], id: str) -> None:
        """Move past a frame. The id is the last one that this connection has given, if any."""

    def is_lost(self, frame: Frame[str, Any]) -> bool:
        """Return whether a frame says that the store was restored, and lost this position."""


@dataclass
class LogCursor:
    position: int | None

    def start_after(self, snapshot: Answer[Any]) -> None:
        if snapshot.position is None:
            raise ValueError("A snapshot must be an answer that has a position, such as a list.")
        self.position = snapshot.position

    def resume(self, call: Call) -> Call:
        if self.position is None:
            return call
        return call.with_headers({"Last-Event-ID": str(self.position)})

    def advance(self, frame: Frame[str, Any], id: str) -> None:
        if id:
            self.position = int(id)
        # With no snapshot to catch up from, what has happened since the restore is replayed.
        if frame.event == "reset":
            self.position = frame.data.get("restoredAtPosition", self.position)

    def is_lost(self, frame: Frame[str, Any]) -> bool:
        return frame.event == "reset"


@dataclass
class SessionCursor:
    """A session's stream sends no `reset`. A restore shows as a new epoch instead."""

    position: Boundary | None

    def start_after(self, snapshot: Answer[Any]) -> None:
        self._move_to(snapshot.data["thread_event_boundary"])

    def resume(self, call: Call) -> Call:
        assert self.position, "A session's subscription starts from a snapshot."
        epoch_id, sequence_id = self.position["epoch_id"], self.position["sequence_id"]
        return call.with_query({"after_epoch_id": epoch_id, "after_sequence_id": sequence_id})

    def advance(self, frame: Frame[str, Any], id: str) -> None:
        if frame.event == "session_event":
            self._move_to(frame.data)

    def is_lost(self, frame: Frame[str, Any]) -> bool:
        epoch_id = self.position and self.position["epoch_id"]
        return frame.event == "replay_boundary" and frame.data["epoch_id"] != epoch_id

    def _move_to(self, boundary: Boundary) -> None:
        self.position = {"epoch_id": boundary["epoch_id"], "sequence_id": boundary["sequence_id"]}
