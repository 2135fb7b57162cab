"""The routes for the spaces of the knowledge base, under /api/knowledge-base/spaces."""

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call, search_of
from api.http.inputs import Input, Name
from api.http.listing import NameQuery, load_page
from api.http.replies import Data, Paged, Reply, created, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.resources import Owned, Resource
from commands.access.rules import Action
from commands.knowledge import spaces
from commands.knowledge.page import Space
from projections.knowledge import spaces as space_list
from projections.knowledge.read_model import knowledge

routes = Routes("Knowledge base")
SPACES = "/api/knowledge-base/spaces"
SPACE = f"{SPACES}/{{spaceId}}"


class SpaceChange(Input):
    name: Name | None = None
    description: str | None = Field(None, max_length=2000)


class NewSpace(SpaceChange):
    name: Name


class SpaceView(TypedDict):
    id: str
    name: str
    description: str | None
    createdAt: str


@routes(f"GET {SPACES}", Action.READ)
async def list_spaces(call: Call[Resource], query: NameQuery) -> Reply[Paged[SpaceView]]:
    """List spaces."""
    page, position = await call.read(
        knowledge,
        space_list.list_spaces(call.pager(query), call.organization, search_of(query)),
    )
    views = [_view(space) for space in await load_page(call, Space, page)]
    return paged(views, page, position)


@routes(f"POST {SPACES}", Action.WRITE_KNOWLEDGE, status=201)
async def create_space(call: Call[Resource], body: NewSpace) -> Reply[Data[SpaceView]]:
    """Create a space, which the whole organization can read."""
    return created(_view(spaces.create_space(call.unit, call.caller, body.name, body.description)))


@routes(f"GET {SPACE}", Action.READ, resources.space)
async def get_space(call: Call[Owned[Space]]) -> Reply[Data[SpaceView]]:
    """Read a space."""
    return ok(_view(call.resource.it))


@routes(f"PATCH {SPACE}", Action.WRITE_KNOWLEDGE, resources.space)
async def change_space(call: Call[Owned[Space]], body: SpaceChange) -> Reply[Data[SpaceView]]:
    """Change a space's name or description."""
    changes = body.model_dump(exclude_unset=True)
    return ok(_view(spaces.change_space(call.unit, call.resource.it, **changes)))


def _view(space: Space) -> SpaceView:
    return {
        "id": space.id,
        "name": space.name,
        "description": space.description,
        "createdAt": space.created_at,
    }
