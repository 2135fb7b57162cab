"""The routes that make, revoke and use a password-reset link."""

from typing_extensions import TypedDict

from api.http.call import Call, PublicCall
from api.http.replies import Data, Reply, created, no_content
from api.http.route import PUBLIC, Rate, Routes
from api.identity.auth import counting_failures, with_cookie
from api.identity.cookies import SLOT_HEADER
from api.identity.invitations import LinkToken, link_to
from api.identity.me import SignedIn
from api.identity.users import USER, NewPassword
from commands.access import resources
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.identity import password_resets
from commands.identity.membership import Membership
from commands.identity.signin import require_passwords

routes = Routes("Password resets")


class ResetPassword(LinkToken):
    password: NewPassword


class ResetLink(TypedDict):
    url: str
    expiresAt: str


@routes(f"POST {USER}/password-reset", Action.MANAGE_USER, resources.user, status=201)
async def create_password_reset(call: Call[Owned[Membership]]) -> Reply[Data[ResetLink]]:
    """Make a link with which a user sets a new password. It replaces any earlier one.

    The account may not have more rights than yours, nor belong to another organization too.
    """
    settings = call.node.settings
    require_passwords(settings)
    reset, token = await password_resets.create_reset(
        call.unit, call.keys, call.caller, call.resource.it, settings.reset_link_ttl
    )
    return created(ResetLink(url=link_to(call, "reset", token), expiresAt=reset.link.expires_at))


@routes(f"DELETE {USER}/password-reset", Action.MANAGE_USER, resources.user, status=204)
async def revoke_password_reset(call: Call[Owned[Membership]]) -> Reply[None]:
    """Revoke a user's password-reset link, if they have one."""
    await password_resets.revoke_reset(call.unit, call.keys, call.resource.it)
    return no_content()


@routes("POST /api/auth/password-reset", PUBLIC, rate=Rate.LOGIN, headers=SLOT_HEADER)
async def reset_password(call: PublicCall, body: ResetPassword) -> Reply[Data[SignedIn]]:
    """Set a new password with a link's token, end the account's other logins, and sign in."""
    require_passwords(call.node.settings)
    async with counting_failures(call):
        login = await password_resets.accept_reset(
            call.unit, call.node.tokens, body.token, body.password
        )
    return await with_cookie(call, login)
