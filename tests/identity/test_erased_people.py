"""No command gives an erased person anything, though what they had can still be taken away."""

import pytest

from commands.audit.erasure import request_for_person
from commands.chat import channels
from commands.chat.channel import Visibility
from commands.governance import secrets
from commands.governance.secret import Permission, ScopeType
from commands.identity import administration, federation, logins, members, teams
from commands.identity.account import Account
from commands.identity.membership import Role, membership_id
from commands.identity.profile import Placement
from tests.harness.world import refused_with


class Scene:
    """A member, and the things that an owner could give them."""

    def __init__(self, world):
        self.world, self.keys, self.user_id = world, world.keys, world.person(Role.MEMBER).user_id
        self.organization = world.by(world.owner, lambda unit, owner: owner.organization)
        world.by(world.owner, self._create)

    async def _create(self, unit, owner):
        self.team = await teams.create_team(unit, self.keys, self.organization, "Team")
        self.project = teams.create_project(unit, self.team, "Project")
        self.channel = await channels.create_channel(
            unit, self.keys, owner, "room", Visibility.PRIVATE, None
        )
        self.secret = await secrets.create_secret(
            unit, self.keys, owner, "name", "value", ScopeType.ORGANIZATION, None
        )

    @property
    def person(self):
        return self.world.aggregates[f"user:{membership_id(self.user_id, self.organization)}"]

    @property
    def account(self):
        return self.world.aggregates[f"{Account.KIND}:{self.user_id}"]

    def run(self, command):
        self.world.by(self.world.owner, lambda unit, owner: command(unit, owner, self))
        return self.world.events

    def erase(self):
        self.world.when(lambda unit: request_for_person(unit, self.keys, self.person))


COMMANDS = {
    "rename": lambda unit, _, s: members.rename(unit, s.person, "Back"),
    "change the role": lambda unit, _, s: members.change_role(unit, s.person, Role.OWNER),
    "reactivate": lambda unit, _, s: members.set_active(unit, s.person, True),
    "add to a team": lambda unit, _, s: teams.add_member(unit, s.team, s.person),
    "add to a project": lambda unit, _, s: teams.add_member(unit, s.project, s.person),
    "add to a channel": lambda unit, _, s: channels.add_member(unit, s.channel, s.person),
    "grant a secret": lambda unit, owner, s: secrets.grant(
        unit, owner, s.secret, s.user_id, next(iter(Permission))
    ),
    "set a password": lambda unit, _, s: logins.set_password(unit, s.account, "a new password"),
    "make a super admin": lambda unit, _, s: administration.grant_super_admin(unit, s.account),
    "give an organization": lambda unit, _, s: administration.create_organization(
        unit, s.keys, "Other", owner_id=s.user_id, owner_email="", owner_name="Back", password=None
    ),
}


@pytest.fixture
def scene(world):
    return Scene(world)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_refused_for_an_erased_person(scene, name):
    scene.erase()
    with refused_with("USER_ERASED"):
        scene.run(COMMANDS[name])


@pytest.mark.parametrize("name", COMMANDS)
def test_the_same_command_works_for_a_deactivated_person(scene, name):
    scene.run(lambda unit, _, s: members.set_active(unit, s.person, False))
    assert scene.run(COMMANDS[name])


def test_an_erased_person_can_still_be_removed(scene):
    scene.run(COMMANDS["add to a team"])
    scene.run(COMMANDS["add to a channel"])
    scene.erase()
    left_team = scene.run(lambda unit, _, s: teams.remove_member(unit, s.team, s.person))
    left_channel = scene.run(lambda unit, _, s: channels.remove_member(unit, s.channel, s.person))
    assert left_team + left_channel == ["team.member_removed", "channel.member_removed"]


def test_a_providers_claims_pass_over_an_erased_membership(scene):
    """A refusal here would stop the person from signing in to their other organizations."""

    def mirror(role, team):
        placement = Placement(None, role, [team])
        return scene.run(lambda unit, _, s: federation.mirror(unit, s.keys, s.person, placement))

    assert {"user.role_changed", "team.member_added"} <= set(mirror(Role.ADMIN, "First"))
    scene.erase()
    assert mirror(Role.VIEWER, "Second") == []
