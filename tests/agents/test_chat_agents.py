import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis

from commands.chat.mentions import mentioned
from infra.models.calls import Endpoint, ModelFailure
from infra.models.client import ask
from tests.harness.feeds import Socket
from tests.harness.governance import (
    KNOWLEDGE,
    Bot,
    new_bot,
    new_inference,
    new_page,
    new_space,
    resolve,
)
from tests.harness.model import Fail, Say, call
from tests.harness.people import data, refused
from tests.harness.waiting import wait_for

DOWN = Fail(503, "server_error", "at internal.example", {"retry-after": "0.01"})


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("@Ada, hi", ["ada"]),
        ("(@ada) and @ADA.", ["ada"]),
        ("@ada lovelace or @Ada", ["ada-lovelace", "ada"]),
        ("`@ada` ``a ` @ada``", []),
        ("```\n@ada\n``` after", []),
        ("```\nnever closed @ada", []),
        ("````\n```\n@ada\n```\n````\n> ~~~\n> @ada\n\n# a\r\n    @ada", []),
        ("josé@ada @adaé https://example.com/#@ada example.com/@ada", []),
        *((text, ["ada"]) for text in ("so...@ada", "_@ada_", "a `\n\n@ada\n\n` b", "你好@ada好")),
        ("text\n\n    @ada\n", []),
        ("me@ada.org @ada.org https://example.com/@ada @adam", []),
    ],
)
def test_what_is_a_mention(text, found):
    assert mentioned(text, frozenset(["ada", "ada-lovelace"])) == found


def test_names_that_differ_only_in_a_dot_are_told_apart():
    names = ["gpt-4.1", "gpt-4-1"]
    assert mentioned("@GPT 4.1, then @gpt-4-1", frozenset(names)) == names


def test_a_reply_streams_to_whoever_is_there_or_joins_midway(owner, member, channel, model):
    gate = threading.Event()
    bot = new_bot(owner, model, channel, Say("first half|other half", gate=gate))
    member.say(channel, "what came before")
    with member.follow(channel).ready() as early:
        run_id = bot.ask(member, "what now?")
        # A model's words do not pass through the log, so they may overtake what does.
        begun = early.take(5)
        words = [f for f in begun if f.event.startswith("stream.")]
        assert [f.event for f in words] == ["stream.start", "stream.delta"]
        assert [f.event for f in begun if f not in words] == ["message.new", *["run.updated"] * 2]
        with Socket(member).subscribe({"kind": "agent", "agentId": bot.id}).ready() as late:
            assert [f.data for f in late.take(2)] == [f.data for f in words]
            gate.set()
            assert late.until("run.updated")[-1].data["status"] == "completed"
        *_, done, reply = frames = begun + early.until("message.new")
    assert (
        "".join(f.data["text"] for f in frames if f.event == "stream.delta")
        == reply.data["content"]
        == "first half|other half"
    )
    assert (done.event, done.data["runId"]) == ("stream.done", run_id)
    assert (reply.data["role"], reply.data["author"]["displayName"]) == ("assistant", bot.name)
    (asked,) = bot.asked
    assert ("what came before" in asked.text, "Be brief." in asked.system) == (True, True)
    assert "exec_command" not in asked.tools
    assert not [f for f in member.replay(channel) if f.event.startswith(("stream.", "session"))]
    assert len(bot.ended(run_id)["readMessageIds"]) == 2
    assert (
        "what came before" not in owner.get(f"/api/audit-log/revisions/agent_session/{run_id}").text
    )
    assert refused(owner.get(f"/sessions/{run_id}")) == (404, "NOT_FOUND")


@pytest.mark.sqlite_only
def test_an_unbound_agent_is_offered_and_then_answers_that_message(owner, member, channel, model):
    bot = new_bot(owner, model, owner.new_channel(), "here now")
    other = new_bot(owner, model, channel, f"ask @{bot.name}")
    bot.channel = own = member.new_channel()
    posted = data(member.try_say(own, f"hi @{bot.name.upper()}"))
    assert (posted["pendingAgentInvites"], bot.runs()) == ([{"id": bot.id, "name": bot.name}], [])
    binding = {"channelId": own.id, "triggerMessageId": posted["message"]["id"]}
    (run_id,) = {data(member.post(f"{bot.path}/bindings", json=binding))["runId"] for _ in range(2)}
    assert (bot.ended(run_id)["status"], bot.replies()) == ("completed", ["here now"])
    data(owner.post(f"{bot.path}/bindings", json={"channelId": channel.id}))
    assert (other.answer(member), len(bot.runs())) == (f"ask @{bot.name}", 1)


