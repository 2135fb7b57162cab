"""Handles: how they are given, changed and freed."""

import pytest

from commands.agents.agents import create_agent
from commands.audit import erasure
from commands.identity import handles
from commands.identity.membership import Role, UserErased
from tests.harness.people import data, refused
from tests.harness.world import refused_with


def change(world, login, handle):
    world.when(
        lambda unit: handles.change_handle(unit, world.keys, world.membership(login), handle)
    )


def new_agent(world, name):
    return world.by(
        world.owner, lambda unit, me: create_agent(unit, world.keys, me, name, None, None)
    )


def test_people_of_one_name_are_numbered_with_few_reads(world):
    people = [world.membership(world.person(Role.MEMBER)) for _ in range(100)]
    assert len(world.unit.expected) < 40
    given = [world.when(lambda unit, one=one: handles.handle_of(unit, one)) for one in people]
    assert given == ["member", *(f"member{number}" for number in range(2, 101))]


def test_a_handle_and_an_agents_name_never_collide(world):
    new_agent(world, "Ada Bot")
    reads_of_agent = set(world.unit.expected)
    for name in ("OWNER", "Channel"):
        with refused_with("AGENT_NAME_CONFLICT"):
            new_agent(world, name)
    person = world.person(Role.MEMBER)
    for handle in ("ada-bot", "owner", "here"):
        with refused_with("HANDLE_TAKEN"):
            change(world, person, handle)
    # Each command has read what the other would write, so only one of two that race can commit.
    shared = {key.partition(":")[0] for key in reads_of_agent & set(world.unit.expected)}
    assert "roster" in shared
    with refused_with("HANDLE_TAKEN"):
        change(world, person, "ada-bot")
    assert any(key.startswith("claim:") for key in reads_of_agent & set(world.unit.expected))


@pytest.mark.parametrize("how", ["changed", "erased", "erased by release 0.1.0"])
def test_a_handle_is_freed(world, how):
    first = world.person(Role.MEMBER)
    person = world.membership(first)
    if how == "changed":
        change(world, first, "other")
    elif how == "erased":
        world.when(lambda unit: erasure.request_for_person(unit, world.keys, person))
    else:
        world.when(lambda unit: unit.record(person, UserErased(user_id=person.user_id)))
    change(world, world.owner, "member")
    holder = world.when(
        lambda unit: handles.person_with_handle(unit, world.keys, person.organization, "member")
    )
    assert holder == world.owner.user_id


def test_people_change_their_own_name_and_handle_and_are_found_by_it(owner, member):
    wanted = {"displayName": "Zed", "handle": f"@Zed_{member.id[-8:]}"}
    handle = f"zed-{member.id[-8:]}"
    me = data(member.patch("/api/auth/me", json=wanted))["user"]
    assert (me["displayName"], me["handle"]) == ("Zed", handle)
    for text in (handle, f"@{handle}"):
        assert [one["id"] for one in owner.everything("/api/users", q=text)] == [member.id]
    team = owner.everything(f"/api/teams/{member.me['context']['teamId']}/members")
    assert handle in [one["handle"] for one in team]
    for bad in ({"handle": "a.b"}, {"handle": "a b c d e"}, {"handle": "-"}, {"role": "admin"}):
        assert refused(member.patch("/api/auth/me", json=bad))[0] == 400
    assert refused(owner.patch(owner.path, json={"handle": handle})) == (409, "HANDLE_TAKEN")
    assert data(owner.patch(member.path, json={"handle": f"{handle}x"}))["handle"] == f"{handle}x"
