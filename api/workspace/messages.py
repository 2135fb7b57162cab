"""/api/threads/{threadId}/messages"""

from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, Order, PageQuery, Unsupported
from api.http.replies import Data, Paged, Reply, created, ok, paged
from api.http.route import Rate, Routes
from commands.access import resources
from commands.access.resources import AtMessage, InThread
from commands.access.rules import Action
from commands.chat import messages
from commands.chat.message import Message
from infra.errors import Invalid
from projections import messages as read_model
from projections.messages import MessageView, message_view
from projections.names import display_name, display_names

routes = Routes("Messages")

MESSAGES = "/api/threads/{threadId}/messages"
MESSAGE = MESSAGES + "/{messageId}"
MAX_KEY_CHARACTERS = 255


class MessageText(Input):
    content: str = Field(description="At most 4,000 characters, stored exactly as sent.")


class NewMessage(MessageText):
    root_message_id: Unsupported = None
    attachment_ids: Unsupported = None


class MessageQuery(PageQuery):
    order: Order = "desc"
    sender_id: Id | None = None
    root_message_id: Unsupported = None


class Posted(TypedDict):
    message: MessageView
    pendingAgentInvites: list[Any]


class ListedMessage(MessageView):
    replyCount: int
    reactions: list[Any]


@routes(
    f"POST {MESSAGES}",
    Action.POST_MESSAGE,
    resources.thread,
    rate=Rate.THREAD_MESSAGE,
    status=201,
    headers={"Idempotency-Key": "Makes a retry safe. It belongs to the sender and the thread."},
)
async def post_message(call: Call[InThread], body: NewMessage) -> Reply[Data[Posted]]:
    """Post a message.

    A retry with the same key answers 200 with the first attempt's message, as it now stands. If
    the body differs, the answer has the header `Idempotency-Mismatch: true`.
    """
    key = call.request.header("Idempotency-Key")
    if key and len(key) > MAX_KEY_CHARACTERS:
        raise Invalid.at("headers", "Idempotency-Key", f"at most {MAX_KEY_CHARACTERS} characters")
    posting = await messages.post_message(
        call.unit, call.keys, call.caller, call.resource.thread, body.content, key
    )
    view = message_view(posting.message, display_name(call.caller.membership))
    reply = created(Posted(message=view, pendingAgentInvites=[]))
    if posting.repeated:
        reply.status, reply.position = 200, posting.message.position
    if posting.mismatched:
        reply.headers.append((b"idempotency-mismatch", b"true"))
    return reply


@routes(f"GET {MESSAGES}", Action.READ, resources.thread)
async def list_messages(call: Call[InThread], query: MessageQuery) -> Reply[Paged[ListedMessage]]:
    """List a thread's messages, newest first.

    A stream resumed from the answer's `X-Log-Position` repeats nothing and misses nothing.
    """
    page, position = await call.read(
        read_model.messages,
        lambda connection: read_model.list_messages(
            connection,
            call.pager(query),
            call.resource.thread.id,
            sender_id=query.sender_id,
            newest_first=query.order == "desc",
        ),
    )
    authors = (row.user_id for row in page.rows)
    names = await display_names(call.unit, call.caller.organization, authors)
    listed: list[ListedMessage] = [
        {**message_view(row, names[row.user_id]), "replyCount": 0, "reactions": []}
        for row in page.rows
    ]
    return paged(listed, page, position)


@routes(f"GET {MESSAGE}", Action.READ, resources.message)
async def get_message(call: Call[AtMessage]) -> Reply[Data[MessageView]]:
    """Read a message."""
    return await _answer(call, call.resource.message)


@routes(f"PATCH {MESSAGE}", Action.EDIT_MESSAGE, resources.message)
async def edit_message(call: Call[AtMessage], body: MessageText) -> Reply[Data[MessageView]]:
    """Edit one's own message."""
    return await _answer(
        call, messages.edit_message(call.unit, call.resource.message, body.content)
    )


@routes(f"DELETE {MESSAGE}", Action.DELETE_MESSAGE, resources.message)
async def delete_message(call: Call[AtMessage]) -> Reply[Data[MessageView]]:
    """Delete one's own message, or any as an admin.

    It keeps its place in the thread, with empty content.
    """
    return await _answer(call, messages.delete_message(call.unit, call.resource.message))


async def _answer(call: Call[AtMessage], message: Message) -> Reply[Data[MessageView]]:
    names = await display_names(call.node.log.aggregates, message.organization, [message.user_id])
    return ok(message_view(message, names[message.user_id]))
