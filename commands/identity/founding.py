"""Creating the first owner of a server, and creating organizations."""

from commands.access.caller import act_as
from commands.access.denials import Denied
from commands.chat.channel import Visibility
from commands.chat.channels import open_channel
from commands.identity.account import Account
from commands.identity.instance import INSTANCE_ID, Instance, InstanceBootstrapped
from commands.identity.login import Login
from commands.identity.membership import Membership, Role
from commands.identity.organization import Organization, OrganizationCreated
from commands.identity.people import create_account, enroll
from commands.identity.signin import start_login
from commands.identity.teams import create_project, create_team
from commands.identity.tokens import Tokens
from commands.unique_keys import take_unique_key
from infra.crypto.signing import same_secret
from infra.errors import Conflict, Unauthenticated
from infra.ids import derived_id, new_id
from infra.log.row import INSTANCE
from infra.log.unit import Aggregates, UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import slug

FIRST_NAME = "Workspace"


async def has_owner(aggregates: Aggregates) -> bool:
    instance = await aggregates.find(Instance, INSTANCE_ID)
    return bool(instance and instance.first_organization)


async def check_bootstrap(unit: UnitOfWork, tokens: Tokens, bootstrap_token: str) -> None:
    if await has_owner(unit):
        raise Conflict("This server already has an owner.", code="BOOTSTRAP_DISABLED")
    if not same_secret(tokens.bootstrap, bootstrap_token.strip()):
        wrong = "The bootstrap token is wrong. The server prints it when it starts."
        raise Denied(Unauthenticated(wrong, code="TOKEN_INVALID"), INSTANCE, None)


async def bootstrap(
    unit: UnitOfWork,
    keys: KeyRing,
    tokens: Tokens,
    *,
    bootstrap_token: str,
    email: str,
    display_name: str,
    password: str,
) -> Login:
    await check_bootstrap(unit, tokens, bootstrap_token)
    account = await open_first_account(unit, keys, email, password)
    owner = await create_instance(unit, keys, FIRST_NAME, account, display_name)
    return start_login(unit, tokens, account, owner)


async def open_first_account(
    unit: UnitOfWork, keys: KeyRing, email: str | None, password: str | None
) -> Account:
    user_id = new_id()
    act_as(unit, user_id, login_id=None)
    return await create_account(unit, keys, user_id, email, password, super_admin=True)


async def create_instance(
    unit: UnitOfWork, keys: KeyRing, name: str, account: Account, display_name: str
) -> Membership:
    owner = await create_organization(unit, keys, name, account, display_name)
    bootstrapped = InstanceBootstrapped(organization_id=owner.organization)
    unit.record(Instance(INSTANCE_ID, INSTANCE), bootstrapped)
    return owner


def organization_key(keys: KeyRing, name: str) -> str:
    return derived_id(keys.ids, "organization", slug(name))


async def create_organization(
    unit: UnitOfWork, keys: KeyRing, name: str, owner: Account, display_name: str
) -> Membership:
    """Create an organization with a team, a project and the public channel `general`.

    Return its owner's membership.
    """
    organization, general = new_id(), new_id()
    if not await take_unique_key(unit, organization_key(keys, name), INSTANCE, organization):
        raise Conflict(f"An organization already goes by {slug(name)!r}.")
    team = await create_team(unit, keys, organization, "General")
    project = create_project(unit, team, "General")
    created = OrganizationCreated(
        name=name,
        slug=slug(name),
        general_channel_id=general,
        team_id=team.id,
        project_id=project.id,
    )
    unit.record(Organization(organization, organization), created)
    membership = await enroll(
        unit,
        keys,
        owner,
        organization,
        display_name=display_name,
        role=Role.OWNER,
        team_id=team.id,
        project_id=project.id,
    )
    await open_channel(unit, keys, general, membership, project, "general", Visibility.PUBLIC)
    return membership
