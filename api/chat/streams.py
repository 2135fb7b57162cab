"""The routes that open streams."""

from api.http.call import Call, Request
from api.http.route import SSE, WEBSOCKET, Routes
from api.streams.access import StreamAccess
from api.streams.sse import EventSource
from api.streams.stream import Stream
from api.streams.websocket import Activity
from commands.access import resources
from commands.access.resources import InThread, Resource
from commands.access.rules import Action
from infra.errors import Invalid
from infra.log.row import MAX_POSITION
from projections.frames.feeds.feed import Feed, Interest

routes = Routes("Streams")


RESUMING = {"Last-Event-ID": "Replay the events after this log position. 0 replays them all."}


@routes(
    "GET /api/threads/{threadId}/stream",
    Action.READ,
    resources.thread,
    media_type=SSE,
    headers=RESUMING,
)
async def stream_thread(call: Call[InThread]) -> EventSource:
    """Follow a thread as server-sent events.

    Each event's id is its log position. The stream also sends the control events `ready`,
    `progress`, `reset` and `closed`.
    """
    feed = Feed(
        call.caller, Interest("thread", call.resource.thread.id, opened=call.node.log.tail.position)
    )
    access = StreamAccess(call, Action.READ, resources.thread)
    return EventSource(Stream(call.node, feed, access, last_event_id(call.request)))


@routes("GET /api/events/stream", Action.READ, media_type=SSE, headers=RESUMING)
async def stream_events(call: Call[Resource]) -> EventSource:
    """Follow every event that you can see, as server-sent events.

    The stream stays open, and adjusts, as you join and leave channels.
    """
    feed = Feed(
        call.caller,
        Interest("organization", call.caller.organization, opened=call.node.log.tail.position),
    )
    access = StreamAccess(call, Action.READ)
    return EventSource(Stream(call.node, feed, access, last_event_id(call.request)))


@routes("GET /api/activity", Action.READ, media_type=WEBSOCKET, status=101)
async def open_activity_socket(call: Call[Resource]) -> Activity:
    """Follow events over a WebSocket.

    It carries the same frames as the server-sent streams. This is the only route that also accepts
    its token as `?token=`.
    """
    if call.request.scope["type"] != "websocket":
        raise Invalid.at("headers", "Upgrade", "must be websocket")
    return Activity(call)


def last_event_id(request: Request) -> int | None:
    text = request.header("Last-Event-ID")
    if text is None:
        return None
    if text.isascii() and text.isdecimal() and len(text) <= 20 and int(text) <= MAX_POSITION:
        return int(text)
    raise Invalid.at("headers", "Last-Event-ID", "must be a position: a whole number below 2^53")
