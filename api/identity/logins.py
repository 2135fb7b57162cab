"""The routes under /api/auth for someone who is already signed in."""

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, PageQuery
from api.http.replies import Data, Paged, Reply, no_content, ok, paged
from api.http.route import Rate, Routes
from api.identity.me import Me, SignedIn, me_view, signed_in
from api.identity.users import NameChange, NewEmail, NewPassword, change_names
from commands.access import resources
from commands.access.resources import OwnLogin, Resource
from commands.access.rules import Action
from commands.identity import emails, logins
from commands.identity.signin import require_passwords
from infra import clock
from infra.crypto.passwords import MAX_PASSWORD
from infra.log.codec import ADDRESS, USER_AGENT, private_values
from infra.log.history import history_of
from projections.identity import logins as read_model

routes = Routes("Logins")

OWN = Action.MANAGE_OWN_ACCOUNT


class PasswordChange(Input):
    current_password: str = Field(max_length=MAX_PASSWORD)
    new_password: NewPassword


class EmailChange(NewEmail):
    current_password: str = Field(max_length=MAX_PASSWORD)


class Context(Input):
    organization_id: Id
    project_id: Id | None = None
    team_id: Id | None = None


class LoginView(TypedDict):
    sessionId: str
    current: bool
    providerId: str
    createdAt: str
    refreshedAt: str
    expiresAt: str
    ipAddress: str | None
    userAgent: str | None


@routes("GET /api/auth/me", Action.READ)
async def me(call: Call[Resource]) -> Reply[Data[Me]]:
    """Read the user, login and organization that the token belongs to."""
    return ok(await me_view(call, call.caller))


@routes("PATCH /api/auth/me", OWN)
async def change_me(call: Call[Resource], body: NameChange) -> Reply[Data[Me]]:
    """Change your name or your handle in this organization."""
    membership = await change_names(call, call.caller.membership, body)
    return ok(await me_view(call, call.caller._replace(membership=membership)))


@routes("POST /api/auth/email", OWN, rate=Rate.STEP_UP)
async def change_email(call: Call[Resource], body: EmailChange) -> Reply[Data[Me]]:
    """Change your e-mail address.

    Single sign-on does not find your account by the new address until an admin confirms it.
    """
    require_passwords(call.node.settings)
    await call.request.count("STEP_UP_ACCOUNT", call.caller.id)
    account = await emails.change_own_email(
        call.unit, call.keys, call.caller, body.current_password, body.email
    )
    return ok(await me_view(call, call.caller._replace(account=account)))


@routes("GET /api/auth/sessions", OWN)
async def list_logins(call: Call[Resource], query: PageQuery) -> Reply[Paged[LoginView]]:
    """List your active logins, newest first."""
    history = await history_of(call.unit)
    page, position = await call.read(
        read_model.logins,
        read_model.list_live(
            call.pager(query),
            call.caller.account,
            clock.now(),
            history.revoked_at,
        ),
    )
    starts = await call.node.rows_at([r.position for r in page.rows])
    origins = {start.position: private_values(start) for start in starts}
    views = [
        LoginView(
            sessionId=row.id,
            current=row.id == call.caller.login.id,
            providerId=row.provider_id or "local",
            createdAt=row.created_at,
            refreshedAt=row.refreshed_at,
            expiresAt=row.expires_at,
            ipAddress=origins[row.position].get(ADDRESS),
            userAgent=origins[row.position].get(USER_AGENT),
        )
        for row in page.rows
    ]
    return paged(views, page, position)


@routes("POST /api/auth/sessions/revoke-all", OWN, status=204)
async def revoke_all_logins(call: Call[Resource]) -> Reply[None]:
    """End all of your logins, including this one."""
    logins.revoke_all(call.unit, call.caller)
    return no_content()


@routes("DELETE /api/auth/sessions/{sessionId}", OWN, resources.login, status=204)
async def revoke_login(call: Call[OwnLogin]) -> Reply[None]:
    """End one of your logins."""
    logins.revoke(call.unit, call.resource.login)
    return no_content()


@routes("POST /api/auth/password", OWN, rate=Rate.STEP_UP, status=204)
async def change_password(call: Call[Resource], body: PasswordChange) -> Reply[None]:
    """Change your password, and end your other logins."""
    require_passwords(call.node.settings)
    await call.request.count("STEP_UP_ACCOUNT", call.caller.id)
    await logins.change_password(call.unit, call.caller, body.current_password, body.new_password)
    return no_content()


@routes("POST /api/auth/switch-context", OWN)
async def switch_context(call: Call[Resource], body: Context) -> Reply[Data[SignedIn]]:
    """Get a token for another organization, team or project.

    Later refreshes of this login give tokens for the new context.
    """
    login = await logins.switch_context(
        call.unit, call.caller, body.organization_id, body.team_id, body.project_id
    )
    # The new token expires with the one presented. Otherwise a token could be renewed forever
    # without the refresh cookie.
    claims = call.node.tokens.claims_for(login)._replace(expires_at=call.caller.claims.expires_at)
    return await signed_in(call, claims, ask_provider=True)
