"""The routes that open streams."""

from api.http.call import Call, Request
from api.http.route import Routes
from api.streams.access import StreamAccess
from api.streams.stream import ThreadStream
from commands.access import resources
from commands.access.resources import InThread
from commands.access.rules import Action
from infra.errors import Invalid
from infra.log.row import MAX_POSITION

routes = Routes("Streams")


@routes(
    "GET /api/threads/{threadId}/stream",
    Action.READ,
    resources.thread,
    media_type="text/event-stream",
    headers={"Last-Event-ID": "Replay all that came after this position. 0 is the start."},
)
async def stream_thread(call: Call[InThread]) -> ThreadStream:
    """Follow a thread.

    Server-sent events: `message.new`, `message.updated` and `message.deleted`, each with its log
    position as its id; and `ready`, `reset` and `closed`.
    """
    return ThreadStream(
        call.node,
        call.resource.thread.id,
        after=last_event_id(call.request),
        access=StreamAccess(call, Action.READ, resources.thread),
    )


def last_event_id(request: Request) -> int | None:
    text = request.header("Last-Event-ID")
    if text is None:
        return None
    if text.isascii() and text.isdecimal() and len(text) <= 20 and int(text) <= MAX_POSITION:
        return int(text)
    raise Invalid.at("headers", "Last-Event-ID", "must be a position: a whole number below 2^53")
