"""The routes that give a bundle: a legal hold's evidence, or one person's own data."""

from collections.abc import Collection
from typing import Any

from pydantic import Field
from starlette.responses import StreamingResponse

from api.audit.bundle_stream import ZIP, Bundle
from api.audit.holds import HOLD
from api.http.call import Call
from api.http.inputs import Input, Strict
from api.http.route import Routes
from commands.access import resources
from commands.access.caller import Caller
from commands.access.decision import authorize, may, not_found, require
from commands.access.resources import AtHold, Owned, Resource
from commands.access.rules import Action
from commands.audit.held import with_direct_channels
from commands.audit.hold import Scope
from commands.audit.holds import record_hold_read, require_active
from commands.audit.reads import Clearance, clearance, is_for_operators, record_export
from commands.audit.subject_access import is_about_holds, own_values
from commands.chat.channel import Channel
from commands.identity.account import Account
from commands.identity.membership import Membership
from infra.log.row import MAX_POSITION, Row
from infra.log.unit import UnitOfWork
from projections.identity.names import channel_label, display_name, display_names

routes = Routes("Legal holds")


class BundleQuery(Input, Strict):
    consistent_with: int | None = Field(
        None,
        ge=0,
        le=MAX_POSITION,
        description="Give an earlier checkpoint's size to add a consistency proof from it.",
    )


@routes(f"GET {HOLD}/bundle", Action.INVESTIGATE, resources.hold, media_type=ZIP)
async def download_hold_bundle(call: Call[AtHold], query: BundleQuery) -> StreamingResponse:
    """Download all that a hold covers, as a zip that can be read and verified with no server.

    The log records the read.
    """
    record_hold_read(call.unit, call.resource.hold, "bundle")
    return await _HoldBundle(call).download(query.consistent_with)


@routes("GET /api/auth/me/bundle", Action.MANAGE_OWN_ACCOUNT, media_type=ZIP)
async def download_own_bundle(call: Call[Resource]) -> StreamingResponse:
    """Download what you wrote in this organization, and its events about you, as a zip.

    The log records the request.
    """
    return await _subject_access(call, call.caller.membership)


@routes("GET /api/users/{userId}/bundle", Action.READ_OTHERS_TEXT, resources.user, media_type=ZIP)
async def download_user_bundle(call: Call[Owned[Membership]]) -> StreamingResponse:
    """Answer a subject access request for a member, who may have left.

    The zip has what they wrote and the events about them. The log records the request.
    """
    return await _subject_access(call, call.resource.it)


async def _subject_access(call: Call[Any], person: Membership) -> StreamingResponse:
    await call.request.count("SUBJECT_ACCESS_ACCOUNT", f"{call.caller.id}:{person.id}")
    bundle = _PersonBundle(call, person)
    record_export(call.unit, call.organization, "bundle", bundle.filters, with_content=True)
    return await bundle.download()


class _HoldBundle(Bundle):
    def __init__(self, call: Call[AtHold]) -> None:
        self._hold = hold = call.resource.hold
        title = f"Evidence bundle: {hold.name}"
        super().__init__(call, "evidence.zip", title, {"legalHoldId": hold.id})

    async def require_access(self, unit: UnitOfWork, caller: Caller) -> None:
        now = await authorize(unit, caller, Action.INVESTIGATE, resources.hold, self.call.ids)
        require_active(now.hold)

    async def scope(self, unit: UnitOfWork) -> Scope:
        return await with_direct_channels(unit, self._hold.organization, self._hold.scope)

    async def facts(self, unit: UnitOfWork) -> dict[str, str]:
        scope = self._hold.scope
        people = await display_names(unit, self._hold.organization, scope.user_ids)
        channels = [
            await channel_label(unit, await unit.get(Channel, id), "") for id in scope.channel_ids
        ]
        return {
            "People held": "; ".join(sorted(people.values())) or "none",
            "Channels held": "; ".join(sorted(channels)) or "none",
            "Period": f"from {scope.since or 'the beginning'} to {scope.until or 'the present'}",
            "Hold placed": self._hold.placed_at,
        }


class _PersonBundle(Bundle):
    def __init__(self, call: Call[Any], person: Membership) -> None:
        title = f"Personal data of {display_name(person)}"
        super().__init__(call, "personal-data.zip", title, {"userId": person.user_id})
        self._person, self.events_about = person, person.user_id
        self._reads_sessions = may(call.caller, Action.OPERATE)

    async def require_access(self, unit: UnitOfWork, caller: Caller) -> None:
        is_own = caller.id == self._person.user_id
        require(caller, Action.MANAGE_OWN_ACCOUNT if is_own else Action.READ_OTHERS_TEXT)
        if (await unit.get(Membership, self._person.id)).erased and not self._person.erased:
            raise not_found()

    async def scope(self, unit: UnitOfWork) -> Scope:
        return Scope(frozenset([self._person.user_id]))

    async def facts(self, unit: UnitOfWork) -> dict[str, str]:
        person = self._person
        # An account may outlive its erasure from one organization.
        account = None if person.erased else await unit.find(Account, person.user_id)
        return {
            "Name": display_name(person),
            "E-mail address": (account and account.email) or "none",
            "Role": person.role + ("" if person.active else ", deactivated"),
            "Member since": person.created_at,
        }

    async def may_name(self, channel: Channel) -> bool:
        """A private channel that the person has left may have been renamed since."""
        unit, caller = await self.check_access()
        audience = channel.event_scope().audience
        return await clearance(unit, caller, audience) is not Clearance.WITHHELD

    def includes(self, row: Row) -> bool:
        return row.organization == self._person.organization and not is_about_holds(row)

    def shown(self, row: Row) -> Collection[str]:
        names = own_values(row, self._person.user_id)
        # A session's events copy each other's text, so it may not be this person's own.
        is_withheld = is_for_operators(row.audience) and not self._reads_sessions
        return [name for name in names if name.startswith("@") or not is_withheld]
