import random
from concurrent.futures import ThreadPoolExecutor

from api.cli.host import execute
from commands.audit.erasure import ErasureCompleted, request_for_person
from commands.identity.membership import Membership, membership_id
from tests.harness.agents import Agent, body
from tests.harness.auditing import AUDIT
from tests.harness.deployment import files_under
from tests.harness.feeds import follow_everything
from tests.harness.load import post_all
from tests.harness.people import PASSWORD, Person, data, refused
from tests.harness.waiting import wait_for

MARKER = "zqxjmarker"


def traces(auditor, *channels):
    """Where the marker still is."""
    owner, deployment = auditor.person, auditor.deployment
    with follow_everything(owner, 0) as stream:
        places = {"replay": stream.until("ready")}
    places |= {channel: owner.history(channel) for channel in channels}
    places |= {path: owner.everything(path) for path in (AUDIT, "/api/users", "/api/channels")}
    places |= {
        "search": owner.everything("/api/messages/search", q=MARKER),
        "sessions": owner.get("/sessions").text,
    }
    for scope in (owner.organization, "instance"):
        for form in ("csv", "jsonl"):
            places[scope, form] = auditor.export(
                format=form, include="content", organizationId=scope
            )
    places["tail"] = deployment.run("log", "tail").stdout
    if postgres := deployment.postgres:
        places["dump"] = postgres.dump(deployment.database)
    for path, content in (
        *files_under(deployment.data_dir).items(),
        *files_under(deployment.directory / "blobs").items(),
        *((log, log.read_bytes()) for log in deployment.directory.glob("*.log")),
    ):
        places[f"{path.parent.name}/{path.name}"] = content
    return {place for place, content in places.items() if MARKER in str(content).lower()}


def test_erasing_a_message(auditor):
    owner, author = auditor.person, auditor.person.new_user()
    channel, file = owner.new_channel(), author.upload(f"{MARKER}.txt", MARKER.encode())
    message = author.say(
        channel, f"{MARKER} {'long ' * 790}", f"key {MARKER}", attachmentIds=[file["id"]]
    )
    kept = author.say(channel, "kept")
    for text in (f"{MARKER} two", f"three {MARKER}"):
        edited = data(author.edit(channel, message, text))
    earlier = auditor.get("checkpoint")
    assert traces(auditor, channel) >= {"replay", "search", "tail", channel, f"files/{file['id']}"}
    with owner.follow(channel).ready() as stream:
        erased = data(owner.post(f"/api/messages/{message['id']}/erase"), 200)
        gone = next(stream)
    assert (erased["status"], traces(auditor, channel)) == ("completed", set())
    assert (gone.event, gone.data["editedAt"], owner.history(channel)) == (
        "message.deleted",
        edited["editedAt"],
        [gone.data, kept],
    )
    assert data(owner.post(f"/api/messages/{message['id']}/erase"), 200) == erased
    assert auditor.get(f"revisions/message/{message['id']}")[1]["erased"] == ["content"]
    assert refused(owner.get(f"{AUDIT}/attachments/{file['id']}")) == (404, "NOT_FOUND")
    assert auditor.get("verify")["valid"]
    assert auditor.offline(auditor.export(include="content"), earlier, against=True).startswith(
        "Valid"
    )


