"""Logins, people, owners and teams, on aggregates alone."""

import time

import pytest

from commands.access import resources
from commands.access.rules import Action
from commands.audit.erasure import request_for_person
from commands.identity import logins, members, people, signin, teams
from commands.identity.account import Account
from commands.identity.membership import Role
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, refused_with


def refresh(world, login, generation, received_at=None):
    async def command(unit):
        token = world.tokens.refresh_token(login.id, generation)
        found = await signin.refreshable(unit, world.tokens, token)
        return await signin.refresh(unit, world.tokens, *found, received_at or time.time())

    return world.when(command)


def sign_in(world, email="owner@example.com", password="a password"):
    return world.when(lambda unit: signin.sign_in(unit, world.keys, world.tokens, email, password))


def who_is(world, login):
    return world.by(login, lambda unit, caller: caller.id)


def add(world, login, email, role=Role.MEMBER, password=None):
    details = {"email": email, "display_name": "Someone", "password": password, "role": role}
    return world.by(login, lambda unit, by: people.create_user(unit, world.keys, by, **details))


def new_team(world, name):
    organization = world.owner.organization
    return world.when(lambda unit: teams.create_team(unit, world.keys, organization, name))


def switch(world, login, organization, team_id=None, project_id=None):
    wanted = (organization, team_id, project_id)
    return world.by(login, lambda unit, caller: logins.switch_context(unit, caller, *wanted))


def test_a_token_that_was_just_spent_gives_the_same_successor(world):
    assert (refresh(world, world.owner, 0).generation, world.events) == (1, ["token.rotated"])
    assert (refresh(world, world.owner, 0).generation, world.events) == (1, [])


def test_a_refresh_that_later_ones_have_overtaken_is_no_reuse(world):
    received_at = time.time() - 1
    for generation in range(3):
        refresh(world, world.owner, generation)
    assert (refresh(world, world.owner, 0, received_at).generation, world.events) == (3, [])


@pytest.mark.parametrize(("rotations", "grace_seconds"), [(2, 60), (1, 0)])
def test_a_token_that_is_used_again_later_revokes_its_login(world, rotations, grace_seconds):
    world.tokens.refresh_grace = grace_seconds
    for generation in range(rotations):
        refresh(world, world.owner, generation)
    with refused_with("REFRESH_INVALID"):
        refresh(world, world.owner, 0)
    assert world.events == ["session.revoked"]
    with refused_with("TOKEN_REVOKED"):
        who_is(world, world.owner)


def test_a_token_whose_rotation_the_log_has_lost_still_works(world):
    assert refresh(world, world.owner, 1).generation == 2


def test_signing_out_twice_is_recorded_once(world):
    for expected in (["session.revoked"], []):
        world.when(lambda unit: signin.sign_out(unit, world.owner.id))
        assert world.events == expected


@pytest.mark.shipped_hash
def test_a_new_password_keeps_only_the_login_that_set_it(world):
    elsewhere = sign_in(world)
    world.by(world.owner, lambda unit, me: logins.change_password(unit, me, "a password", "new"))
    assert who_is(world, world.owner) == who_is(world, sign_in(world, password="new"))
    with refused_with("TOKEN_REVOKED"):
        who_is(world, elsewhere)


def test_an_address_has_one_account_however_it_is_written(world):
    add(world, world.owner, "zo\u00eb@example.com")
    for email in (" ZO\u00cb@example.com", "zoe\u0308@example.com"):
        with refused_with("USER_ALREADY_EXISTS"):
            add(world, world.owner, email)


def test_only_an_owner_adds_an_owner(world):
    admin = world.person(Role.ADMIN)
    assert add(world, admin, "admin@example.com", Role.ADMIN).role == Role.ADMIN
    with refused_with("FORBIDDEN"):
        add(world, admin, "second@example.com", Role.OWNER)
    assert add(world, world.owner, "second@example.com", Role.OWNER).role == Role.OWNER


