"""Which policy rules may be added, and what they decide, on aggregates alone."""

from itertools import combinations, islice, product

import pytest

from commands.access import resources
from commands.access.governed import GOVERNED
from commands.access.rules import Action
from commands.agents.agents import create_agent
from commands.chat.channel import Visibility
from commands.governance.policies import MAX_RULES, delete_rule
from commands.governance.policy_check import check_policy
from commands.identity.membership import Role
from infra.ids import new_id
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, refused_with

ASKS = {"requires_approval": True}


def check(world, login, act, **ids):
    return world.by(login, lambda unit, caller: check_policy(unit, caller, *act.split(), **ids))


def delete(world, rule_id):
    world.by(world.owner, lambda unit, caller: delete_rule(unit, caller, rule_id))


@pytest.mark.parametrize(
    ("act", "effect", "binding", "more", "why"),
    [
        ("message read", "deny", "role:member", {}, "No rule governs that"),
        ("message create", "allow", "role:member", {}, "may do it already"),
        ("message create", "deny", "agent:*", {}, "an agent acts only through"),
        ("message create", "allow", "role:viewer", ASKS, "only an agent's calls can wait"),
        ("message update", "allow", "role:viewer", {}, "denied, but not granted"),
        ("policy manage", "deny", "role:owner", {}, "cannot be locked out"),
        ("tool read_page", "allow", "agent:*", {}, "may use this tool already"),
        ("tool read_page", "deny", "role:member", {}, "only agents have tools"),
        ("tool read_page", "deny", "agent:*", ASKS, "never asked about"),
        ("tool publish_page", "allow", "agent:*", ASKS, "always needs approval"),
        ("tool exec_command", "deny", "agent:*", {}, "No rule governs that"),
    ],
)
def test_a_rule_that_could_have_no_effect_is_refused(world, act, effect, binding, more, why):
    with refused_with("RULE_HAS_NO_EFFECT", why):
        world.new_rule(act, effect, binding, **more)


def test_a_channel_has_no_rule_for_what_is_not_done_in_one(world):
    channel = world.new_channel(world.owner)
    with refused_with("RULE_HAS_NO_EFFECT", "not done in a channel"):
        world.new_rule("channel create", "deny", "role:member", channel=channel)


def test_a_rule_names_only_what_its_author_can_see(world):
    outsider = world.outsider()
    hidden = world.new_channel(world.person(Role.MEMBER), visibility=Visibility.PRIVATE)
    for binding, more, refusal in (
        ("role:*", {"channel": hidden}, [NOT_FOUND]),
        (f"user:{outsider.user_id}", {}, [NOT_FOUND]),
        ("role:*", {"scope_id": outsider.organization}, ["VALIDATION_ERROR", "your own"]),
        ("role:*", {"scope": "team"}, ["VALIDATION_ERROR", "scopeId: needs the id of a team"]),
        ("user:ada", {}, ["VALIDATION_ERROR", "bindings: needs the id of a user"]),
        ("role:guest", {}, ["VALIDATION_ERROR", "no role guest"]),
    ):
        with refused_with(*refusal):
            world.new_rule("message create", "deny", binding, **more)


def test_a_rule_is_added_once_and_deleted_once(world):
    rule_id = world.new_rule("message create", "deny", "role:member", "role:admin")
    with refused_with("RULE_EXISTS"):
        world.new_rule("message create", "deny", "role:admin", "role:member", "role:admin")
    delete(world, rule_id)
    with refused_with(NOT_FOUND):
        delete(world, rule_id)


def test_an_organization_has_a_limited_number_of_rules(world):
    acts = [" ".join(governed.act) for governed in GOVERNED.values()]
    roles = [f"role:{role}" for role in (*Role, "*")]
    groups = [group for size in (2, 3) for group in combinations(roles, size)]
    for act, group in islice(product(acts, groups), MAX_RULES):
        last_id = world.new_rule(act, "deny", *group)
    with refused_with("CONFLICT", "at most 500 rules"):
        world.new_rule("tool read_page", "deny", "agent:*")
    delete(world, last_id)
    world.new_rule("tool read_page", "deny", "agent:*")


