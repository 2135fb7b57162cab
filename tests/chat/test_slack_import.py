"""`threadlog import slack`, against a server that is serving."""

import zipfile

import pytest

from commands.chat.importing.importer import BATCH_EVENTS
from infra.log.committer import Committer
from tests.harness.deployment import everything_stored
from tests.harness.feeds import follow_everything
from tests.harness.invitations import invite, new_address, try_link
from tests.harness.people import PASSWORD, Channel, data
from tests.harness.pictures import exif, picture, traces
from tests.harness.slack import DAY, SlackExport, time_of
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.usefixtures("unused_server")


@pytest.fixture
def export():
    return SlackExport()


@pytest.fixture
def run(server, export, tmp_path):
    def run(*options, check=True):
        arguments = (export.zipped(tmp_path), "--organization", "workspace", *options)
        return server.deployment.run("import", "slack", *arguments, check=check)

    return run


def listed(person, label):
    rows = person.everything("/api/channels", includeArchived=True)
    return next((row for row in rows if row["label"] == label), None)


def found(person, label):
    row = listed(person, label)
    return Channel(row["id"], row["defaultThreadId"])


def texts(person, channel, **query):
    return [message["content"] for message in person.history(channel, **query)]


def texts_by_thread(person, channel):
    threads = person.everything(f"{channel.path}/threads")
    return {one["title"]: texts(person, Channel(channel.id, one["id"])) for one in threads}


def erase(owner, path):
    wait_for(lambda: data(owner.post(f"{path}/erase"))["status"] == "completed")


def head(deployment):
    with deployment.store() as store:
        return store.recorder.head()


def test_history_keeps_its_authors_order_and_times(server, owner, member, export, run):
    ann, bob = export.person("ann", member.email.upper()), export.person("bob", deleted=True)
    room = export.conversation([ann, bob], f"café-{export.tag}")
    reactions = [
        {"name": "+1::skin-tone-3", "users": [bob], "count": 2},
        {"name": "our-logo", "users": [ann], "count": 1},
    ]
    export.say(room, bob, 5, long := f"word{export.tag} " * 2000)
    export.say(room, ann, 0, f"*hi* <@{bob}>", root=0, reactions=reactions)
    export.say(room, bob, 1, "joined", subtype="channel_join")
    export.say(room, "USLACKBOT", 6, "This message was deleted.", subtype="tombstone")
    export.say(room, None, 7, "", username="CI", attachments=[{"title": "Build", "text": "ok"}])
    export.say(room, "UFAR", 8, "outside", user_profile={"real_name": "Far Away"})
    export.say(room, bob, DAY, "reply", root=0, subtype="thread_broadcast")
    export.say(room, ann, DAY + 1, "to the deleted", root=6)
    export.say(room, ann, DAY + 2, "orphan", root=-DAY)

    before = head(server.deployment)
    rehearsed = run("--dry-run").stdout
    assert head(server.deployment) == before
    counts = run().stdout
    assert rehearsed.endswith(counts)
    for line in ("  messages: 8", "joined or left: 1", "custom emoji: 1", "name no one: 1"):
        assert f"{line}\n" in counts

    channel = found(member, room)
    rows = member.everything(channel.messages, order="asc")
    assert [(row["author"]["displayName"], row["createdAt"], row["content"]) for row in rows] == [
        ("member", time_of(0), f"**hi** @bob{export.tag}"),
        (f"Bob {export.tag}", time_of(5), long),
        ("Slackbot", time_of(6), ""),
        ("CI", time_of(7), "> Build\n> ok"),
        ("Far Away", time_of(8), "outside"),
        ("member", time_of(DAY + 2), "orphan"),
    ]
    assert [row["replyCount"] for row in rows] == [1, 0, 1, 0, 0, 0]
    assert rows[2]["deletedAt"] and rows[0]["userId"] == member.id
    assert rows[0]["reactions"] == [{"emoji": "👍🏼", "count": 1, "userIds": [rows[1]["userId"]]}]
    for row in rows[1:5]:
        refusal = owner.post(f"/api/dm/{row['userId']}").json()["error"]
        assert refusal["code"] == "USER_DEACTIVATED"
    replayed = [frame.data for frame in member.replay(channel) if frame.event == "message.new"]
    assert [one for one in replayed if not one["rootMessageId"]] == member.history(channel)
    assert listed(member, room)["lastMessageAt"] == time_of(DAY + 2)
    search = {"path": "/api/messages/search", "q": f"word{export.tag}"}
    assert len(member.everything(**search, to=time_of(5))) == 1
    assert member.everything(**search, **{"from": time_of(6)}) == []
    (entry,) = owner.everything("/api/audit-log", resourceId=rows[1]["id"])
    assert (entry["actorType"], entry["actorId"]) == ("operator", None)
    assert entry["metadata"]["originalAt"] == time_of(5) < entry["createdAt"]

    before = head(server.deployment)
    assert "messages imported before: 8\n" in run().stdout
    assert head(server.deployment) == before


