"""Who manages a private channel, and who may recover one, on aggregates alone."""

from commands.access import resources
from commands.access.decision import may_manage
from commands.access.rules import Action
from commands.chat import channels
from commands.chat.channel import Visibility
from commands.governance.policy_check import check_policy
from commands.identity.membership import Role
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, refused_with

MANAGE = Action.MANAGE_CHANNEL


def managers(world, channel, *people):
    """Those who are told that they manage it, which must be those who are let through."""

    async def told(unit, caller):
        shown = await may_manage(unit, caller, channel)
        checked = await check_policy(unit, caller, "channel", "manage", channel_id=channel.id)
        assert shown == checked.allowed
        return shown

    found = [person for person in people if world.by(person, told)]
    for person in people:
        answer = world.answer(person, MANAGE, resources.channel, channelId=channel.id)
        assert answer == (ALLOWED if person in found else FORBIDDEN)
    return found


def test_the_longest_standing_member_manages_while_no_one_else_can(world):
    creator, second, first = (world.person(Role.MEMBER) for _ in range(3))
    viewer, admin = world.person(Role.VIEWER), world.person(Role.ADMIN)
    channel = world.new_channel(creator, None, Visibility.PRIVATE, [viewer, first, second])
    assert managers(world, channel, creator, viewer, first, second) == [creator]

    world.set_active(creator, False)
    assert managers(world, channel, viewer, first, second) == [first]
    world.join(admin, channel)
    assert managers(world, channel, viewer, first, second, admin) == [admin]

    world.leave(admin, channel)
    world.leave(first, channel)
    assert managers(world, channel, viewer, second) == [second]
    world.set_active(second, False)
    assert managers(world, channel, viewer) == [viewer]

    world.set_active(creator, True)
    assert managers(world, channel, creator, viewer) == [creator]


def test_only_an_owner_recovers_a_channel_and_only_if_it_has_no_active_member(world):
    leaver, gone, heir = (world.person(Role.MEMBER) for _ in range(3))
    left, deserted, in_use = (
        world.new_channel(one, visibility=Visibility.PRIVATE) for one in (leaver, gone, heir)
    )
    direct = world.direct_channel(gone, gone)
    world.leave(leaver, left)
    world.set_active(gone, False)

    def adding(login, channel):
        locate = resources.channel_even_if_orphaned
        return world.answer(login, Action.ADD_TO_CHANNEL, locate, channelId=channel.id)

    assert [adding(world.owner, channel) for channel in (left, deserted)] == [ALLOWED] * 2
    assert [adding(world.owner, channel) for channel in (in_use, direct)] == [NOT_FOUND] * 2
    for login in (world.person(Role.ADMIN), world.outsider(), leaver):
        assert adding(login, left) == NOT_FOUND

    with refused_with("USER_DEACTIVATED"):
        world.when(lambda unit: channels.recover(unit, left, world.membership(gone)))
    world.when(lambda unit: channels.recover(unit, left, world.membership(heir)))
    assert world.events == ["channel.recovered", "channel.member_added"]
    assert (managers(world, left, heir), adding(world.owner, left)) == ([heir], NOT_FOUND)