def test_a_denial_wins_within_its_scope_and_no_rule_shows_a_private_channel(world):
    viewer = world.person(Role.VIEWER)
    here, elsewhere = world.new_channel(world.owner), world.new_channel(world.owner)

    def posting(channel):
        thread_id = channel.default_thread_id
        return world.answer(viewer, Action.POST_MESSAGE, resources.thread, threadId=thread_id)

    def posts(channel):
        allowed = check(world, viewer, "message create", channel_id=channel.id).allowed
        assert posting(channel) == (ALLOWED if allowed else FORBIDDEN)
        return allowed

    assert not posts(here)
    world.new_rule("message create", "allow", f"user:{viewer.user_id}")
    assert (posts(here), posts(elsewhere)) == (True, True)
    assert posting(world.new_channel(world.owner, visibility=Visibility.PRIVATE)) == NOT_FOUND
    denial_id = world.new_rule("message create", "deny", "role:viewer", channel=here)
    assert (posts(here), posts(elsewhere)) == (False, True)
    delete(world, denial_id)
    assert posts(here)


@pytest.mark.parametrize("everyone", ["role:*", "user:*"])
def test_a_rule_for_everyone_does_not_lock_an_owner_out(world, everyone):
    people = (world.owner, world.person(Role.ADMIN))
    world.new_rule("policy manage", "deny", everyone)
    assert [world.answer(one, Action.MANAGE_POLICY) for one in people] == [ALLOWED, FORBIDDEN]


def test_what_goes_with_managing_a_channel_follows_its_rules(world):
    creator, other = world.person(Role.MEMBER), world.person(Role.MEMBER)
    channel = world.new_channel(creator, members=[other, world.owner])
    world.new_rule("channel manage", "deny", f"user:{creator.user_id}")
    world.new_rule("channel manage", "allow", f"user:{other.user_id}")
    ids = {"channelId": channel.id, "userId": world.owner.user_id}
    for action in (Action.REMOVE_FROM_CHANNEL, Action.ADD_TO_CHANNEL, Action.BIND_AGENT):
        answers = [
            world.answer(one, action, resources.channel_member, **ids) for one in (creator, other)
        ]
        assert answers == [FORBIDDEN, ALLOWED]
    direct = world.direct_channel(other, creator)
    answer = world.answer(other, Action.MANAGE_CHANNEL, resources.channel, channelId=direct.id)
    assert answer == FORBIDDEN


def test_only_who_manages_the_policy_checks_it_for_someone_else(world):
    member = world.person(Role.MEMBER)
    with refused_with(FORBIDDEN):
        check(world, member, "channel create", user_id=world.owner.user_id)
    with refused_with(NOT_FOUND):
        check(world, world.owner, "channel create", user_id=world.outsider().user_id)
    assert check(world, world.owner, "channel create", user_id=member.user_id).allowed
    world.set_active(member, False)
    assert not check(world, world.owner, "channel create", user_id=member.user_id).allowed


def test_a_check_needs_the_channel_and_the_agent_that_it_is_about(world):
    channel_id = world.new_channel(world.owner).id
    with refused_with("VALIDATION_ERROR", "channelId: is needed"):
        check(world, world.owner, "message create")
    with refused_with("VALIDATION_ERROR", "agentId: is needed"):
        check(world, world.owner, "tool read_page", channel_id=channel_id)
    with refused_with(NOT_FOUND):
        check(world, world.owner, "tool read_page", channel_id=channel_id, agent_id=new_id())


def test_for_a_tool_a_denial_comes_before_a_request_for_approval(world):
    agent = world.by(
        world.owner, lambda unit, me: create_agent(unit, world.keys, me, "Ada", None, None)
    )
    ids = {"channel_id": world.new_channel(world.owner).id, "agent_id": agent.id}
    assert check(world, world.owner, "tool publish_page", **ids) == (True, True, None)
    assert check(world, world.owner, "tool draft_page", **ids) == (True, False, None)
    asking_id = world.new_rule("tool draft_page", "allow", "agent:*", **ASKS)
    assert check(world, world.owner, "tool draft_page", **ids) == (True, True, asking_id)
    denial_id = world.new_rule("tool draft_page", "deny", f"agent:{agent.id}")
    assert check(world, world.owner, "tool draft_page", **ids) == (False, False, denial_id)
