"""Inputs, views and helpers shared by the member routes of channels, teams and projects."""

from typing import Any

from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, PageQuery, Strict
from api.http.replies import Paged, Reply, paged
from commands.access import resources
from commands.access.decision import readable
from commands.identity.handles import handle_of
from commands.identity.membership import Membership, membership_id
from projections.identity.names import display_name
from projections.members import Members


class NewMember(Input, Strict):
    user_id: Id


class MemberView(TypedDict):
    id: str
    userId: str
    displayName: str
    handle: str | None
    joinedAt: str


async def person(call: Call[Any], user_id: str) -> Membership:
    return (await readable(call.unit, call.caller, resources.user, userId=user_id)).it


async def list_members(
    call: Call[Any], members: Members, group_id: str, query: PageQuery
) -> Reply[Paged[MemberView]]:
    page, position = await call.read(members.projection, members.page(call.pager(query), group_id))
    views = []
    for row in page.rows:
        member = await call.unit.get(Membership, membership_id(row.user_id, call.organization))
        views.append(
            MemberView(
                id=row.user_id,
                userId=row.user_id,
                displayName=display_name(member),
                handle=await handle_of(call.unit, member),
                joinedAt=row.joined_at,
            )
        )
    return paged(views, page, position)