@pytest.mark.sqlite_only
def test_a_run_is_cancelled_and_restarted(owner, member, channel, model):
    bot = new_bot(owner, model, channel, Say("never whole", gate=threading.Event()), "second try")
    run_id = bot.ask(member)
    wait_for(lambda: bot.asked)
    assert refused(member.post(f"/api/runs/{run_id}/restart")) == (409, "NOT_RESTARTABLE")
    assert data(member.post(f"/api/runs/{run_id}/cancel"))["status"] == "cancelled"
    bot.ended(data(member.post(f"/api/runs/{run_id}/restart"), 201)["id"])
    assert bot.replies() == ["second try"]


@pytest.mark.sqlite_only
def test_a_profile_falls_back_and_the_thread_is_told_of_a_failure(
    server, owner, member, channel, model
):
    assert (
        new_bot(owner, model, channel, DOWN, fallback=["the second"]).answer(member) == "the second"
    )
    told = new_bot(owner, model, channel, DOWN, fallback=[DOWN]).answer(member)
    assert told.startswith("I could not answer.")
    assert "internal.example" not in told
    assert f'"url": "{model.url}"' in server.output and "internal.example" not in server.output
    assert "No model is configured" in Bot(owner, channel).answer(member)


@pytest.mark.sqlite_only
def test_a_fallback_is_not_sent_another_models_reasoning(owner, channel, model):
    look = Say(calls=call("list_spaces").calls, reasoning="Only for DeepSeek")
    first = model.script(look, DOWN, like="deepseek-reasoner")
    second = model.script("the second", like="gemini-3-pro")
    profile = new_inference(owner, model.url, first, second, extraHeaders={"X-Team": "blue"})
    changed = {"reasoningEffort": "low", "maxTokens": 500}
    data(owner.patch(f"/api/inference/models/{profile['modelIds'][1]}", json=changed))
    assert Bot(owner, channel, profile["id"]).answer(owner) == "the second"
    assert "Only for DeepSeek" in str(model.requests[first][1].body)
    (asked,) = model.requests[second]
    assert "Only for DeepSeek" not in str(asked.body)
    sent = (asked.headers["x-team"], asked.body["reasoning_effort"], asked.body["max_tokens"])
    assert sent == ("blue", "low", 500)


def test_an_agent_reads_only_what_its_whole_channel_may(owner, member, channel, model):
    private, public = owner.new_channel("private", [member]), owner.new_channel()
    member.say(private, "zebrafish hidden")
    member.say(public, "zebrafish open")
    steps = (
        call("search_messages", query="zebrafish"),
        call("read_messages", thread_id=private.thread_id),
        "done",
    )
    outside, inside = (new_bot(owner, model, place, *steps) for place in (channel, private))
    assert (outside.answer(member), inside.answer(member)) == ("done", "done")
    assert "zebrafish open" in outside.asked[-1].text
    assert "hidden" not in outside.asked[-1].text
    assert "no such thread" in outside.asked[-1].text
    assert inside.asked[-1].text.count("zebrafish hidden") == 3
    stranger, (run,) = owner.new_user("admin"), inside.runs()
    assert refused(stranger.get(f"/api/runs/{run['id']}")) == (404, "NOT_FOUND")
    assert stranger.everything("/api/runs", agentId=inside.id) == []
    with Socket(stranger).subscribe({"kind": "agent", "agentId": inside.id}, after=0) as socket:
        assert next(socket).event == "ready"


@pytest.mark.sqlite_only
def test_only_a_super_admin_points_a_provider_at_a_private_address(owner, model):
    admin = owner.new_user("admin")
    for host in ("127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"):
        provider = {
            "providerKey": "p",
            "backend": "openai-responses",
            "baseUrl": model.url.replace("127.0.0.1", host),
        }
        assert refused(admin.post("/api/inference/providers", json=provider)) == (
            403,
            "PRIVATE_ADDRESS",
        )
    made = new_inference(owner, model.url, upto="providers", apiKey="a-key-that-is-write-only")
    path = f"/api/inference/providers/{made['id']}"
    assert refused(admin.patch(path, json={"baseUrl": f"{model.url}/x"})) == (
        403,
        "PRIVATE_ADDRESS",
    )
    assert "write-only" not in admin.get(path).text
    assert data(owner.patch(path, json={"baseUrl": f"{model.url}/x"}))["hasApiKey"] is False