def test_erasing_a_person_through_a_crash(auditor):
    owner, server, email = auditor.person, auditor.server, f"{MARKER}@example.com"
    data(
        owner.post("/api/users", json={"email": email, "displayName": MARKER, "password": PASSWORD})
    )
    auditor.deployment.run("user", "grant-super-admin", email)
    person = Person(server.url, headers={"User-Agent": MARKER}).sign_in(email)
    Person(server.url, headers={"User-Agent": MARKER}).post(
        "/api/auth/session", json={"email": email, "password": "wrong"}
    )
    channel, rng = owner.new_channel(), random.Random(1)
    for _ in range(10):
        post_all(
            server, person, channel, [f"{MARKER} {'x ' * rng.randrange(1500)}" for _ in range(45)]
        )
        kept = post_all(
            server, owner, channel, [f"kept {'y ' * rng.randrange(300)}" for _ in range(5)]
        )
    person.upload(MARKER, MARKER.encode())
    person.mark(channel)
    person.say(person.new_channel("private"), MARKER)
    owner.patch(person.path, json={"displayName": f"{MARKER} renamed"})
    session = Agent(
        person,
        body(person.post("/sessions", json={"behavior": "direct"}))["metadata"]["session_id"],
    )
    body(session.send("POST", "/inbox", delivery="queue", prompt=MARKER))
    body(session.delegate(description=MARKER, prompt=MARKER))
    earlier, (worker,) = auditor.get("checkpoint"), server.children()

    with ThreadPoolExecutor() as pool, follow_everything(owner).ready() as stream:
        asking = pool.submit(owner.post, f"{person.path}/erase")
        erased, *_, deleted = stream.until("message.deleted")
        name = deleted.data["author"]["displayName"]
        assert erased[1:] == (
            "user.erased",
            {"userId": person.id, "displayName": name, "handle": None},
        )
        worker.kill()
        assert asking.result().status_code in (200, 202)
    wait_for(lambda: owner.post(f"{person.path}/erase").status_code == 200, 90)
    assert traces(auditor, channel) == set()
    assert (kept[0] in owner.history(channel), data(owner.get(channel.path))["unreadCount"]) == (
        True,
        0,
    )
    assert data(owner.get(person.path))["displayName"] == "Erased user"
    assert refused(person.get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    signing_in = server.stranger().post(
        "/api/auth/session", json={"email": email, "password": PASSWORD}
    )
    assert refused(signing_in) == (401, "INVALID_CREDENTIALS")
    assert refused(owner.post(f"{person.path}/reactivate")) == (409, "USER_ERASED")
    assert [
        auditor.get("verify", organizationId=scope)["valid"]
        for scope in (owner.organization, "instance")
    ] == [
        True,
        True,
    ]
    assert auditor.offline(auditor.export(include="content"), earlier, against=True).startswith(
        "Valid"
    )
    auditor.deployment.run("projections", "verify")
    data(owner.post("/api/users", json={"email": email, "displayName": "Again"}), 201)


def test_an_account_goes_with_its_last_membership(auditor):
    owner = auditor.person
    other = auditor.deployment.new_organization(auditor.server)
    data(owner.post("/api/users", json={"email": other.email, "displayName": MARKER}), 201)
    assert refused(owner.post(f"{owner.path}/erase")) == (400, "LAST_OWNER")
    message = other.say(channel := other.new_channel(), "elsewhere")
    data(owner.post(f"{other.path}/erase"), 200)
    assert (data(owner.get(other.path))["email"], other.again().history(channel)) == (
        None,
        [message],
    )
    data(other.new_user("owner").post(f"{other.path}/erase"), 200)
    assert other.email not in auditor.deployment.run("log", "tail").stdout
    assert [
        auditor.get("verify", organizationId=scope)["valid"]
        for scope in (owner.organization, "instance")
    ] == [
        True,
        True,
    ]


def store_secrets(person):
    """Gives a personal secret, which the marker names, and one that is shared."""
    channel = person.new_channel()
    return [
        data(person.post("/api/secrets", json={"value": "a value"} | secret), 201)["id"]
        for secret in (
            {"name": MARKER, "scopeType": "personal"},
            {"name": "shared", "scopeType": "channel", "scopeId": channel.id},
        )
    ]


def stored_values(auditor, secret_id):
    rows = auditor.sql("SELECT private FROM events WHERE aggregate = ?", f"secret:{secret_id}")
    return sum("sealed_value" in private for (private,) in rows)


def test_a_personal_secret_goes_with_its_person(auditor):
    owner, person = auditor.person, auditor.person.new_user()
    personal, shared = store_secrets(person)
    grant = {"userId": owner.id, "permission": "manage"}
    data(person.post(f"/api/secrets/{personal}/grants", json=grant))
    data(owner.post(f"/api/secrets/{personal}/rotate", json={"value": "another"}))
    assert stored_values(auditor, personal) == 2

    data(owner.post(f"{person.path}/erase"), 200)
    assert [stored_values(auditor, id) for id in (personal, shared)] == [0, 1]
    assert [secret["id"] for secret in owner.everything("/api/secrets")] == [shared]
    assert refused(owner.get(f"/api/secrets/{personal}")) == (404, "NOT_FOUND")
    assert (traces(auditor), auditor.get("verify")["valid"]) == (set(), True)


def test_a_personal_secret_that_an_earlier_release_left_behind_is_erased(auditor):
    owner, person, deployment = auditor.person, auditor.person.new_user(), auditor.deployment
    (personal, _), (kept, _) = store_secrets(person), store_secrets(owner)
    auditor.server.stop()
    with deployment.store() as store:

        async def erase_without_the_secret(unit):
            membership = await unit.get(Membership, membership_id(person.id, person.organization))
            unit.record(await request_for_person(unit, store.keys, membership), ErasureCompleted())

        execute(store, erase_without_the_secret)
    auditor.person = owner.on(deployment.serve())
    wait_for(lambda: stored_values(auditor, personal) == 0)
    assert stored_values(auditor, kept) == 1


def test_a_page_shows_what_erasure_has_left_of_it(auditor):
    owner, person, base = auditor.person, auditor.person.new_user(), "/api/knowledge-base"
    space = data(owner.post(f"{base}/spaces", json={"name": "Notes"}))["id"]

    def page(*steps):
        """Each step is the author of a version, or None to publish."""
        made = data(steps[0].post(f"{base}/spaces/{space}/pages", json={"title": "first"}))
        path = f"{base}/pages/{made['id']}"
        for author in steps[1:]:
            edit = {"expectedRevision": made["revision"], "title": "second"}
            made = data(author.patch(path, json=edit) if author else owner.post(f"{path}/publish"))
        return path

    def shown(answer):
        return [data(answer)[name] for name in ("title", "revision", "status", "publishedRevision")]

    blanked, edited = page(person, None), page(owner, None, person)
    republished = page(owner, None, person, None)
    data(owner.post(f"{person.path}/erase"), 200)
    assert shown(owner.get(blanked)) == ["", 1, "draft", None]
    assert shown(owner.get(edited)) == ["first", 2, "published", 1]
    assert shown(owner.get(republished)) == ["first", 2, "draft", None]
    published = owner.everything(f"{base}/spaces/{space}/pages", status="published")
    assert [f"{base}/pages/{one['id']}" for one in published] == [edited]

    assert refused(owner.post(f"{blanked}/publish")) == (409, "PAGE_ERASED")
    assert shown(owner.post(f"{republished}/publish")) == ["first", 2, "published", 1]
    assert len(owner.everything(f"{base}/search", q="first")) == 2
    auditor.deployment.run("projections", "verify", "governance", "knowledge", "search")
