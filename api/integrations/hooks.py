"""The routes for hooks, through which a program posts to a channel with no login."""

from typing import Any

import orjson
from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from api.http.call import Call, PublicCall
from api.http.inputs import Input, Name, PageQuery, Strict
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, TextReply, created, no_content, ok, paged
from api.http.route import PUBLIC, Rate, Routes
from commands.access import resources
from commands.access.resources import AtHook, InChannel
from commands.access.rules import Action
from commands.integrations import hooks
from commands.integrations.hook import Hook
from infra.slack import incoming
from projections.chat.channels import channels
from projections.integrations import hooks as read_model

routes = Routes("Hooks")

HOOKS = "/api/channels/{channelId}/hooks"
HOOK = HOOKS + "/{hookId}"
POSTING = "/api/hooks/{token}"
SMALL_BYTES = 8192
"""A larger message is converted on a thread, since that can take long."""
MAX_PARTS = 1000


class NewHook(Input, Strict):
    name: Name = Field(description="Its messages are shown under this name.")


class HookMessage(Input):
    """Slack's other fields, such as `username`, `channel` and `icon_emoji`, are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str | None = Field(None, description="In Slack's markup.")
    blocks: list[dict[str, Any]] | None = Field(None, max_length=MAX_PARTS)
    attachments: list[dict[str, Any]] | None = Field(None, max_length=MAX_PARTS)
    mrkdwn: bool | None = Field(None, description="If false, `text` is shown as it was typed.")

    @staticmethod
    def json_in(body: bytes) -> bytes:
        return incoming.json_in(body)


class HookView(TypedDict):
    id: str
    channelId: str
    name: str
    createdAt: str
    createdBy: str
    enabledBy: str
    suspendedBy: hooks.Suspension | None


class CreatedHook(HookView):
    url: str


@routes(f"POST {HOOKS}", Action.MANAGE_CHANNEL, resources.channel, status=201)
async def create_hook(call: Call[InChannel], body: NewHook) -> Reply[Data[CreatedHook]]:
    """Create a hook. Only this response has its `url`, with which anyone can post here."""
    hook = hooks.create_hook(call.unit, call.caller, call.resource, body.name)
    path = POSTING.format(token=hooks.token_of(call.keys, hook.id))
    url = call.node.edge.public_url_for(call.request.headers) + path
    return created(CreatedHook(**await _view(call, hook), url=url))


@routes(f"GET {HOOKS}", Action.MANAGE_CHANNEL, resources.channel)
async def list_hooks(call: Call[InChannel], query: PageQuery) -> Reply[Paged[HookView]]:
    """List a channel's hooks that have not been revoked, oldest first."""
    page, position = await call.read(
        channels, read_model.list_hooks(call.pager(query), call.resource.channel.id)
    )
    listed = await load_page(call, Hook, page)
    return paged([await _view(call, one) for one in listed if not one.revoked_at], page, position)


@routes(f"POST {HOOK}/enable", Action.MANAGE_CHANNEL, resources.hook)
async def enable_hook(call: Call[AtHook]) -> Reply[Data[HookView]]:
    """Enable a suspended hook, or take over another manager's.

    It keeps its URL, and works for as long as you may post in the channel.
    """
    return ok(await _view(call, await hooks.enable_hook(call.unit, call.caller, call.resource)))


@routes(f"DELETE {HOOK}", Action.MANAGE_CHANNEL, resources.hook, status=204)
async def revoke_hook(call: Call[AtHook]) -> Reply[None]:
    """Revoke a hook for good. Its messages stay."""
    hooks.revoke_hook(call.unit, call.resource.hook)
    return no_content()


@routes(
    f"POST {POSTING}",
    PUBLIC,
    rate=Rate.HOOK,
    media_type="text/plain",
    headers={"Idempotency-Key": "Makes a retry safe. Each hook has its own keys."},
)
async def post_to_hook(call: PublicCall, body: HookMessage) -> TextReply:
    """Post a message in Slack's incoming-webhook format. The response is the text `ok`.

    The body is JSON, whatever its `Content-Type`, or a form with JSON in the field `payload`.
    """
    hook = await hooks.authenticate_hook(call.unit, call.keys, call.ids["token"])
    key, message = call.request.idempotency_key(), vars(body)
    if len(orjson.dumps(message)) > SMALL_BYTES:
        threads = call.node.reports.share(hook.organization, hook.id)
        content = await threads.run(hooks.content_of, message)
    else:
        content = hooks.content_of(message)
    posting = await hooks.post_as_hook(call.unit, call.keys, hook, content, key)
    reply = TextReply("ok", position=posting.message.position)
    if posting.mismatched:
        reply.headers.append((b"idempotency-mismatch", b"true"))
    return reply


async def _view(call: PublicCall, hook: Hook) -> HookView:
    return {
        "id": hook.id,
        "channelId": hook.channel_id,
        "name": hook.name,
        "createdAt": hook.created_at,
        "createdBy": hook.created_by,
        "enabledBy": hook.enabled_by,
        "suspendedBy": await hooks.suspension_of(call.unit, hook),
    }
