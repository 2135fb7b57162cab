"""Hooks through their routes, and with the programs that really send to them."""

import json
import re
import subprocess

import pytest
from slack_sdk.models.attachments import Attachment
from slack_sdk.models.blocks import HeaderBlock, SectionBlock
from slack_sdk.webhook import WebhookClient

from tests.harness.alerts import wait_for_alerts, with_handle
from tests.harness.deployment import DEFAULT_LIMITS, everything_stored
from tests.harness.governance import Bot
from tests.harness.hooks import new_hook
from tests.harness.manual import run_section, section
from tests.harness.people import Person, data, position, refused
from tests.harness.services import accepts, find_program, free_port
from tests.harness.waiting import wait_for

MANUAL = "docs/incoming-webhooks.md"


def contents(person, channel):
    return [message["content"] for message in person.history(channel)]


def test_a_hook_posts_under_its_own_name_until_it_is_revoked(owner, member, channel):
    hook = new_hook(owner, channel, "member")
    listed = {name: value for name, value in hook.created.items() if name != "url"}
    assert owner.everything(f"{channel.path}/hooks") == [listed]
    elsewhere = {"username": "Owner", "channel": owner.new_channel().id, "icon_emoji": ":ghost:"}
    with member.follow(channel) as stream:
        stream.ready()
        answer = hook.post(json={"text": "*passed*"} | elsewhere)
        frame = next(stream)
    assert (answer.text, answer.headers["content-type"]) == ("ok", "text/plain; charset=utf-8")
    assert frame.id == position(answer)
    expected = {"content": "**passed**", "role": "assistant", "userId": None, "agentId": None}
    expected |= {"hookId": hook.id, "author": {"id": hook.id, "displayName": "member"}}
    assert expected.items() <= frame.data.items()
    assert refused(owner.get(f"/api/users/{hook.id}")) == (404, "NOT_FOUND")
    assert refused(owner.edit(channel, frame.data, "failed")) == (403, "FORBIDDEN")

    for _ in range(2):
        data(owner.delete(hook.path), 204)
    assert refused(hook.try_say("again")) == (410, "HOOK_REVOKED")
    assert refused(owner.post(f"{hook.path}/enable")) == (410, "HOOK_REVOKED")
    assert owner.everything(f"{channel.path}/hooks") == []
    assert member.history(channel) == [frame.data] == [f.data for f in member.replay(channel)]
    entries = owner.everything("/api/audit-log", channelId=channel.id)
    assert [(e["action"], e["actorType"], e["actorId"]) for e in entries[:3]] == [
        ("hook.revoked", "user", owner.id),
        ("message.posted", "hook", hook.id),
        ("hook.created", "user", owner.id),
    ]


def test_a_retry_posts_nothing(owner, channel):
    hook, other = new_hook(owner, channel), new_hook(owner, channel)
    first, retry, changed = (hook.say(text, key="k") for text in ("one", "one", "two"))
    assert position(first) == position(retry) == position(changed)
    assert ["idempotency-mismatch" in one.headers for one in (retry, changed)] == [False, True]
    other.say("three", key="k")
    assert contents(owner, channel) == ["one", "three"]


