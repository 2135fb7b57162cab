"""Who keeps, sees and manages a secret, on aggregates alone."""

from commands.access import resources
from commands.access.rules import Action
from commands.governance import secrets
from commands.governance.secret import Permission, ScopeType
from commands.identity.membership import Role
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, refused_with

MANAGES, SEES, HIDDEN = [ALLOWED, ALLOWED], [ALLOWED, FORBIDDEN], [NOT_FOUND, NOT_FOUND]


def create(world, login, scope=ScopeType.PERSONAL, scope_id=None, name="Deploy key"):
    wanted = (name, "a value", scope, scope_id)
    return world.by(login, lambda unit, me: secrets.create_secret(unit, world.keys, me, *wanted))


def grant(world, login, secret, to, permission=Permission.USE):
    wanted = (world.latest(secret), to.user_id, permission)
    world.by(login, lambda unit, caller: secrets.grant(unit, caller, *wanted))


def access(world, login, secret):
    actions = (Action.READ, Action.MANAGE_SECRET)
    return [world.answer(login, one, resources.secret, secretId=secret.id) for one in actions]


def test_a_shared_scope_takes_secrets_only_from_whoever_manages_it(world):
    member, admin = world.person(Role.MEMBER), world.person(Role.ADMIN)
    for scope, scope_id in (
        (ScopeType.ORGANIZATION, None),
        (ScopeType.TEAM, member.team_id),
        (ScopeType.PROJECT, member.project_id),
        (ScopeType.CHANNEL, world.new_channel(world.owner).id),
    ):
        with refused_with(FORBIDDEN):
            create(world, member, scope, scope_id)
        secret = create(world, admin, scope, scope_id)
        assert [access(world, one, secret) for one in (world.owner, member)] == [MANAGES, HIDDEN]


def test_a_scopes_id_is_needed_unless_it_can_only_be_ones_own(world):
    member, outsider = world.person(Role.MEMBER), world.outsider()
    for scope in (ScopeType.CHANNEL, ScopeType.PROJECT, ScopeType.TEAM):
        with refused_with("VALIDATION_ERROR", "scopeId: is needed"):
            create(world, member, scope)
    for scope, scope_id in (
        (ScopeType.PERSONAL, member.user_id),
        (ScopeType.ORGANIZATION, outsider.organization),
    ):
        with refused_with("VALIDATION_ERROR", "can only be your own"):
            create(world, world.owner, scope, scope_id)
    with refused_with(NOT_FOUND):
        create(world, world.owner, ScopeType.TEAM, outsider.team_id)


def test_a_personal_secret_is_hidden_from_everyone_without_a_grant(world):
    keeper, other = world.person(Role.MEMBER), world.person(Role.MEMBER)
    secret = create(world, keeper)
    assert [access(world, one, secret) for one in (world.owner, other)] == [HIDDEN] * 2
    for permission, expected in ((Permission.USE, SEES), (Permission.MANAGE, MANAGES)):
        grant(world, keeper, secret, other, permission)
        assert access(world, other, secret) == expected
    world.set_role(other, Role.VIEWER)
    assert access(world, other, secret) == SEES
    world.when(lambda unit: secrets.withdraw(unit, world.latest(secret), other.user_id))
    assert access(world, other, secret) == HIDDEN
    with refused_with(NOT_FOUND):
        grant(world, keeper, secret, world.outsider())


def test_its_creator_loses_a_shared_secret_with_their_role_or_their_place_in_the_channel(world):
    admin, member = world.person(Role.ADMIN), world.person(Role.MEMBER)
    channel = world.new_channel(member)
    made = [
        (admin, create(world, admin, ScopeType.ORGANIZATION)),
        (member, create(world, member, ScopeType.CHANNEL, channel.id)),
    ]
    assert [access(world, *pair) for pair in made] == [MANAGES] * 2
    world.set_role(admin, Role.MEMBER)
    world.leave(member, channel)
    assert [access(world, *pair) for pair in made] == [HIDDEN] * 2


def test_a_name_is_taken_in_its_scope_until_the_secret_is_revoked(world):
    secret, other = create(world, world.owner), world.person(Role.MEMBER)
    with refused_with("SECRET_EXISTS"):
        create(world, world.owner, name="deploy KEY")
    create(world, other)
    revoked = world.when(lambda unit: secrets.revoke(unit, world.keys, secret))
    create(world, world.owner)
    # Revoking again must not free the name that the new secret now has.
    world.when(lambda unit: secrets.revoke(unit, world.keys, revoked))
    assert world.events == []


def test_a_revoked_secret_has_no_value_and_is_neither_rotated_nor_granted(world):
    secret = create(world, world.owner)
    revoked = world.when(lambda unit: secrets.revoke(unit, world.keys, secret))
    assert secret.sealed_value and revoked.sealed_value is None
    with refused_with("SECRET_REVOKED"):
        world.when(lambda unit: secrets.rotate(unit, world.keys, revoked, "another"))
    with refused_with("SECRET_REVOKED"):
        grant(world, world.owner, revoked, world.person(Role.MEMBER))
