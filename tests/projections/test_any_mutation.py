"""Random commands, and a use of every feature, each checked through `mirrored`."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.harness.agents import body, new_agent
from tests.harness.alerts import follow, mute, wait_for_alerts
from tests.harness.devices import Device
from tests.harness.governance import give_server, granted_secret, new_bot, new_space, resolve
from tests.harness.holds import place_hold
from tests.harness.hooks import new_hook
from tests.harness.lists import Lists
from tests.harness.mcp_server import HttpMcpServer, KeyedMcpServer
from tests.harness.mirror import apply_frames, mirrored
from tests.harness.model import call
from tests.harness.people import Frame, data
from tests.harness.receiver import IDLE_WEBHOOK
from tests.harness.repositories import new_repository
from tests.harness.retention import try_retain
from tests.harness.triggers import new_trigger
from tests.harness.waiting import wait_for
from tests.released import sessions, workspace

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
COMMANDS = st.lists(
    st.tuples(
        st.sampled_from(["post", "post", "keyed", "edit", "delete", "remove", "add", "refresh"]),
        st.integers(0, 1),
        st.integers(0, 5),
        TEXT,
    ),
    min_size=10,
    max_size=30,
)


class Model:
    """What each command should do, as plainly as it can be said."""

    def __init__(self, owner, people):
        self.owner = owner
        self.channel = owner.new_channel("private", people)
        self.members, self.keys, self.messages = set(people), set(), []

    def run(self, verb, person, pick, text):
        members = f"{self.channel.path}/members"
        if verb == "refresh":
            person.refresh()
        elif verb == "add":
            assert self.owner.post(members, json={"userId": person.id}).status_code == 204
            self.members.add(person)
        elif verb == "remove":
            assert self.owner.delete(f"{members}/{person.id}").status_code == 204
            self.members.discard(person)
        elif verb in ("post", "keyed"):
            self.post(person, text, str(pick % 2) if verb == "keyed" else None)
        elif self.messages:
            self.change(person, self.messages[pick % len(self.messages)], verb, text)

    def post(self, person, text, key):
        answer = person.try_say(self.channel, text, key)
        status = 200 if (person, key) in self.keys else 201 if text.strip() else 400
        assert answer.status_code == (status if person in self.members else 404)
        if answer.status_code == 201:
            self.keys |= {(person, key)} if key else set()
            id = answer.json()["data"]["message"]["id"]
            self.messages.append({"id": id, "by": person, "content": text})

    def change(self, person, message, verb, text):
        if verb == "delete":
            answer, status, text = person.remove(self.channel, message), 200, ""
        else:
            answer = person.edit(self.channel, message, text)
            status = 409 if not message["content"] else 200 if text.strip() else 400
        status = status if message["by"] is person else 403
        assert answer.status_code == (status if person in self.members else 404)
        if answer.is_success:
            message["content"] = text


def test_random_commands(deployment):
    owner = deployment.serve().bootstrap()
    people = [owner.new_user(), owner.new_user()]

    @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(COMMANDS, COMMANDS)
    def check(earlier, commands):
        model = Model(owner, people)
        for verb, who, *rest in earlier:
            model.run(verb, people[who], *rest)
        with mirrored(deployment, owner, model.channel):
            for verb, who, *rest in commands:
                model.run(verb, people[who], *rest)
        listed = [(m["id"], m["content"]) for m in owner.history(model.channel)[:-1]]
        assert listed == [(m["id"], m["content"]) for m in model.messages]
        # The owner leaves, so that later examples need not read this channel again.
        data(owner.delete(f"{model.channel.path}/members/{owner.id}"))

    check()


def test_a_use_of_every_feature_fills_every_list(deployment, model, tmp_path):
    """If this fails on a new list, add a mutation below that puts a row in it."""
    server = deployment.serve()
    owner, work = server.bootstrap(), tmp_path / "work"
    work.mkdir()
    team = workspace.Team(server, owner)
    member, channel, team.space_id = team.member, team.channel, new_space(owner)
    workspace.erase_a_message_and_a_person(team, model)

    # The old state has something of each kind that frames will change.
    old_message, left = member.say(channel, "old"), team.new_channel("private")
    lost = member.new_channel("private", [owner])
    reactions = f"{channel.messages}/{old_message['id']}/reactions"
    data(owner.put(f"{reactions}/👀"))
    (leaver := owner.new_user()).say(channel, "to be erased")
    bot, run_id, approval = workspace.ask_to_publish(member, owner, model, channel, team.space_id)
    commands = [call("exec_command", cmd=command) for command in ("echo one", "echo two")]
    session = new_agent(owner, model, work, *commands, auto=False)
    session.prompt()
    request = next_request(session)
    item = body(session.send("POST", "/inbox", delivery="queue", prompt="withdrawn"))

    with mirrored(deployment, owner, channel, fills_every_list=True):
        data(member.edit(channel, old_message, "edited"))
        data(owner.delete(f"{reactions}/👀"))
        data(owner.patch(member.path, json={"displayName": "Renamed"}))
        data(member.patch("/api/auth/me", json={"handle": "chosen"}))
        data(owner.post("/api/invitations", json={"emails": "invited@example.com"}))
        data(owner.delete(f"{left.path}/members/{owner.id}"))
        data(resolve(owner, approval))
        place_hold(owner, channels=[lost])
        data(try_retain(owner, 365, {channel: None}))
        webhook = data(owner.post("/api/webhooks", json=IDLE_WEBHOOK))
        data(owner.post(f"/api/webhooks/{webhook['id']}/pause"))
        bot.ended(run_id)
        body(session.send("DELETE", f"/inbox/{item['id']}", expected_version=item["version"]))
        body(session.send("POST", "/steering", instruction="change course"))
        body(session.send("POST", f"/permissions/{request['id']}", reply="always"))
        next_request(session)  # This one stays open, so that the list of requests has a row.

        alert_and_follow(deployment, owner, member, lost)
        workspace.arrange_teams_and_projects(team)
        workspace.chat(team)
        workspace.keep_secrets(team)
        workspace.write_pages(team)
        workspace.connect_devices(team)
        Device(server).approved_by(owner)
        new_hook(owner, channel).say("from a hook")
        data(owner.delete(new_hook(owner, channel).path))
        workspace.ask_agents(team, model)
        erase(owner, leaver.path)
        sessions.pursue_goals(owner, model, work)
        sessions.orchestrate(owner, model, work)
        sessions.arrange_projects(owner, model, work)
        revert_and_fork(owner, model, tmp_path / "repository")
        with HttpMcpServer() as remote:
            sessions.add_mcp_servers(owner, remote)
        equip_an_agent(owner, model, channel)


def equip_an_agent(owner, model, channel):
    bot = new_bot(owner, model, channel, "Done.")
    hook, timed = new_trigger(bot, "webhook"), new_trigger(bot, "interval", interval_minutes=60)
    bot.ended(data(hook.post(b"{}"))["runId"])
    data(owner.post(f"{timed.path}/pause"))
    data(owner.post(f"{timed.path}/resume"))
    data(owner.delete(new_trigger(bot, "manual").path))
    with KeyedMcpServer("key") as remote:
        give_server(bot, remote, granted_secret(owner, "key"))


def alert_and_follow(deployment, owner, member, lost):
    channel = member.new_channel(members=[owner])
    data(member.patch(channel.path, json={"topic": "a topic"}))
    roots = [owner.say(place, "a root") for place in (channel, channel, lost)]
    for place, root in zip((channel, channel, lost), roots, strict=True):
        member.say(place, "a reply", rootMessageId=root["id"])
    deleted = member.say(channel, "@channel")
    wait_for_alerts(deployment)
    data(owner.post("/api/alerts/read", json={"ids": [deleted["id"]]}))
    data(owner.post("/api/alerts/read", json={"all": True}))
    data(member.remove(channel, deleted))
    data(follow(owner, channel, roots[0], False))
    data(follow(owner, channel, member.say(channel, "@channel again"), True))
    wait_for_alerts(deployment)
    mute(owner, channel)
    data(owner.delete(f"{lost.path}/members/{owner.id}"))
    data(
        owner.post(
            "/api/channels/conversations", json={"userIds": [member.id, owner.new_user().id]}
        )
    )


def revert_and_fork(owner, model, work):
    new_repository(work, {"a": "1"})
    writes = [step for n in "234" for step in (call("write", path="a", content=n), "done")]
    session = new_agent(owner, model, work, *writes)
    session.run()
    session.run()
    body(session.send("POST", "/regenerate", message_idx=4))
    session.settled()
    session.fork(1)


def next_request(session):
    """Wait until the session's run has stopped to ask for permission."""
    wait_for(lambda: session.get(message_limit=0)["active_run"]["waiting"], 60)
    (request,) = session.get("/permissions")["requests"]
    return request