@pytest.mark.sqlite_only
def test_each_way_to_send_a_body(owner, channel):
    hook, text = new_hook(owner, channel), "a&b=c + 100%\n\té"
    body = json.dumps({"text": text})
    ways = [
        {"content": body},
        {"content": body, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": f"\ufeff {body}\n", "headers": {"Content-Type": "text/plain"}},
        {"content": f'{{"text": "{text}", "attachments": null}}'},
        {"data": {"other": "field", "payload": body}},
    ]
    assert [hook.post(**way).text for way in ways] == ["ok"] * len(ways)
    assert contents(owner, channel) == [text] * len(ways)


@pytest.mark.sqlite_only
def test_bad_bodies(owner, channel):
    hook = new_hook(owner, channel)
    for body, cause in {
        b"": "needs some text",
        b'{"text": " ", "attachments": [{}]}': "needs some text",
        b"hello": "`payload`",
        b"payload=%ff": "UTF-8",
        b"payload=hello": "not valid JSON",
        b'{"text": "a\n': "not valid JSON",
        b'{"text": "\n\\ud83d"}': "not valid JSON",
        b'{"text": "\n\0"}': "NUL",
        b"[\n" * 100_000: "32 levels",
        b'{"text": {}}': "text: Input should be a valid string",
        b'{"blocks": ["a"]}': "blocks",
        b'{"blocks": [{"type": "header"}]}': "A block or an attachment",
        b'{"blocks": [{"type": "section", "text": 5}]}': "A block or an attachment",
        b'{"attachments": [{"fields": [1]}]}': "A block or an attachment",
    }.items():
        answer = hook.post(content=body)
        assert refused(answer) == (400, "VALIDATION_ERROR"), body[:50]
        assert cause in answer.json()["error"]["message"], body[:50]
    assert refused(hook.try_say("a" * 2**20)) == (413, "PAYLOAD_TOO_LARGE")
    assert owner.history(channel) == []


@pytest.mark.sqlite_only
def test_archived_and_direct_channels(owner, member, channel):
    hook, wanted = new_hook(owner, channel), {"name": "CI"}
    data(owner.post(f"{channel.path}/archive"))
    assert refused(hook.try_say("lost")) == (409, "CHANNEL_ARCHIVED")
    assert refused(owner.post(f"{channel.path}/hooks", json=wanted)) == (409, "CHANNEL_ARCHIVED")
    data(owner.post(f"{channel.path}/unarchive"))
    hook.say("back")
    direct = data(owner.post(f"/api/dm/{member.id}"))["id"]
    assert refused(owner.post(f"/api/channels/{direct}/hooks", json=wanted)) == (403, "FORBIDDEN")


@pytest.mark.sqlite_only
def test_a_hook_alerts_people_and_starts_no_agent(server, owner):
    ada = with_handle(owner)
    channel = owner.new_channel(members=[ada])
    hook, bot = new_hook(owner, channel), Bot(owner, channel)
    long = f"{'word ' * 2000}<@{ada.handle}>"
    for text in (f"@{ada.handle} and @{bot.name}", "<!channel>", "no one", long):
        hook.say(text)
    wait_for_alerts(server.deployment)
    actors = [
        (alert["kind"], alert["actorUserId"], alert["actorHookId"], alert["actorDisplayName"])
        for alert in ada.everything("/api/alerts")
    ]
    assert actors == [("mention", None, hook.id, "CI")] * 3
    assert bot.runs() == []


def test_erasure(in_process):
    owner = in_process.serve().bootstrap()
    creator = owner.new_user()
    hook = new_hook(creator, channel := creator.new_channel())
    hook.post(json={"text": "unwanted-words"}, headers={"User-Agent": "unwanted-sender"})
    hook.say("kept-words")

    def erase(path):
        wait_for(lambda: data(owner.post(f"{path}/erase"))["completedAt"], what="the erasure")

    erase(f"/api/messages/{owner.history(channel)[0]['id']}")
    erase(creator.path)
    shown = [(m["content"], m["author"]["displayName"]) for m in owner.history(channel)]
    assert shown == [("", "CI"), ("kept-words", "CI")]
    assert data(owner.get(f"{channel.path}/hooks"))[0]["suspendedBy"] == "access_lost"
    assert data(owner.get("/api/audit-log/verify"))["valid"]
    in_process.processes[0].stop()
    stored = everything_stored(in_process)
    assert "kept-words" in stored
    assert "unwanted-" not in stored and hook.token.partition(".")[2] not in stored


def test_a_restore_suspends_hooks_until_a_manager_enables_them(in_process, tmp_path, processes):
    server = in_process.serve()
    owner = server.bootstrap()
    hook = new_hook(owner, channel := owner.new_channel())
    in_process.run("backup", tmp_path / "backup")
    data(owner.delete(hook.path))
    later = new_hook(owner, channel)
    server.stop()
    in_process.run("restore", tmp_path / "backup", data_dir=tmp_path / "restored")
    server = in_process.serve(data_dir=tmp_path / "restored")
    hook, owner = hook.on(server), server.stranger().sign_in(owner.email)
    assert refused(hook.try_say("too early")) == (403, "HOOK_SUSPENDED")
    assert refused(later.on(server).try_say("lost")) == (404, "NOT_FOUND")
    assert [one["suspendedBy"] for one in owner.everything(f"{channel.path}/hooks")] == ["restore"]
    assert data(owner.post(f"{hook.path}/enable"))["suspendedBy"] is None
    hook.say("again")
    assert contents(owner, channel) == ["again"]


def test_limits_are_for_each_hook_and_wrong_tokens_lock_no_hook_out(deployment):
    server = deployment.serve(rate_limit_hook="2/hour", rate_limit_hook_ip="3/hour")
    owner = server.bootstrap()
    channel = owner.new_channel()
    hook, other = new_hook(owner, channel), new_hook(owner, channel)
    guesses = [hook.sender.post(f"{hook.url}{n}", json={"text": "a"}) for n in range(4)]
    assert [refused(guess)[0] for guess in guesses] == [404, 404, 404, 429]
    posts = [hook.try_say("a") for _ in range(3)]
    assert [post.status_code for post in posts] == [200, 200, 429]
    assert int(posts[-1].headers["retry-after"]) > 0
    other.say("b")
    wrong_method = hook.sender.get(hook.url)
    assert refused(wrong_method) == (405, "METHOD_NOT_ALLOWED")
    said = [answer.text for answer in (*guesses, *posts, wrong_method)]
    said += [server.output, owner.get("/metrics").text, owner.get("/api/audit-log/export").text]
    assert "THREADLOG_RATE_LIMIT_HOOK_IP" in server.output
    assert hook.token.partition(".")[2] not in "".join(said)


@pytest.mark.sqlite_only
def test_slacks_own_client(owner, channel):
    hook = new_hook(owner, channel)
    client = WebhookClient(hook.url)
    client.proxy = None
    answers = [
        client.send(text="plain", unfurl_links=False),
        client.send(text="summary", blocks=[HeaderBlock(text="Deploy"), SectionBlock(text="~a~")]),
        client.send(attachments=[Attachment(text="details", title="Disk", color="danger")]),
    ]
    assert {(answer.status_code, answer.body) for answer in answers} == {(200, "ok")}
    assert contents(owner, channel) == ["plain", "**Deploy**\n~~a~~", "> Disk\n> details"]
    data(owner.delete(hook.path))
    assert client.send(text="revoked").status_code == 410


def test_the_manuals_script_and_a_burst_from_alertmanager_within_the_default_limits(embedded):
    server, port, groups = embedded.serve(**DEFAULT_LIMITS), free_port(), 200
    owner = server.bootstrap()
    channel = owner.new_channel()
    here = {"https://chat.example.com": server.url, "$TOKEN": owner.token, "$CHANNEL": channel.id}
    assert run_section(MANUAL, "Create a hook and post", embedded, here) == "ok"
    assert contents(owner, channel) == ["Build **41** passed"]

    hook = new_hook(owner, channel := owner.new_channel())
    config = re.search(r"```yaml\n(.*?)```", section(MANUAL, "Alertmanager"), re.S)[1]
    config = config.replace("https://chat.example.com/api/hooks/TOKEN", hook.url)
    assert hook.url in config
    config = config.replace("route:\n", "route:\n  group_wait: 100ms\n  group_interval: 1s\n")
    (file := embedded.directory / "alertmanager.yaml").write_text(config)
    command = [
        find_program("prometheus-alertmanager"),
        f"--config.file={file}",
        f"--storage.path={embedded.directory / 'alertmanager'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    long = " ".join(["The disk is filling up."] * 400)
    alerts = [
        {"labels": {"alertname": f"Alert{n}"}, "annotations": {"summary": "short" if n else long}}
        for n in range(groups)
    ]
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: accepts(port), what="Alertmanager")
            monitor = Person(f"http://127.0.0.1:{port}")
            monitor.post("/api/v2/alerts", json=alerts).raise_for_status()
            wait_for(lambda: len(owner.history(channel)) >= groups, what="the alerts")
            resolved = alerts[1] | {"endsAt": owner.history(channel)[-1]["createdAt"]}
            monitor.post("/api/v2/alerts", json=[resolved]).raise_for_status()
            wait_for(lambda: "RESOLVED" in contents(owner, channel)[-1], what="the resolution")
            metrics = monitor.get("/metrics").text
        finally:
            process.kill()
    assert 'alertmanager_notification_requests_failed_total{integration="slack"} 0\n' in metrics
    posted = contents(owner, channel)
    titles = [re.match(r"> \[\\\[(\S+)\\\] (\w+) *\]\(http", text).groups() for text in posted]
    firing = [("FIRING:1", f"Alert{n}") for n in range(groups)]
    assert sorted(titles) == sorted([*firing, ("RESOLVED", "Alert1")])
    assert sum(long in text for text in posted) == 1