def test_imported_messages_are_never_unread(server, owner, member, export, run):
    ann = export.person("ann", owner.email)
    room = export.conversation([ann])
    for second in range(4):
        export.say(room, ann, second, "old")
    run()
    channel = found(owner, room)
    old, late = owner.history(channel), owner.new_user()

    def unread():
        return [listed(one, room)["unreadCount"] for one in (owner, member, late)]

    assert unread() == [0, 0, 0]
    new = owner.say(channel, "new")
    member.mark(channel, old[1])
    assert unread() == [0, 1, 1]
    for message in (old[0], old[3]):
        data(owner.remove(channel, message))
        assert unread() == [0, 1, 1]
    member.mark(channel, new)
    assert unread() == [0, 0, 1]
    if not server.deployment.postgres:
        server.deployment.run("projections", "verify", "channels")


def test_history_never_follows_newer_messages(owner, member, export, run):
    ann, bob = export.person("ann", owner.email), export.person("bob", member.email)
    taken, empty = (owner.new_channel(label=f"{name}-{export.tag}") for name in ("taken", "empty"))
    made = data(owner.post(f"/api/dm/{member.id}"))
    direct = Channel(made["id"], made["defaultThreadId"])
    for channel in (taken, direct):
        owner.say(channel, "today")
    folders = [export.conversation([ann], f"{name}-{export.tag}") for name in ("taken", "empty")]
    for folder in (*folders, export.conversation([ann, bob], listed_in="dms.json")):
        export.say(folder, ann, 0, "first")
        export.say(folder, ann, 1, "second")
    run()
    assert texts(owner, taken) == ["today"]
    suffixed = found(owner, f"taken-{export.tag}-slack")
    assert texts_by_thread(owner, direct) == {None: ["today"], "Slack history": ["first", "second"]}

    first, second = owner.history(empty)
    owner.say(empty, "today")
    owner.say(empty, "answered today", rootMessageId=second["id"])
    for folder in folders:
        export.say(folder, bob, 2, "later")
        export.say(folder, bob, 3, "to the first", root=0)
        export.say(folder, bob, 4, "to the second", root=1)
    assert "as the channel has newer ones: 2\n" in run().stdout
    assert texts_by_thread(owner, suffixed) == {None: ["first", "second", "later"]}
    assert texts_by_thread(owner, empty) == {
        None: ["first", "second", "today"],
        "Slack history": ["later", "to the second"],
    }
    assert texts(owner, empty, rootMessageId=first["id"]) == ["to the first"]