def erase(owner, path):
    wait_for(lambda: data(owner.post(f"{path}/erase"))["completedAt"], what=f"{path} to be erased")


def test_live_clients_drop_what_is_erased(embedded, model):
    owner = embedded.serve().bootstrap()
    channel = owner.new_channel()
    bot, run_id, approval = workspace.ask_to_publish(owner, owner, model, channel, new_space(owner))
    data(resolve(owner, approval))
    reply_id = bot.ended(run_id)["replyMessageId"]
    # A thread's own stream carries no change of a name, so this one is in another channel.
    author, other = owner.new_user(), owner.new_channel()
    data(author.remove(other, author.say(other, "deleted before its author is erased")))
    with mirrored(embedded, owner, channel):
        erase(owner, f"/api/messages/{reply_id}")
        erase(owner, author.path)
    assert approval["arguments"]
    assert [one["arguments"] for one in owner.everything("/api/approvals")] == [None]


def test_the_check_notices_a_read_model_that_has_drifted(embedded):
    owner = embedded.serve().bootstrap()
    channel = owner.new_channel()
    owner.say(channel, "true")
    owner.history(channel)
    embedded.tamper("messages", content="false")
    with (
        pytest.raises(AssertionError, match="a rebuild changed /api/threads/"),
        mirrored(embedded, owner, channel),
    ):
        pass
    new = Frame(1, "message.new", {"id": "a"})
    for frames in ([new, new._replace(id=2)], [new._replace(event="message.updated")]):
        with pytest.raises(AssertionError):
            apply_frames([], frames)


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_new_list_is_found_in_the_openapi_document_and_must_have_a_row(owner):
    document = owner.get("/openapi.json").json()
    document["paths"] = {"/api/polls": document["paths"]["/api/teams"]}
    lists = Lists(document)
    assert lists.empty_in({"/api/polls": {"/api/polls": {"data": []}}}) == ["/api/polls data"]
    assert lists.empty_in({"/api/polls": {"/api/polls": 403}}) == ["/api/polls data"]
    assert lists.empty_in({"/api/polls": {"/api/polls": {"data": [{"id": "a"}]}}}) == []
