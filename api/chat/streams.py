"""The routes that open streams."""

from api.http.call import Call
from api.http.route import SSE, WEBSOCKET, Routes
from api.streams.access import StreamAccess
from api.streams.sse import RESUMING, EventSource, last_event_id
from api.streams.stream import Stream
from api.streams.websocket import Activity
from commands.access import resources
from commands.access.resources import InThread, Resource
from commands.access.rules import Action
from infra.errors import Invalid
from projections.frames.feeds.feed import Feed, Interest

routes = Routes("Streams")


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
