"""/api/users"""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Input, Keyword, Name
from api.http.replies import Data, Reply, created
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.identity import people
from commands.identity.membership import Role
from projections.names import display_name

routes = Routes("Users")

Email = Annotated[str, StringConstraints(max_length=320), AfterValidator(people.checked_email)]
NewPassword = Annotated[str, StringConstraints(min_length=8, max_length=1024)]


class NewUser(Input):
    email: Email
    display_name: Name
    password: NewPassword | None = None
    role: Keyword[Role] = Role.MEMBER


class UserView(TypedDict):
    id: str
    email: str | None
    displayName: str
    role: Role


@routes("POST /api/users", Action.CREATE_USER, status=201)
async def create_user(call: Call[Resource], body: NewUser) -> Reply[Data[UserView]]:
    """Create a user, in the caller's team and project."""
    member = await people.create_user(
        call.unit,
        call.keys,
        call.caller,
        email=body.email,
        display_name=body.display_name,
        password=body.password,
        role=body.role,
    )
    return created(
        UserView(
            id=member.user_id, email=body.email, displayName=display_name(member), role=member.role
        )
    )
