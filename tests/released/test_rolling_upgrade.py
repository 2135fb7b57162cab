"""The manual's upgrade of a cluster, from a past release to today's code."""

from tests.harness.governance import new_bot
from tests.harness.hooks import new_hook
from tests.harness.manual import run_section
from tests.harness.people import data, position
from tests.harness.traffic import traffic
from tests.harness.waiting import wait_for
from tests.released import workspace
from tests.released.answers import differences, json_routes, read, read_everything, replay

CHAT = ("/api/channels", "/api/threads", "/api/messages", "/api/users")


def test_old_processes_serve_chat_while_todays_code_writes(release, cluster, model):
    old_worker = cluster.start("worker", program=release.threadlog)
    old_node = cluster.serve("--api-only", program=release.threadlog)
    old_node.wait_until_ready()
    for process in (old_worker, old_node):
        release.assert_runs(process)
    through_old = old_node.bootstrap()
    busy = through_old.new_channel("private")

    with traffic(busy, through_old) as flowing:
        run_section("docs/operations.md", "Upgrade", cluster)
        cluster.start("worker")
        new_node = cluster.serve("--api-only")
        new_node.wait_until_ready()
        through_new = through_old.on(new_node)
        flowing.route_to([through_old, through_new])

        # Whoever the old node has added, or adds now, gets a handle, and can still use that node.
        late = through_old.new_user(name="Late Comer")
        for person, handle in ((through_old, "owner"), (late, "late-comer")):
            wait_for(lambda p=person, h=handle: data(through_new.get(p.path))["handle"] == h)
        late.again()

        team = workspace.Team(new_node, through_new)
        workspace.change_people(team)
        workspace.arrange_teams_and_projects(team)
        workspace.chat(team)
        workspace.keep_secrets(team)
        workspace.write_pages(team)
        workspace.connect_devices(team)
        bot = new_bot(through_new, model, team.channel, "an answer")
        assert bot.answer(team.member) == "an answer"

        # Someone whom today's code added can use the old node for everything in chat.
        member = team.member.on(old_node).refresh()
        assert_each_node_streams_the_others_writes(team.channel, member, through_new)
        assert bot.answer(member) == "an answer"
        retry = member.try_say(team.channel, workspace.TEXT, key="a-key")
        assert data(retry, 200)["message"]["id"] == team.keyed_message["id"]
        assert_both_nodes_show_the_same_chat(member, member.on(new_node))
        assert_the_old_node_serves_a_hooks_message(through_old, through_new)
        states = {row["state"] for row in data(through_old.get("/api/ops/projections"))}
        assert states == {"live"}

        flowing.route_to([through_new])
        assert old_node.stop() == 0
        flowing.goes_on()
        assert old_worker.stop() == 0

    assert not list(differences(flowing.said, through_new.history(busy), "the traffic"))
    assert bot.answer(team.member) == "an answer"
    assert data(through_new.get("/api/audit-log/verify"))["valid"]
    cluster.run("projections", "verify")


def test_no_post_fails_or_is_lost_under_load(release, cluster):
    old_workers = [cluster.start("worker", program=release.threadlog) for _ in range(2)]
    nodes = [cluster.serve("--api-only", program=release.threadlog) for _ in range(2)]
    for node in nodes:
        node.wait_until_ready()
    owner = nodes[0].bootstrap()
    loaded = owner.new_channel()

    with traffic(owner.new_channel(), *map(owner.on, nodes), loaded=loaded) as flowing:
        run_section("docs/operations.md", "Upgrade", cluster)
        for _ in old_workers:
            cluster.start("worker")
        for _ in range(2):
            leaving, staying = nodes
            flowing.route_to([owner.on(staying)])
            assert leaving.stop() == 0
            nodes = [staying, cluster.serve("--api-only")]
            nodes[1].wait_until_ready()
            flowing.route_to([*map(owner.on, nodes)])
        for worker in old_workers:
            assert worker.stop() == 0
            flowing.goes_on()

    owner = owner.on(nodes[0])
    replayed = [frame.data["id"] for frame in owner.replay(loaded)]
    assert sorted(replayed) == sorted(message["id"] for message in flowing.load) != []
    assert [message["id"] for message in owner.history(loaded)] == replayed
    assert data(owner.get("/api/audit-log/verify"))["valid"]
    cluster.run("projections", "verify")


def assert_each_node_streams_the_others_writes(channel, *people):
    for reader, writer in (people, people[::-1]):
        with reader.follow(channel, position(reader.get(channel.messages))) as stream:
            stream.until("ready")
            message = writer.say(channel, "from the other release")
            assert stream.until("message.new")[-1].data["id"] == message["id"]


def assert_the_old_node_serves_a_hooks_message(through_old, through_new):
    channel = through_new.new_channel()
    with through_old.follow(channel) as stream:
        stream.ready()
        (hook := new_hook(through_new, channel)).say("from a hook")
        live = stream.until("message.new")[-1].data
    assert (live["content"], live["author"]["id"]) == ("from a hook", hook.id)
    assert through_old.history(channel) == [live] == [f.data for f in through_old.replay(channel)]
    assert hook.id not in {user["id"] for user in through_old.everything("/api/users")}
    assert data(through_old.get("/api/messages/search", params={"q": "hook"}))


def assert_both_nodes_show_the_same_chat(through_old, through_new):
    """Today's node shows all that the old one does, and takes its cursors."""
    routes = {
        route: parameters
        for route, parameters in json_routes(through_old).items()
        if route.startswith(CHAT)
    }
    found = [
        line
        for answers in read_everything(through_old, routes).values()
        for url, shown in answers.items()
        for line in differences(shown, read(through_new, url), url)
    ]
    feed = "/api/events/stream"
    found += differences(replay(through_old, feed, 0), replay(through_new, feed, 0), feed)
    assert not found, "\n".join(found)
