"""Finding or creating the member who stands for each person in an export."""

from typing import NamedTuple

from commands.identity.handles import Handle, give_handle
from commands.identity.members import set_active
from commands.identity.membership import Membership, Role, membership_id
from commands.identity.organization import Organization
from commands.identity.people import checked_email, create_account, enroll, find_account
from commands.unique_keys import holder_of, take_unique_key
from infra.ids import derived_id, new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.slack.records import Person
from infra.slack.report import CHANGED, IMPORTED, SKIPPED, Report


class Member(NamedTuple):
    user_id: str
    mention: str
    erased: bool


async def import_person(
    unit: UnitOfWork, keys: KeyRing, organization: Organization, person: Person, report: Report
) -> Member:
    """Return the person's member. The role and status of one who exists are never changed."""
    # This key outlasts an erasure, which is how a later import knows not to bring the person back.
    key = derived_id(keys.ids, "slack person", organization.id, person.id)
    if user_id := await holder_of(unit, key):
        member = await unit.get(Membership, membership_id(user_id, organization.id))
        reason = "people who were erased here" if member.erased else "people imported before"
        report.add(SKIPPED, reason)
    else:
        member = await _match_or_create(unit, keys, organization, person, report)
        await take_unique_key(unit, key, organization.id, member.user_id)
    if member.erased:
        return Member(member.user_id, "Erased user", True)
    if person.has_left and member.active:
        report.add(CHANGED, "people who have left Slack, but stay active here", person.name)
    own = await unit.find(Handle, member.id)
    handle = (own and own.handle) or await give_handle(
        unit, keys, member, person.username or person.name
    )
    return Member(member.user_id, f"@{handle}", False)


def may_sign_in(person: Person) -> bool:
    """A guest may not, because every active member can read every public channel."""
    return not (person.has_left or person.is_bot or person.is_guest or person.is_external)


async def _match_or_create(
    unit: UnitOfWork, keys: KeyRing, organization: Organization, person: Person, report: Report
) -> Membership:
    email = _address_of(person)
    if email and (known := await find_account(unit, keys, email)):
        if organization.id in known.organizations and known.email_confirmed:
            report.add(IMPORTED, "people matched to a member by e-mail address")
            return await unit.get(Membership, membership_id(known.id, organization.id))
        # Another organization's account is left alone. So is one whose owner merely typed the
        # address, which would otherwise get them a colleague's private history.
        email = None
    member = await enroll(
        unit,
        keys,
        await create_account(unit, keys, new_id(), email, None),
        organization.id,
        display_name=person.name,
        role=Role.MEMBER,
        team_id=organization.first_team,
        project_id=organization.first_project,
        handle=person.username,
    )
    report.add(IMPORTED, "bots" if person.is_bot else "people")
    if person.has_left and not person.is_bot:
        report.add(CHANGED, "people who had left, and are deactivated", person.name)
    elif person.is_guest or person.is_external:
        report.add(CHANGED, "guests and outsiders, who are deactivated", person.name)
    elif not (email or person.is_bot):
        report.add(CHANGED, "people without a usable e-mail address", person.name)
    return await set_active(unit, member, may_sign_in(person))


def _address_of(person: Person) -> str | None:
    try:
        return None if person.is_bot or person.is_external else checked_email(person.email)
    except ValueError:
        return None
