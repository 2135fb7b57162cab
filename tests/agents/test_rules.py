"""Agents in chat, their runs and their approvals, on aggregates alone."""

import json

import pytest

from commands.access import resources
from commands.access.rules import Action
from commands.agents import agents, approvals, replies
from commands.agents.approval import Approval
from commands.agents.resolutions import resolve_approval
from commands.agents.runs import restart_run
from commands.chat import channels, messages
from commands.chat.channel import Visibility
from commands.chat.message import Message
from commands.identity.membership import Role
from commands.sessions.model.run_events import AssistantReplied
from commands.sessions.runs.endings import Outcome, end_run
from commands.sessions.runs.runs import cancel
from infra.ids import new_id
from tests.harness.credentials import made_up
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, refused_with


def new_agent(world, name="Ada", prompt=None, profile_id=None):
    wanted = (name, prompt, profile_id)
    return world.by(
        world.owner, lambda unit, caller: agents.create_agent(unit, world.keys, caller, *wanted)
    )


def change(world, agent, **changes):
    return world.when(
        lambda unit: agents.change_agent(unit, world.keys, world.latest(agent), **changes)
    )


def bind(world, login, agent, channel, message_id=None):
    wanted = (world.latest(agent), channel.id, message_id)
    return world.by(login, lambda unit, me: agents.bind_agent(unit, world.keys, me, *wanted))


def start_run(world, login, agent, channel):
    return bind(world, world.owner, agent, channel, world.post(login, channel).message.id)


def cancelled(world, run):
    world.when(lambda unit: cancel(unit, world.latest(run)))
    return world.latest(run)


def completed(world, run):
    world.when(lambda unit: end_run(unit, world.latest(run), Outcome("completed", "An answer")))
    return world.latest(run)


def restart(world, run):
    return world.by(
        world.owner, lambda unit, caller: restart_run(unit, caller, world.latest(run), "")
    )


def ask_to_publish(world, run, seconds=60, **arguments):
    """Have the run's model call `publish_page`, and return the approval that it waits for."""

    async def command(unit):
        calls = json.dumps([["call-1", "publish_page", json.dumps(arguments)]])
        replied = AssistantReplied(
            run_id=run.running.id,
            content="",
            tool_calls=calls,
            original=None,
            message_index=run.message_count,
        )
        approvals.is_approved(unit, unit.record(run, replied), json.dumps(arguments), seconds)
        return await unit.get(Approval, unit.latest(run).in_chat.approval_ids[-1])

    return world.when(command)


def resolve(world, approval, resolution="approved", note=None):
    wanted = (world.latest(approval), resolution, note)
    return world.by(world.owner, lambda unit, caller: resolve_approval(unit, caller, *wanted))


@pytest.fixture
def room(world):
    return world.new_channel(world.owner)


@pytest.fixture
def agent(world):
    return new_agent(world)


@pytest.fixture
def run(world, agent, room):
    return start_run(world, world.owner, agent, room)


def test_a_name_is_taken_until_its_agent_is_renamed_or_deleted(world, agent):
    other = new_agent(world, "Grace Hopper")
    with refused_with("AGENT_NAME_CONFLICT"):
        change(world, agent, name="grace_hopper")
    assert change(world, agent, name="ADA").name == "ADA"
    world.when(lambda unit: agents.delete_agent(unit, other))
    change(world, agent, name="grace_hopper")
    assert new_agent(world, "Ada").id != agent.id


def test_an_agent_takes_no_credential_and_no_unknown_profile(world, agent):
    for prompt, profile_id, refusal in (
        (made_up(0)[0], None, ["SECRET_INTERCEPTED"]),
        (None, new_id(), ["VALIDATION_ERROR", "not a routing profile"]),
    ):
        with refused_with(*refusal):
            new_agent(world, "Grace", prompt, profile_id)
        with refused_with(*refusal):
            change(world, agent, system_prompt=prompt, routing_profile_id=profile_id)


def test_an_organization_has_a_limited_number_of_agents(world):
    made = [new_agent(world, f"agent {number}") for number in range(agents.MAX_AGENTS)]
    with refused_with("CONFLICT", "at most 200 agents"):
        new_agent(world)
    world.when(lambda unit: agents.delete_agent(unit, made[0]))
    new_agent(world)


def test_an_agent_is_bound_by_a_channels_manager_or_in_ones_own_direct_channel(world, agent, room):
    member = world.person(Role.MEMBER)
    with refused_with(FORBIDDEN):
        bind(world, member, agent, room)
    with refused_with(NOT_FOUND):
        bind(world, member, agent, world.new_channel(world.owner, visibility=Visibility.PRIVATE))
    own = [world.new_channel(member), world.direct_channel(world.owner, member)]
    for channel in own:
        bind(world, member, agent, channel)
    assert world.latest(agent).channels == {channel.id for channel in own}


