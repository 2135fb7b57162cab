"""Inputs, views and helpers shared by the member routes of channels, teams and projects."""

from typing import Any

from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, PageQuery, Strict
from api.http.replies import Paged, Reply, paged
from commands.access import resources
from commands.access.decision import readable
from commands.identity.membership import Membership
from projections.identity.names import display_names
from projections.members import Members


class NewMember(Input, Strict):
    user_id: Id


class MemberView(TypedDict):
    id: str
    userId: str
    displayName: str
    joinedAt: str


async def person(call: Call[Any], user_id: str) -> Membership:
    return (await readable(call.unit, call.caller, resources.user, userId=user_id)).it


async def list_members(
    call: Call[Any], members: Members, group_id: str, query: PageQuery
) -> Reply[Paged[MemberView]]:
    page, position = await call.read(members.projection, members.page(call.pager(query), group_id))
    names = await display_names(call.unit, call.caller.organization, (r.user_id for r in page.rows))
    views = [
        MemberView(
            id=r.user_id, userId=r.user_id, displayName=names[r.user_id], joinedAt=r.joined_at
        )
        for r in page.rows
    ]
    return paged(views, page, position)
