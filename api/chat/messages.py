"""The routes for messages and reactions."""

from typing import Any, cast

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, Order, PageQuery
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Rate, Routes
from commands.access import resources
from commands.access.decision import readable
from commands.access.resources import AtMessage, InThread
from commands.access.rules import Action
from commands.chat import messages, reactions
from commands.chat.message import Message
from commands.chat.posting import post_with_mentions
from infra.errors import Invalid
from projections.chat import messages as read_model
from projections.chat.messages import ReactionView
from projections.chat.views import MessageView, message_views

routes = Routes("Messages")

MESSAGES = "/api/threads/{threadId}/messages"
MESSAGE = MESSAGES + "/{messageId}"
REACTION = MESSAGE + "/reactions/{emoji}"


class MessageText(Input):
    content: str = Field(description="At most 4,000 characters, stored exactly as sent.")


class NewMessage(Input):
    content: str | None = Field(
        None, description="At most 4,000 characters, stored exactly as sent."
    )
    root_message_id: Id | None = Field(None, description="The message that this replies to.")
    attachment_ids: list[Id] | None = Field(None, max_length=10)


class MessageQuery(PageQuery):
    order: Order = "desc"
    sender_id: Id | None = None
    root_message_id: Id | None = Field(
        None, description="List the replies to this message instead."
    )
    around: Id | None = Field(
        None,
        description="Start with the page in whose middle this message is."
        " For a reply, that is a page of its root's replies.",
    )


class Invite(TypedDict):
    id: str
    name: str


class Posted(TypedDict):
    message: MessageView
    pendingAgentInvites: list[Invite]


class ListedMessage(MessageView):
    replyCount: int
    reactions: list[ReactionView]


@routes(
    f"POST {MESSAGES}",
    Action.POST_MESSAGE,
    resources.thread,
    rate=Rate.THREAD_MESSAGE,
    status=201,
    or_status=200,
    headers={"Idempotency-Key": "Makes a retry safe. Each sender has their own keys in a thread."},
)
async def post_message(call: Call[InThread], body: NewMessage) -> Reply[Data[Posted]]:
    """Post a message.

    A retry with the same `Idempotency-Key` answers 200 with the current state of the message that
    the first attempt posted. If the retry's body differs, the response has the header
    `Idempotency-Mismatch: true`.
    """
    key = call.request.idempotency_key()
    files = tuple(dict.fromkeys(body.attachment_ids or ()))
    draft = messages.Draft(body.content or "", body.root_message_id, files)
    posting, unbound = await post_with_mentions(
        call.unit, call.keys, call.caller, call.resource.thread, draft, key
    )
    invites = [Invite(id=agent.id, name=agent.name) for agent in unbound]
    reply = created(Posted(message=await _view(call, posting.message), pendingAgentInvites=invites))
    if posting.repeated:
        reply.status, reply.position = 200, posting.message.position
    if posting.mismatched:
        reply.headers.append((b"idempotency-mismatch", b"true"))
    return reply


@routes(f"GET {MESSAGES}", Action.READ, resources.thread)
async def list_messages(call: Call[InThread], query: MessageQuery) -> Reply[Paged[ListedMessage]]:
    """List a thread's top-level messages, newest first.

    A stream resumed from the answer's `X-Log-Position` repeats nothing and misses nothing.
    """
    around = None
    if query.around:
        middle = await _readable(call, query.around)
        if query.root_message_id not in (None, middle.root_message_id):
            raise Invalid.at("query", "around", "is not a reply to rootMessageId")
        query.root_message_id = middle.root_message_id
        around = None if query.cursor else middle.posted_position
    elif query.root_message_id:
        await _readable(call, query.root_message_id)
    page, position = await call.read(
        read_model.messages,
        read_model.list_messages(
            call.pager(query),
            query.root_message_id or call.resource.thread.id,
            sender_id=query.sender_id,
            newest_first=query.order == "desc",
            around=around,
        ),
    )
    views = await message_views(call.node.log.aggregates, call.caller.organization, page.rows)
    listed = cast(list[ListedMessage], views)
    for row, view in zip(page.rows, listed, strict=True):
        view["replyCount"], view["reactions"] = row.replies or 0, read_model.reactions_of(row)
    return paged(listed, page, position)


@routes(f"GET {MESSAGE}", Action.READ, resources.message)
async def get_message(call: Call[AtMessage]) -> Reply[Data[MessageView]]:
    """Read a message."""
    return ok(await _view(call, call.resource.message))


@routes(f"PATCH {MESSAGE}", Action.EDIT_MESSAGE, resources.message)
async def edit_message(call: Call[AtMessage], body: MessageText) -> Reply[Data[MessageView]]:
    """Edit your own message."""
    return ok(
        await _view(
            call, await messages.edit_message(call.unit, call.resource.message, body.content)
        )
    )


@routes(f"DELETE {MESSAGE}", Action.DELETE_MESSAGE, resources.message)
async def delete_message(call: Call[AtMessage]) -> Reply[Data[MessageView]]:
    """Delete your own message, or anyone's if you are an admin.

    The message stays in the thread, with empty content.
    """
    return ok(await _view(call, messages.delete_message(call.unit, call.resource.message)))


@routes(f"PUT {REACTION}", Action.POST_MESSAGE, resources.message, status=204, name="add_reaction")
@routes(
    f"DELETE {REACTION}", Action.POST_MESSAGE, resources.message, status=204, name="remove_reaction"
)
async def react(call: Call[AtMessage]) -> Reply[None]:
    """Add or remove a reaction, given as an emoji or as a name such as `thumbsup`."""
    message, added = call.resource.message, call.request.scope["method"] == "PUT"
    emoji = reactions.canonical_emoji(call.ids["emoji"])
    await reactions.react(call.unit, call.keys, call.caller.id, message, emoji, added)
    return no_content()


async def _readable(call: Call[InThread], id: str) -> Message:
    ids = {"threadId": call.resource.thread.id, "messageId": id}
    return (await readable(call.unit, call.caller, resources.message, **ids)).message


async def _view(call: Call[Any], message: Message) -> MessageView:
    return (await message_views(call.node.log.aggregates, message.organization, [message]))[0]
