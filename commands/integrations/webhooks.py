"""Creating and controlling webhooks, and deciding whether one may deliver."""

import hmac
from typing import NamedTuple

from commands.access.absent import as_caller
from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.denials import Denied
from commands.access.resources import InChannel, Owned
from commands.access.rules import Action
from commands.audit.reads import audited_organization
from commands.chat.channel import Channel
from commands.identity.membership import Membership, membership_id
from commands.integrations.webhook import (
    FeedName,
    PauseReason,
    Webhook,
    WebhookCreated,
    WebhookDeleted,
    WebhookPaused,
    WebhookReplayed,
    WebhookResumed,
)
from infra.crypto.encryption import decrypt, encrypt
from infra.errors import Conflict, Forbidden, Invalid
from infra.ids import new_id
from infra.log.history import history_of
from infra.log.row import INSTANCE
from infra.log.unit import UnitOfWork
from infra.net.addresses import refuse_private_address
from infra.net.headers import decrypt_headers, encrypt_headers
from infra.net.origins import origin_of
from infra.secrets.keys import KeyRing

MAX_WEBHOOKS = 50


class Wanted(NamedTuple):
    url: str
    headers: dict[str, str] | None
    feed: FeedName
    organization_id: str | None
    events: list[str]
    channel_ids: list[str]
    batch_size: int | None
    after: int | None


async def create_webhook(
    unit: UnitOfWork, keys: KeyRing, caller: Caller, wanted: Wanted, head: int, existing: int
) -> Webhook:
    """`head` is the log's last position, and `existing` counts the organization's webhooks."""
    if existing >= MAX_WEBHOOKS:
        raise Conflict(f"An organization has at most {MAX_WEBHOOKS} webhooks.")
    if wanted.channel_ids and wanted.feed != "messages":
        raise Invalid.at("body", "channelIds", "is only for the feed `messages`")
    of_instance = audited_organization(caller, wanted.organization_id) == INSTANCE
    if of_instance and wanted.feed != "audit":
        raise Invalid.at("body", "organizationId", "is only for the feed `audit`")
    for id in wanted.channel_ids:
        channel = await unit.find(Channel, id)
        if not (channel and may(caller, Action.READ, InChannel(channel))):
            raise Invalid.at("body", "channelIds", f"{id} is not a channel that you can read")
    if not (may_be_private := may(caller, Action.OPERATE)):
        await refuse_private_address(wanted.url)
    webhook = Webhook(new_id(), caller.organization)
    created = WebhookCreated(
        sealed_url=encrypt(keys.secrets, wanted.url, webhook.id),
        sealed_headers=encrypt_headers(keys.secrets, wanted.headers),
        origin=origin_of(wanted.url) or "",
        may_be_private=may_be_private,
        feed=wanted.feed,
        of_instance=of_instance,
        events=list(dict.fromkeys(wanted.events)),
        channel_ids=list(dict.fromkeys(wanted.channel_ids)),
        batch_size=wanted.batch_size,
        after=head if wanted.after is None else _in_the_log(wanted.after, head),
    )
    return unit.record(webhook, created)


def pause_webhook(unit: UnitOfWork, webhook: Webhook, reason: PauseReason) -> Webhook:
    if webhook.paused_because or webhook.deleted:
        return webhook
    return unit.record(webhook, WebhookPaused(reason=reason))


async def resume_webhook(unit: UnitOfWork, webhook: Webhook) -> Webhook:
    """This is recorded even if the webhook is not paused, since it also ends a wait to retry."""
    if not await _may_receive(unit, webhook):
        raise Conflict(
            "This webhook's creator is no longer an active admin. Create another, with this one's"
            " position as `after`."
        )
    return unit.record(webhook, WebhookResumed())


def replay_webhook(
    unit: UnitOfWork, caller: Caller, webhook: Webhook, after: int, head: int
) -> Webhook:
    if webhook.feed == "messages" and caller.id != webhook.creator:
        # It could send private messages from before the position that its creator chose.
        raise Forbidden("Only its creator may replay a webhook of messages.")
    return unit.record(webhook, WebhookReplayed(after=_in_the_log(after, head)))


def delete_webhook(unit: UnitOfWork, webhook: Webhook) -> None:
    unit.record(webhook, WebhookDeleted())


async def creator_of(unit: UnitOfWork, webhook: Webhook) -> Caller:
    person = await unit.get(Membership, membership_id(webhook.creator, webhook.organization))
    return await as_caller(unit, person)


async def require_may_control(unit: UnitOfWork, caller: Caller, webhook: Webhook) -> None:
    """An admin must not be able to silence the feed by which someone above them watches them."""
    creator = await creator_of(unit, webhook)
    if caller.id != creator.id and await _may_receive(unit, webhook):
        outranks = webhook.of_instance and not may(caller, Action.OPERATE)
        if outranks or not may(caller, Action.MANAGE_USER, Owned(creator.membership)):
            refusal = Forbidden("This webhook's creator has more rights than you.")
            raise Denied(refusal, caller.organization, caller.id, "manage_webhooks")


async def _may_receive(unit: UnitOfWork, webhook: Webhook) -> bool:
    creator = await creator_of(unit, webhook)
    needed = [Action.MANAGE_WEBHOOKS, *[Action.OPERATE] * webhook.of_instance]
    return creator.membership.active and all(may(creator, action) for action in needed)


async def why_paused(unit: UnitOfWork, webhook: Webhook) -> PauseReason | None:
    """Return why the webhook delivers nothing now, or None if it delivers."""
    if not await _may_receive(unit, webhook):
        return "creator_not_admin"
    # A restored log may have lost the webhook's deletion, or be a copy that is only being tried.
    # An event of this same unit of work has no position yet, so it has 0.
    if 0 < webhook.resumed_at_position < (await history_of(unit)).revoked_at:
        return webhook.paused_because or "restored"
    return webhook.paused_because


def url_of(keys: KeyRing, webhook: Webhook) -> str:
    return decrypt(keys.secrets, webhook.sealed_url or "", webhook.id)


def headers_of(keys: KeyRing, webhook: Webhook) -> dict[str, str]:
    return decrypt_headers(keys.secrets, webhook.sealed_headers)


def signing_key(keys: KeyRing, webhook: Webhook) -> bytes:
    """The key is derived from the webhook's id, so it is stored nowhere."""
    return hmac.digest(keys.webhooks, webhook.id.encode(), "sha256")


def _in_the_log(position: int, head: int) -> int:
    if position > head:
        raise Invalid.at("body", "after", f"is past the end of the log, which is at {head}")
    return position