def test_only_who_may_call_on_agents_starts_or_restarts_a_run(world, agent, room, run):
    cancelled(world, run)
    world.new_rule("agent invoke", "deny", "role:owner", channel=room)
    message = world.post(world.owner, room, "@ada hello").message
    assert world.events == ["message.posted"]
    with refused_with(FORBIDDEN):
        bind(world, world.owner, agent, room, message.id)
    with refused_with(FORBIDDEN):
        restart(world, run)
    world.post(world.person(Role.MEMBER), room, "@ada hello")
    assert "run.started" in world.events


def test_an_agent_answers_only_a_persons_message_that_stands_in_its_channel(
    world, agent, room, run
):
    reply_id = completed(world, run).in_chat.reply_id
    elsewhere = world.post(world.owner, world.new_channel(world.owner)).message
    deleted, standing = (world.post(world.owner, room).message for _ in range(2))
    world.when(lambda unit: messages.delete_message(unit, deleted))
    for message_id in (reply_id, elsewhere.id, deleted.id):
        with refused_with("VALIDATION_ERROR", "only a person's message"):
            bind(world, world.owner, agent, room, message_id)
    world.when(lambda unit: channels.set_archived(unit, room, True))
    with refused_with("CHANNEL_ARCHIVED"):
        bind(world, world.owner, agent, room, standing.id)


def test_only_a_run_that_did_not_finish_restarts_and_only_once(world, run):
    with refused_with("NOT_RESTARTABLE"):
        restart(world, run)
    again = restart(world, cancelled(world, run))
    assert again.in_chat.trigger_message_id == run.in_chat.trigger_message_id
    for ended in (run, completed(world, again)):
        with refused_with("NOT_RESTARTABLE"):
            restart(world, ended)


def test_an_agent_that_has_left_the_channel_neither_replies_nor_restarts(world, agent, room, run):
    stopped = cancelled(world, start_run(world, world.owner, agent, room))
    world.by(world.owner, lambda unit, me: agents.unbind_agent(unit, me, agent.id, room.id))
    assert completed(world, run).in_chat.reply_id is None
    with refused_with("NOT_RESTARTABLE", "no longer in this channel"):
        restart(world, stopped)


def test_a_run_is_controlled_by_whoever_asked_or_manages_the_channel(world, agent, room):
    asker, other = world.person(Role.MEMBER), world.person(Role.MEMBER)
    bind(world, world.owner, agent, room)
    message = world.post(asker, room, "@ada hello").message
    run = bind(world, world.owner, agent, room, message.id)  # This finds the run of the mention.
    answers = [
        world.answer(one, Action.CONTROL_RUN, resources.run, runId=run.id)
        for one in (asker, world.owner, other)
    ]
    assert answers == [ALLOWED, ALLOWED, FORBIDDEN]


def test_a_reply_that_holds_a_credential_is_not_posted(world, run):
    credential = made_up(0)[0]
    world.when(lambda unit: replies.post_reply(unit, run, f"Use {credential}", failed=False))
    reply = world.when(lambda unit: unit.get(Message, world.latest(run).in_chat.reply_id))
    assert "was not posted" in reply.content and credential not in reply.content


@pytest.mark.parametrize("resolution", ["approved", "rejected"])
def test_an_approval_is_resolved_once_and_its_run_is_told(world, run, resolution):
    approval = ask_to_publish(world, run)
    assert resolve(world, approval, resolution).resolved_by == world.owner.user_id
    assert world.latest(run).running.verdict == resolution
    with refused_with("ALREADY_RESOLVED", resolution):
        resolve(world, approval)


def test_an_approval_is_refused_once_its_time_is_up_even_before_it_is_marked(world, run):
    approval = ask_to_publish(world, run, seconds=-1)
    with refused_with("EXPIRED"):
        resolve(world, approval)
    world.when(lambda unit: approvals.expire(unit, approval))
    assert world.latest(run).running.verdict == "expired"
    with refused_with("EXPIRED"):
        resolve(world, approval)


def test_whoever_may_not_publish_may_reject_a_publication_but_not_approve_it(world, run):
    approval = ask_to_publish(world, run)
    world.new_rule("page publish", "deny", "role:owner")
    with refused_with(FORBIDDEN, "publish pages"):
        resolve(world, approval)
    assert resolve(world, approval, "rejected").status == "rejected"


def test_an_approval_holds_no_credential(world, run):
    with refused_with("SECRET_INTERCEPTED"):
        ask_to_publish(world, run, page_id=made_up(0)[0])
    approval = ask_to_publish(world, run)
    with refused_with("SECRET_INTERCEPTED"):
        resolve(world, approval, note=made_up(0)[0])