@pytest.mark.sqlite_only
def test_private_history_reaches_only_its_members(owner, member, outsider, export, run):
    ann, bob = export.person("ann", member.email), export.person("bob", outsider.email)
    admin = owner.new_user("admin")
    cat = export.person("cat", admin.email, is_owner=True)
    export.person("guest", is_restricted=True)
    public = owner.new_channel(label=f"plans-{export.tag}")
    room = export.conversation([ann, bob, cat], f"plans-{export.tag}", "groups.json")
    group = export.conversation([ann, bob, "UGONE"], listed_in="mpims.json")
    export.say(room, ann, 0, "a private word")
    export.say(group, "UGONE", 0, "in a group", user_profile={"real_name": "Gone"})
    counts = run().stdout
    assert "usable e-mail address: 1\n" in counts and "who are deactivated: 2\n" in counts
    assert texts(owner, public) == [] and listed(owner, f"{room}-slack") is None
    assert owner.get(f"/api/users/{outsider.id}").status_code == 404
    assert data(owner.get(admin.path))["role"] == "admin"
    state = data(owner.get(f"/api/audit-log/state/channel/{found(member, f'{room}-slack').id}"))
    could_read = {one["userId"] for one in state["access"]["members"] if one["active"]}
    assert could_read >= {member.id, admin.id} and owner.id not in could_read

    def replayed(person):
        with follow_everything(person, after=0) as stream:
            return {
                one.data["content"] for one in stream.until("ready") if one.event == "message.new"
            }

    assert replayed(member) >= {"a private word", "in a group"}
    data(admin.delete(f"{found(member, f'{room}-slack').path}/members/{member.id}"), 204)
    run()
    assert "a private word" not in replayed(member) | replayed(owner)


def test_what_was_erased_or_removed_stays_away(in_process, export, tmp_path):
    owner = in_process.serve().bootstrap()
    ann, bob = export.person("ann", owner.email), export.person("bob")
    room = export.conversation([ann, bob])
    files = [{"id": "F1", "name": "bobs-photo.jpg"}, {"id": "F2", "name": "b.txt"}]
    files[1]["url_private"] = "https://files.example.com/b.txt?t=xoxe-1"
    export.files["__uploads/F1/bobs-photo.jpg"] = photo = picture("JPEG", exif=exif())
    export.say(room, bob, 0, "words of bob", files=files)
    kept = export.say(room, ann, 1, "kept", reactions=[{"name": "tada", "users": [ann]}])
    export.say(room, ann, 2, "deleted")
    export.say(room, ann, 3, f"key {(token := 'ghp_' + 'aB3' * 12)} there")

    def run():
        return in_process.run("import", "slack", export.zipped(tmp_path)).stdout

    assert f"#{room} at {time_of(3)}: a GitHub token" in run()
    channel = found(owner, room)
    his, reacted, deleted, _ = owner.history(channel)
    assert his["content"] == "words of bob\n[b.txt](https://files.example.com/b.txt)"
    download = f"/api/attachments/{his['attachments'][0]['id']}"
    stored = owner.get(download).content
    assert traces(photo) and not traces(stored) and len(stored) == len(photo)

    data(owner.remove(channel, deleted))
    data(owner.delete(f"{channel.messages}/{reacted['id']}/reactions/tada"), 204)
    erase(owner, f"/api/users/{his['userId']}")
    export.say(room, bob, 4, "more words of bob", files=files)
    export.say(export.conversation([ann, bob], listed_in="dms.json"), bob, 0, "direct words of bob")
    kept["reactions"].append({"name": "eyes", "users": [ann, bob]})
    counts = run()
    for what in ("messages of people", "reactions of people"):
        assert f"{what} who were erased here: 1\n" in counts
    assert "someone who was erased here: 1\n" in counts
    rows = owner.everything(channel.messages, order="asc")
    assert [row["content"] for row in rows] == ["", "kept", "", "key [credential] there"]
    assert rows[1]["reactions"] == [{"emoji": "👀", "count": 1, "userIds": [owner.id]}]
    assert owner.get(download).status_code == 404
    everything = everything_stored(in_process)
    for gone in ("words of bob", "bobs-photo", f"bob{export.tag}", token, stored.decode("latin-1")):
        assert gone not in everything
    assert data(owner.get("/api/audit-log/verify"))["valid"]


