import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.governance import KNOWLEDGE, new_bot, new_page, new_rule, new_space, resolve
from tests.harness.model import call
from tests.harness.people import data, refused


def test_an_approval_outlives_every_process_and_covers_one_call(deployment, model):
    server = deployment.serve()
    owner = server.bootstrap()
    channel, space = owner.new_channel(), new_space(owner)
    draft = call("draft_page", space_id=space, title="Notes", body="text")
    bot = new_bot(owner, model, channel, draft, draft, "done")
    data(new_rule(owner, "tool draft_page", "allow", "agent:*", requiresApproval=True), 201)
    run_id, approval = bot.ask(owner), bot.approval()
    assert (approval["arguments"]["title"], bot.runs()[0]["status"]) == (
        "Notes",
        "waiting_approval",
    )
    server.discard()
    bot.admin = owner = owner.on(deployment.serve())
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: resolve(owner, approval), range(2)))
    won, lost = sorted(answers, key=lambda answer: answer.status_code)
    assert (won.status_code, refused(lost)) == (200, (409, "ALREADY_RESOLVED"))
    data(resolve(owner, bot.approval(), " Rejected", note="once is enough"))
    assert bot.ended(run_id)["status"] == "completed"
    assert "was rejected" in bot.asked[-1].text
    assert [page["runId"] for page in owner.everything(f"{KNOWLEDGE}/spaces/{space}/pages")] == [
        run_id
    ]
    told = [frame.event for frame in owner.replay(channel) if frame.event.startswith("approval")]
    assert told == ["approval.needed", "approval.resolved"] * 2


def test_an_approval_expires(in_process, model):
    owner = in_process.serve(approval_ttl=1).bootstrap()
    page = new_page(owner, new_space(owner))
    bot = new_bot(
        owner,
        model,
        owner.new_channel(),
        call("publish_page", page_id=page["id"], revision=1),
        "no one came",
    )
    assert bot.answer(owner) == "no one came"
    (approval,) = owner.everything("/api/approvals")
    assert refused(resolve(owner, approval)) == (410, "EXPIRED")
    assert data(owner.get(f"{KNOWLEDGE}/pages/{page['id']}"))["status"] == "draft"


def test_a_draft_from_a_private_channel_stays_there_until_it_is_published(owner, member, model):
    private, space = owner.new_channel("private"), new_space(owner)
    pages = f"{KNOWLEDGE}/spaces/{space}/pages"

    def publish(asked):
        return call("publish_page", **json.loads(asked.turns[-1][-1]))

    bot = new_bot(
        owner,
        model,
        private,
        call("draft_page", space_id=space, title="T", body="b"),
        publish,
        "done",
    )
    run_id, approval = bot.ask(owner), bot.approval()
    assert (member.everything(pages), len(owner.everything(pages))) == ([], 1)
    assert refused(member.get(f"{KNOWLEDGE}/pages/{approval['arguments']['page_id']}")) == (
        404,
        "NOT_FOUND",
    )
    assert refused(resolve(member, approval)) == (404, "NOT_FOUND")
    data(resolve(owner, approval))
    bot.ended(run_id)
    assert [page["status"] for page in member.everything(pages)] == ["published"]


@pytest.mark.sqlite_only
def test_cancelling_a_run_withdraws_its_approval(owner, channel, model):
    bot = new_bot(owner, model, channel, call("publish_page", page_id=channel.id, revision=1))
    run_id, approval = bot.ask(owner), bot.approval()
    data(owner.post(f"/api/runs/{run_id}/cancel"))
    assert refused(resolve(owner, approval)) == (409, "ALREADY_RESOLVED")


@pytest.mark.sqlite_only
def test_a_rule_acts_as_soon_as_it_is_added_or_deleted(owner, channel):
    viewer = owner.new_user("viewer")

    def posts():
        question = {"resourceType": "message", "action": "create", "channelId": channel.id}
        allowed = data(viewer.post("/api/policy/check", json=question))["allowed"]
        answer = viewer.try_say(channel, "hi")
        if allowed:
            data(answer, 201)
        else:
            assert refused(answer) == (403, "FORBIDDEN")
        return allowed

    assert not posts()
    data(new_rule(owner, "message create", "allow", f"user:{viewer.id}"), 201)
    assert posts()
    denial = data(new_rule(owner, "Message CREATE", "deny", "role:viewer", channel=channel))
    assert not posts()
    data(owner.delete(f"/api/policy/rules/{denial['id']}"), 204)
    assert posts()


@pytest.mark.sqlite_only
def test_a_rule_that_could_have_no_effect_is_refused(owner, channel):
    answer = new_rule(owner, "channel create", "deny", "role:member", channel=channel)
    assert refused(answer) == (400, "RULE_HAS_NO_EFFECT")


@pytest.mark.sqlite_only
def test_an_owner_cannot_be_locked_out(owner):
    admin = owner.new_user("admin")
    data(new_rule(admin, "policy manage", "deny", f"user:{owner.id}", f"user:{admin.id}"), 201)
    data(owner.get("/api/policy/rules"), 200)
    assert refused(admin.get("/api/policy/rules")) == (403, "FORBIDDEN")


@pytest.mark.sqlite_only
def test_rules_govern_agents_and_who_calls_on_them(owner, member, channel, model):
    bot = new_bot(owner, model, channel, call("list_spaces"), "done")
    data(new_rule(owner, "tool list_spaces", "deny", f"agent:{bot.id}"), 201)
    data(new_rule(owner, "agent invoke", "deny", "role:member", channel=channel), 201)
    member.say(channel, f"@{bot.name} hello")
    assert (bot.answer(owner), len(bot.runs())) == ("done", 1)
    assert "policy rule forbids" in bot.asked[-1].text


@pytest.mark.sqlite_only
def test_an_approval_shows_what_will_run_and_an_erasure_meanwhile_stops_the_run(
    owner, channel, model
):
    read, deep = owner.say(channel, "soon erased"), json.loads("[" * 300 + "]" * 300)
    bot = new_bot(owner, model, channel, call("publish_page", page_id="x", revision=1, more=deep))
    run_id, approval = bot.ask(owner), bot.approval()
    assert approval["arguments"] == {"page_id": "x", "revision": 1}
    data(owner.post(f"/api/messages/{read['id']}/erase"))
    data(resolve(owner, approval))
    assert (bot.ended(run_id)["status"], len(bot.asked)) == ("failed", 1)
