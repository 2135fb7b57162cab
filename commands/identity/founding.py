"""The first owner, and what a new organization starts with."""

from commands.access.caller import act_as
from commands.chat.channel import Visibility
from commands.chat.channels import open_channel
from commands.identity.account import Account
from commands.identity.instance import INSTANCE_ID, Instance, InstanceBootstrapped
from commands.identity.login import Login
from commands.identity.membership import Membership, Role
from commands.identity.organization import Organization, OrganizationCreated
from commands.identity.people import enroll, open_account
from commands.identity.places import Project, ProjectCreated, Team, TeamCreated
from commands.identity.signin import start_login
from commands.identity.tokens import Tokens, same_secret
from infra.errors import Conflict, Unauthenticated
from infra.ids import new_id
from infra.keys import KeyRing
from infra.log.row import INSTANCE
from infra.log.unit import Aggregates, Unit


async def has_owner(aggregates: Aggregates) -> bool:
    instance = await aggregates.find(Instance, INSTANCE_ID)
    return bool(instance and instance.first_organization)


async def bootstrap(
    unit: Unit,
    keys: KeyRing,
    tokens: Tokens,
    *,
    bootstrap_token: str,
    email: str,
    display_name: str,
    password: str,
) -> Login:
    if await has_owner(unit):
        raise Conflict("This server already has an owner.", code="BOOTSTRAP_DISABLED")
    if not same_secret(tokens.bootstrap, bootstrap_token):
        raise Unauthenticated(
            "The bootstrap token is wrong. The server prints it when it starts.",
            code="TOKEN_INVALID",
        )
    user_id = new_id()
    act_as(unit, user_id, login_id=None)
    account = await open_account(unit, keys, user_id, email, password, super_admin=True)
    owner = await found_organization(unit, keys, "Workspace", account, display_name)
    bootstrapped = InstanceBootstrapped(organization_id=owner.organization)
    unit.record(Instance(INSTANCE_ID, INSTANCE), bootstrapped)
    return start_login(unit, tokens, account, owner)


async def found_organization(
    unit: Unit, keys: KeyRing, name: str, owner: Account, display_name: str
) -> Membership:
    """With a team, a project, and the public channel `general`."""
    organization, general = new_id(), new_id()
    created = OrganizationCreated(name=name, general_channel_id=general)
    unit.record(Organization(organization, organization), created)
    team = unit.record(Team(new_id(), organization), TeamCreated(name="General"))
    project = unit.record(
        Project(new_id(), organization), ProjectCreated(name="General", team_id=team.id)
    )
    membership = await enroll(
        unit,
        owner,
        organization,
        display_name=display_name,
        role=Role.OWNER,
        team_id=team.id,
        project_id=project.id,
    )
    await open_channel(unit, keys, general, membership, project, "general", Visibility.PUBLIC)
    return membership
