"""Commands that create, enable and revoke hooks, and that post through one.

A hook's token is its id, signed. It is stored nowhere, and is checked without a read of the store.
"""

from typing import Literal

from commands.access.absent import as_caller
from commands.access.caller import Caller
from commands.access.decision import may, not_found, require
from commands.access.resources import AtHook, InChannel
from commands.access.rules import Action
from commands.chat.channel import Channel
from commands.chat.channels import require_open
from commands.chat.messages import MAX_PROGRAM_CHARACTERS, Draft, Posting, refuse_credentials
from commands.chat.posting import post_with_alerts
from commands.chat.thread import Thread
from commands.identity.membership import Membership, membership_id
from commands.integrations.hook import Hook, HookCreated, HookEnabled, HookRevoked
from infra.crypto.signing import same_secret, signed
from infra.errors import Forbidden, Gone
from infra.ids import new_id
from infra.log.history import history_of
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.slack.incoming import convert
from infra.slack.layouts import Json
from infra.text import cut

TOKEN_PREFIX = "nhk1_"

Suspension = Literal["restore", "access_lost"]
_WHY_SUSPENDED: dict[Suspension, str] = {
    "restore": "the store has been restored from a backup",
    "access_lost": "the person who enabled it may no longer post in its channel",
}


def token_of(keys: KeyRing, hook_id: str) -> str:
    return signed(keys.credentials, TOKEN_PREFIX + hook_id)


def hook_id_in(keys: KeyRing, token: str) -> str | None:
    """Return the id of the hook that a token is for, or None if we did not make the token."""
    id = token.removeprefix(TOKEN_PREFIX).partition(".")[0]
    return id if same_secret(token_of(keys, id), token) else None


def create_hook(unit: UnitOfWork, caller: Caller, place: InChannel, name: str) -> Hook:
    require(caller, Action.POST_MESSAGE, place)
    require_open(place.channel)
    refuse_credentials(name)
    created = HookCreated(channel_id=place.channel.id, name=name)
    return unit.record(Hook(new_id(), place.channel.organization), created)


async def enable_hook(unit: UnitOfWork, caller: Caller, place: AtHook) -> Hook:
    """Make a hook depend on the caller's rights from now on, which ends any suspension."""
    hook = place.hook
    require(caller, Action.POST_MESSAGE, place)
    _require_unrevoked(hook)
    if hook.enabled_by == caller.id and not await suspension_of(unit, hook):
        return hook
    return unit.record(hook, HookEnabled())


def revoke_hook(unit: UnitOfWork, hook: Hook) -> None:
    if not hook.revoked_at:
        unit.record(hook, HookRevoked())


async def suspension_of(unit: UnitOfWork, hook: Hook) -> Suspension | None:
    """Return why a hook may not post until a manager enables it, or None if it may."""
    # A restored log may have lost the hook's revocation. An event that is recorded in this same
    # unit of work has no position yet, so it has 0.
    if 0 < hook.enabled_at_position < (await history_of(unit)).revoked_at:
        return "restore"
    # Whoever has lost the channel may still know the URL, which must not be a way back in.
    person = await unit.get(Membership, membership_id(hook.enabled_by, hook.organization))
    place = InChannel(await unit.get(Channel, hook.channel_id))
    may_post = person.active and may(await as_caller(unit, person), Action.POST_MESSAGE, place)
    return None if may_post else "access_lost"


async def authenticate_hook(unit: UnitOfWork, keys: KeyRing, token: str) -> Hook:
    """Return the hook that a token is for if it may post, and make it the unit's actor."""
    id = hook_id_in(keys, token)
    hook = await unit.find(Hook, id) if id else None
    if hook is None:
        raise not_found()
    unit.metadata.actor, unit.metadata.actor_type = hook.id, Hook.KIND
    _require_unrevoked(hook)
    if suspension := await suspension_of(unit, hook):
        raise Forbidden(
            f"This hook is suspended, because {_WHY_SUSPENDED[suspension]}."
            " A manager of the channel can enable it again.",
            code="HOOK_SUSPENDED",
        )
    return hook


def content_of(message: Json) -> str:
    """Return what to post for a message in Slack's format.

    Long text is cut and not refused, since a monitor would never send its alert any shorter.
    """
    source, markdown = convert(message, MAX_PROGRAM_CHARACTERS)
    # Converting may put a backslash inside a credential, which would hide it from a later check.
    refuse_credentials(source)
    return cut(markdown, 2 * MAX_PROGRAM_CHARACTERS)  # Converting may have added many escapes.


async def post_as_hook(
    unit: UnitOfWork, keys: KeyRing, hook: Hook, content: str, key: str | None
) -> Posting:
    """Post to the channel's default thread. People are alerted as usual, but no agent is run."""
    channel = await unit.get(Channel, hook.channel_id)
    thread = await unit.get(Thread, channel.default_thread_id)
    posting, _ = await post_with_alerts(
        unit, keys, hook.id, thread, Draft(content, is_by_program=True), key
    )
    return posting


def _require_unrevoked(hook: Hook) -> None:
    if hook.revoked_at:
        raise Gone("This hook has been revoked.", code="HOOK_REVOKED")
