# Written by `make generate` from _async/client.py. Do not edit.
"""The client: every operation, and the subscriptions that start from a snapshot."""

from .. import schemas
from .._calls import Answer, Call, segment
from .._cursors import SessionCursor
from ..frames import SessionFrame, SnapshotFrame, WorkspaceFrame
from .operations import Operations
from .results import LARGEST_PAGE, Page
from .subscription import Subscription


class Threadlog(Operations):
    """One person's client for one server. Calls may be made on it concurrently."""

    def subscribe_to_thread(
        self, thread_id: str, *, after: int | None = None
    ) -> Subscription[WorkspaceFrame | SnapshotFrame[Page[schemas.ListedMessage]], int]:
        """Follow a thread. The snapshot is its latest page of messages, newest first."""
        frames = self.stream_thread(thread_id, after=after)
        return frames.with_snapshot(lambda: self.list_messages(thread_id))

    def subscribe_to_events(
        self, *, after: int | None = None
    ) -> Subscription[WorkspaceFrame | SnapshotFrame[Page[schemas.ChannelView]], int]:
        """Follow all that you can see in the organization. The snapshot is a page of channels."""
        frames = self.stream_events(after=after)
        return frames.with_snapshot(lambda: self.list_channels(limit=LARGEST_PAGE))

    def subscribe_to_session(
        self,
        session_id: str,
        *,
        after: schemas.Boundary | None = None,
        message_limit: int | None = None,
    ) -> Subscription[SessionFrame | SnapshotFrame[Answer[schemas.Snapshot]], schemas.Boundary]:
        """Follow an agent session. The snapshot has its last `message_limit` messages, or all."""
        call = Call("GET", f"/sessions/{segment(session_id)}/events/stream")
        frames = self._subscribe(call, SessionCursor(after))
        return frames.with_snapshot(
            lambda: self.get_session(session_id, message_limit=message_limit)
        )