def test_the_address_is_checked_again_at_each_call(model):
    name = model.script("reached")
    endpoint = Endpoint("openai-chat-completions", name, model.url, None, public_only=True)
    with pytest.raises(ModelFailure, match="address is private"):
        asyncio.run(ask(endpoint, "", [{"role": "user", "content": "hi"}], [], None, None, 5))
    assert model.requests[name] == []


def test_one_mention_gives_one_reply_through_every_fault(deployment, model):
    settings = {"run_lease": 1}
    if deployment.postgres:
        worker, server = deployment.start("worker", **settings), deployment.serve("--api-only")
    else:
        worker = server = deployment.serve(**settings)
    server.wait_until_ready()
    owner = server.bootstrap()
    bot = new_bot(
        owner, model, owner.new_channel(), Say("cut off", gate=threading.Event()), "the one reply"
    )
    (run_id,) = {bot.ask(owner, key="retried") for _ in range(2)}
    wait_for(lambda: bot.asked)
    worker.kill()
    if deployment.postgres:
        Redis.from_url(deployment.settings["redis_url"]).flushdb()
        deployment.start("worker", **settings)
    else:
        server = deployment.serve(port=server.port, **settings)
    server.wait_until_ready()
    assert bot.ended(run_id)["status"] == "completed"
    deployment.run("projections", "rebuild", "--all")
    assert bot.ask(owner, key="retried") == run_id
    assert (bot.answer(owner, "and again"), len(bot.runs())) == ("the one reply", 2)
    assert (len(bot.replies()), len(bot.asked)) == (2, 3)
    spent = data(owner.get("/api/ledger/tokens/summary"))
    assert (spent["calls"], spent["estimatedCalls"]) == (3, 1)


def test_an_erased_persons_words_reach_no_later_request(deployment, model):
    owner = deployment.serve().bootstrap()
    leaver, channel, marker = owner.new_user(name="Quokka"), owner.new_channel(), "quokkaword"
    space = new_space(leaver)
    page = f"{KNOWLEDGE}/pages/{new_page(leaver, space, marker)['id']}"
    data(owner.patch(page, json={"expectedRevision": 1, "title": "Renamed by another"}))
    data(owner.post(f"{page}/publish"))
    draft = call("draft_page", space_id=space, title="Notes", body=marker)
    draft.reasoning = "quokkathought"
    new_bot(owner, model, channel, draft, "saved").answer(leaver)
    leaver.say(channel, f"{marker} said once")
    echo = new_bot(owner, model, channel, lambda asked: marker * (marker in asked.text))
    assert [echo.answer(person) for person in (owner, leaver)] == [marker, marker]
    waiting = new_bot(
        owner, model, channel, call("publish_page", page_id=space, revision=1), "went on"
    )
    run_id = waiting.ask(owner)
    approval = waiting.approval()

    wait_for(lambda: owner.post(f"{leaver.path}/erase").status_code == 200)
    data(resolve(owner, approval))
    assert (waiting.ended(run_id)["status"], len(waiting.asked)) == ("failed", 1)
    searches = (call("search_messages", query=marker), call("search_knowledge", query=marker))
    later = new_bot(owner, model, channel, *searches, "done")
    assert later.answer(owner) == "done"
    assert "quokka" not in later.asked[-1].text.lower()
    assert owner.everything(f"{KNOWLEDGE}/spaces/{space}/pages")[1]["body"] == ""
    assert [version["body"] for version in owner.everything(f"{page}/versions")] == [marker, ""]
    assert echo.replies() == [marker, ""]
    with deployment.store() as store:
        found = "SELECT name FROM events WHERE body || private LIKE ?"
        assert store.database.rows(found, "%quokkathought%") == []
    assert data(owner.get("/api/audit-log/verify"))["valid"]


def test_racing_one_key_on_two_nodes_starts_one_run(cluster, model):
    nodes = cluster.start_cluster()
    owner = nodes[0].bootstrap()
    bot = new_bot(owner, model, owner.new_channel(), "once")
    with ThreadPoolExecutor(20) as pool:
        (run_id,) = set(pool.map(lambda node: bot.ask(owner.on(node), key="raced"), nodes * 10))
    assert (bot.ended(run_id)["status"], bot.replies(), len(bot.asked)) == (
        "completed",
        ["once"],
        1,
    )
