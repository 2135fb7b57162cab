"""The routes for a channel's threads, and for read markers."""

from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, Name, PageQuery
from api.http.replies import Data, Paged, Reply, created, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.decision import readable
from commands.access.resources import InChannel, InThread
from commands.access.rules import Action
from commands.chat import channels
from commands.chat.marker import mark_read
from commands.chat.message import Message
from commands.chat.thread import Thread
from projections.chat import channels as read_model
from projections.chat import messages
from projections.chat.views import MessageView, message_views

routes = Routes("Threads")
THREADS = "/api/channels/{channelId}/threads"


class NewThread(Input):
    title: Name | None = None


class Reading(Input):
    last_read_message_id: Id | None = None


class ThreadView(TypedDict):
    id: str
    channelId: str
    title: str | None
    createdAt: str


class MarkerView(TypedDict):
    threadId: str
    lastReadMessageId: str | None


@routes(f"GET {THREADS}", Action.READ, resources.channel)
async def list_threads(call: Call[InChannel], query: PageQuery) -> Reply[Paged[ThreadView]]:
    """List a channel's threads, oldest first."""
    page, position = await call.read(
        read_model.channels,
        read_model.list_threads(call.pager(query), call.resource.channel.id),
    )
    return paged([_view(await call.unit.get(Thread, row.id)) for row in page.rows], page, position)


@routes(f"POST {THREADS}", Action.POST_MESSAGE, resources.channel, status=201)
async def create_thread(call: Call[InChannel], body: NewThread) -> Reply[Data[ThreadView]]:
    """Start another thread in a channel."""
    return created(_view(channels.open_thread(call.unit, call.resource.channel, body.title)))


@routes("GET /api/threads/{threadId}/unread", Action.READ, resources.thread)
async def list_unread_messages(call: Call[InThread], query: PageQuery) -> Reply[Paged[MessageView]]:
    """List the messages and replies that count as unread for you in a thread, oldest first."""
    thread, aggregates = call.resource.thread, call.node.log.aggregates
    wanted = read_model.list_unread(call.pager(query), call.caller.id, thread.channel_id, thread.id)
    page, position = await call.read(read_model.channels, wanted)
    posts = await call.node.rows_at([row.position for row in page.rows])
    found = [await aggregates.find(Message, row.aggregate.partition(":")[2]) for row in posts]
    views = await message_views(aggregates, thread.organization, [*filter(None, found)])
    return paged(views, page, position)


@routes("POST /api/threads/{threadId}/read", Action.MARK_READ, resources.thread)
async def mark_thread_read(call: Call[InThread], body: Reading) -> Reply[Data[MarkerView]]:
    """Mark a thread as read up to a message, or up to its end if you name none.

    Your read marker only moves forward.
    """
    thread, id, message = call.resource.thread, body.last_read_message_id, None
    if id is None:
        id, _ = await call.read(messages.messages, messages.latest_in(thread.id))
    if id:
        found = await readable(
            call.unit, call.caller, resources.message, threadId=thread.id, messageId=id
        )
        message = found.message
    marker = await mark_read(call.unit, call.keys, call.caller.id, thread, message)
    return ok(MarkerView(threadId=thread.id, lastReadMessageId=marker.message_id))


def _view(thread: Thread) -> ThreadView:
    return {
        "id": thread.id,
        "channelId": thread.channel_id,
        "title": thread.title,
        "createdAt": thread.created_at,
    }
