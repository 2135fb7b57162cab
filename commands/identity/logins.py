"""What someone who is signed in can do to their own logins and password."""

from commands.access import resources
from commands.access.caller import Caller, active_membership
from commands.access.decision import not_found, readable
from commands.access.denials import Denied
from commands.identity.account import Account, PasswordChanged, TokensRevoked
from commands.identity.login import ContextSwitched, Login, LoginKept, LoginRevoked
from commands.identity.members import require_not_erased
from commands.identity.team import Project
from infra.crypto.passwords import hash_password, password_matches
from infra.errors import Invalid, Unauthenticated
from infra.log.unit import UnitOfWork


def revoke(unit: UnitOfWork, login: Login) -> None:
    if not login.revoked:
        unit.record(login, LoginRevoked(reason="revoked"))


def revoke_all(unit: UnitOfWork, caller: Caller) -> None:
    unit.record(caller.account, TokensRevoked())
    # An account's events belong to no organization. This second event lets the organization's
    # auditors see the revocation.
    unit.record(caller.login, LoginRevoked(reason="all_revoked"))


async def require_password(caller: Caller, current: str) -> None:
    if not await password_matches(caller.account.password_hash, current):
        wrong = Unauthenticated("The current password is wrong.", code="INVALID_CREDENTIALS")
        raise Denied(wrong, caller.organization, caller.id)


async def change_password(unit: UnitOfWork, caller: Caller, current: str, new: str) -> None:
    await require_password(caller, current)
    account = await set_password(unit, caller.account, new)
    unit.record(caller.login, LoginKept(token_version=account.token_version))


async def set_password(unit: UnitOfWork, account: Account, password: str) -> Account:
    """Set an account's password, which ends all of its logins."""
    require_not_erased(account)
    return unit.record(account, PasswordChanged(password_hash=await hash_password(password)))


async def switch_context(
    unit: UnitOfWork, caller: Caller, organization: str, team_id: str | None, project_id: str | None
) -> Login:
    if organization not in caller.account.organizations:
        raise not_found()
    there = caller._replace(membership=await active_membership(unit, caller.id, organization))
    if team_id:
        await readable(unit, there, resources.team, teamId=team_id)
    if project_id:
        project = (await readable(unit, there, resources.project, projectId=project_id)).it
        if team_id not in (None, project.team_id):
            raise Invalid.at("body", "projectId", "is not in that team")
        team_id = project.team_id
    else:
        team_id = team_id or next(iter(there.membership.teams), None)
        own = [await unit.get(Project, id) for id in there.membership.projects]
        project_id = next((p.id for p in own if team_id in (None, p.team_id)), None)
    switched = ContextSwitched(organization_id=organization, team_id=team_id, project_id=project_id)
    return unit.record(caller.login, switched)