def test_only_a_super_admin_adds_an_account_from_elsewhere_and_sets_no_password_for_it(world):
    guest = world.outsider()
    email = world.when(lambda unit: unit.get(Account, guest.user_id)).email
    with refused_with("USER_ALREADY_EXISTS", "leave the password out"):
        add(world, world.owner, email, password="a password")
    with refused_with("USER_ALREADY_EXISTS", "Someone already has"):
        add(world, world.person(Role.OWNER), email)
    assert add(world, world.owner, email).user_id == guest.user_id
    with refused_with("USER_ALREADY_EXISTS", "Someone already has"):
        add(world, world.owner, email)


@pytest.mark.parametrize(
    ("role", "changes"),
    [
        (Role.VIEWER, set()),
        (Role.AUDITOR, set()),
        (Role.MEMBER, set()),
        (Role.ADMIN, set(Role) - {Role.OWNER}),
        (Role.OWNER, set(Role)),
    ],
)
def test_whom_each_role_may_change(world, role, changes):
    person = world.person(role)
    for other in Role:
        user_id = world.person(other).user_id
        answer = world.answer(person, Action.MANAGE_USER, resources.user, userId=user_id)
        assert answer == (ALLOWED if other in changes else FORBIDDEN)
    user_id = world.outsider().user_id
    assert world.answer(person, Action.MANAGE_USER, resources.user, userId=user_id) == NOT_FOUND


def test_the_last_active_owner_stays(world):
    dormant = world.person(Role.OWNER)
    world.set_active(dormant, False)
    with refused_with("LAST_OWNER"):
        world.set_role(world.owner, Role.ADMIN)
    with refused_with("LAST_OWNER"):
        world.set_active(world.owner, False)
    world.set_active(dormant, True)
    assert world.set_role(world.owner, Role.ADMIN).role == Role.ADMIN
    with refused_with("LAST_OWNER"):
        world.set_active(dormant, False)


def test_an_erased_person_is_neither_renamed_nor_reactivated(world):
    person = world.person(Role.MEMBER)
    world.when(lambda unit: request_for_person(unit, world.keys, world.membership(person)))
    with refused_with("USER_ERASED"):
        world.when(lambda unit: members.rename(unit, world.membership(person), "Back"))
    with refused_with("USER_ERASED"):
        world.set_active(person, True)


def test_a_teams_name_is_taken_until_it_is_renamed_to_another(world):
    team, other = new_team(world, "Night shift"), new_team(world, "Day shift")

    def rename(team, name):
        return world.when(lambda unit: teams.rename_team(unit, world.keys, team, name))

    team = rename(team, "NIGHT-SHIFT")
    with refused_with("TEAM_NAME_CONFLICT"):
        rename(other, "night shift")
    rename(team, "Late shift")
    assert rename(other, "night shift").name == "night shift"


def test_a_context_is_a_team_and_its_project_in_ones_own_organization(world):
    owner, outsider, team = world.owner, world.outsider(), new_team(world, "Night shift")
    for context in (
        (outsider.organization,),
        (owner.organization, outsider.team_id),
        (owner.organization, None, outsider.project_id),
    ):
        with refused_with(NOT_FOUND):
            switch(world, owner, *context)
    with refused_with("VALIDATION_ERROR", "is not in that team"):
        switch(world, owner, owner.organization, team.id, owner.project_id)
    switched = switch(world, owner, owner.organization, team.id)
    assert (switched.team_id, switched.project_id) == (team.id, None)


def test_expired_tokens_do_not_gather_in_memory(world, monkeypatch):
    tokens, began = world.tokens, time.time()
    for hour in range(10):
        monkeypatch.setattr(time, "time", lambda hour=hour: began + hour * 3600)
        claims = tokens.claims_for(world.owner)
        assert tokens.verify(tokens.sign(claims)) == claims
    assert tokens.verify.cache_info().currsize == 1