def test_an_import_that_is_cut_off_resumes(in_process, export, tmp_path, monkeypatch):
    owner = in_process.serve().bootstrap()
    ann = export.person("ann")
    room, said = export.conversation([ann]), [str(n) for n in range(BATCH_EVENTS + 2)]
    for second, text in enumerate(said):
        export.say(room, ann, second, text)
    export.say(room, ann, DAY, "reply", root=0)
    commit, path = Committer.commit, export.zipped(tmp_path, prefix="Our export/")

    def failing(self, unit, after):
        if any(getattr(event, "content", None) == "reply" for event, _ in unit.events):
            raise OSError("cut off")
        return commit(self, unit, after)

    with monkeypatch.context() as patch:
        patch.setattr(Committer, "commit", failing)
        assert "cut off" in in_process.refusal("import", "slack", path)
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "folder")
    counts = in_process.run("import", "slack", tmp_path / "folder").stdout
    assert "  messages: 3\n" in counts and f"messages imported before: {BATCH_EVENTS}\n" in counts
    rows = owner.everything(found(owner, room).messages, order="asc")
    assert [row["content"] for row in rows] == said and rows[0]["replyCount"] == 1


@pytest.mark.sqlite_only
def test_a_damaged_day_is_named_and_can_follow(server, owner, outsider, export, run, tmp_path):
    ann = export.person("ann")
    room = export.conversation([ann])
    for day in range(3):
        export.say(room, ann, day * DAY, f"day {day}")
    name = f"{room}/{time_of(DAY)[:10]}.json"
    whole, export.files[name] = export.files[name], b'[{"ts": '
    done = run(check=False)
    assert done.returncode == 1 and f"{name} is not valid JSON" in done.stdout
    assert "wait for those files: 1\n" in done.stdout
    assert texts(owner, found(owner, room)) == ["day 0"]
    export.files[name] = whole
    run()
    threads = texts_by_thread(owner, found(owner, room))
    assert threads == {None: ["day 0", "day 1", "day 2"]}
    for options in ([], ["--organization", "nowhere"]):
        refusal = server.deployment.refusal("import", "slack", export.zipped(tmp_path), *options)
        assert "--organization one of: workspace, " in refusal


def test_an_invited_person_gets_their_history(server, owner, export, run):
    ann, bob = export.person("ann", email := new_address()), export.person("bob")
    room = export.conversation([ann, bob], f"plans-{export.tag}", "groups.json")
    export.say(room, bob, 0, f"for <@{ann}> only")
    run()
    data(try_link(server, invite(owner, email)))
    person = server.stranger().sign_in(email)
    assert texts(person, found(person, room)) == [f"for @ann{export.tag} only"]
    assert (listed(person, room)["unreadCount"], person.everything("/api/alerts")) == (0, [])


def test_typing_a_colleagues_address_does_not_get_their_history(member, export, run):
    ann = export.person("ann", email := new_address())
    room = export.conversation([ann], f"plans-{export.tag}", "groups.json")
    export.say(room, ann, 0, "private")
    data(member.post("/api/auth/email", json={"email": email, "currentPassword": PASSWORD}))
    assert f"Ann {export.tag}" in run().stdout
    # A person reads their own writes, so this one makes the list wait for the import too.
    data(member.patch("/api/auth/me", json={"displayName": "Caught up"}))
    assert listed(member, room) is None


def test_someone_removed_in_slack_gets_nothing_from_a_later_export(owner, member, export, run):
    ann, bob = export.person("ann", owner.email), export.person("bob", member.email)
    room = export.conversation(members := [ann, bob], listed_in="groups.json")
    export.say(room, ann, 0, "before")
    run()
    channel = found(member, room)
    members.remove(bob)
    mail = {"id": "F1", "name": "Review", "mode": "email", "plain_text": "About Bob"}
    export.say(room, ann, 1, "after", files=[mail])
    assert f" from #{room}\n" in run("--dry-run").stdout
    assert texts(member, channel) == ["before"]
    run()
    assert texts(owner, channel) == ["before", "after\nReview\n> About Bob"]
    assert member.get(channel.messages).status_code == 404
    data(owner.post(f"{channel.path}/members", json={"userId": member.id}))
    run()
    assert len(texts(member, channel)) == 2


@pytest.mark.sqlite_only
def test_a_file_that_only_a_later_export_holds_is_named(export, run):
    room = export.conversation([ann := export.person("ann")])
    export.say(room, ann, 0, "see", files=[{"id": "F1", "name": "late.txt"}])
    run()
    export.files["__uploads/F1/late.txt"] = b"text"
    counts = run().stdout
    assert "files whose message was imported without them: 1" in counts
    assert "late.txt" in counts
