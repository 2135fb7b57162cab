"""The routes for an organization's users."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, StringConstraints
from typing_extensions import TypedDict

from api.http.call import Call, search_of
from api.http.inputs import Input, Keyword, Name, SearchQuery, Strict
from api.http.replies import Data, Paged, Reply, created, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.resources import Owned, Resource
from commands.access.rules import Action
from commands.identity import emails, handles, members, people
from commands.identity.account import Account
from commands.identity.membership import Membership, Role, membership_id
from commands.identity.signin import require_passwords
from infra.crypto.passwords import MAX_PASSWORD, MIN_PASSWORD
from projections.identity import directory
from projections.identity.names import display_name

routes = Routes("Users")

USER = "/api/users/{userId}"

Email = Annotated[
    str, StringConstraints(max_length=people.MAX_EMAIL), AfterValidator(people.checked_email)
]
Handle = Annotated[str, StringConstraints(max_length=200), AfterValidator(handles.checked_handle)]
NewPassword = Annotated[str, StringConstraints(min_length=MIN_PASSWORD, max_length=MAX_PASSWORD)]


class NewUser(Input, Strict):
    email: Email
    display_name: Name
    password: NewPassword | None = None
    role: Keyword[Role] = Role.MEMBER


class NameChange(Input, Strict):
    display_name: Name | None = None
    handle: Handle | None = None


class NewEmail(Input, Strict):
    email: Email


class UserChange(NameChange):
    role: Keyword[Role] | None = None


class UserQuery(SearchQuery):
    sort: Literal["displayName", "email", "createdAt"] = "displayName"


class UserView(TypedDict):
    id: str
    email: str | None
    emailConfirmed: bool
    displayName: str
    handle: str | None
    role: Role
    active: bool
    createdAt: str


@routes("GET /api/users", Action.READ)
async def list_users(call: Call[Resource], query: UserQuery) -> Reply[Paged[UserView]]:
    """List the organization's users, deactivated ones included."""
    page, position = await call.read(
        directory.directory,
        directory.list_users(call.pager(query), call.caller.organization, search_of(query)),
    )
    found = [
        await call.unit.get(Membership, membership_id(r.id, call.organization)) for r in page.rows
    ]
    return paged([await _view(call, member) for member in found], page, position)


@routes("POST /api/users", Action.CREATE_USER, status=201)
async def create_user(call: Call[Resource], body: NewUser) -> Reply[Data[UserView]]:
    """Create a user in your current team and project.

    A super admin may give the e-mail address of an account in another organization, with no
    password. That account then becomes a member of this organization too.
    """
    if body.password:
        require_passwords(call.node.settings)
    member = await people.create_user(
        call.unit,
        call.keys,
        call.caller,
        email=body.email,
        display_name=body.display_name,
        password=body.password,
        role=body.role,
    )
    return created(await _view(call, member))


@routes(f"GET {USER}", Action.READ, resources.user)
async def get_user(call: Call[Owned[Membership]]) -> Reply[Data[UserView]]:
    """Read a user."""
    return ok(await _view(call, call.resource.it))


@routes(f"PATCH {USER}", Action.MANAGE_USER, resources.user)
async def change_user(call: Call[Owned[Membership]], body: UserChange) -> Reply[Data[UserView]]:
    """Change a user's name, handle or role in this organization.

    Only an owner may appoint an owner, or change one.
    """
    member = call.resource.it
    if body.role:
        member = await people.assign_role(call.unit, call.caller, member, body.role)
    return ok(await _view(call, await change_names(call, member, body)))


@routes(f"PUT {USER}/email", Action.MANAGE_USER, resources.user)
async def change_user_email(call: Call[Owned[Membership]], body: NewEmail) -> Reply[Data[UserView]]:
    """Change another user's e-mail address, or confirm one that they chose by giving it again.

    This has the same limits as a password-reset link.
    """
    await emails.change_email_of(call.unit, call.keys, call.caller, call.resource.it, body.email)
    return ok(await _view(call, call.resource.it))


@routes(f"POST {USER}/deactivate", Action.MANAGE_USER, resources.user)
async def deactivate_user(call: Call[Owned[Membership]]) -> Reply[Data[UserView]]:
    """Deactivate a user, who loses access to this organization at once."""
    return ok(await _view(call, await members.set_active(call.unit, call.resource.it, False)))


@routes(f"POST {USER}/reactivate", Action.MANAGE_USER, resources.user)
async def reactivate_user(call: Call[Owned[Membership]]) -> Reply[Data[UserView]]:
    """Reactivate a user, who regains access to this organization."""
    return ok(await _view(call, await members.set_active(call.unit, call.resource.it, True)))


async def change_names(call: Call[Any], member: Membership, body: NameChange) -> Membership:
    if body.handle:
        await handles.change_handle(call.unit, call.keys, member, body.handle)
    return members.rename(call.unit, member, body.display_name) if body.display_name else member


async def _view(call: Call[Any], member: Membership) -> UserView:
    account = await call.unit.get(Account, member.user_id)
    return {
        "id": member.user_id,
        "email": None if member.erased else account.email,
        "emailConfirmed": member.erased or account.email_confirmed,
        "displayName": display_name(member),
        "handle": await handles.handle_of(call.unit, member),
        "role": member.role,
        "active": member.active,
        "createdAt": member.created_at,
    }
