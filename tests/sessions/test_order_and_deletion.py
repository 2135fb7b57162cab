"""Paging and reordering long lists of sessions, and deleting a project that has many."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from sqlalchemy import create_engine

from api.sessions import deleting
from api.streams.hub import Hub
from commands.sessions.workdir_deletion import BATCH_SESSIONS
from infra.log.row import MAX_POSITION
from infra.readmodels.checkpoint import CHECKPOINT, Checkpoint
from infra.readmodels.pager import Pager
from projections.sessions.sessions import ALL_SESSIONS, SESSIONS, SESSIONS_OF_PROJECT, sessions
from tests.harness.agents import Agent, body, listed_sessions, reorder_sessions
from tests.harness.model import Say
from tests.harness.people import position, refused
from tests.harness.seeding import seed_sessions
from tests.harness.waiting import wait_for


def new_project(owner, work):
    return body(owner.post("/projects", json={"cwd": str(work)}))["project_id"]


def ids_in(entries):
    return [entry["summary"]["session_id"] for entry in entries]


def test_pages_follow_the_order_with_delegates_last(owner, agent, work):
    project_id = new_project(owner, work)
    parent, outside = agent("noted", child=["helped"]), agent()
    early = parent.child(body(parent.delegate(background=True)))
    body(owner.post(f"/projects/{project_id}/sessions", json={"session_id": parent.id}))
    late = parent.child(body(parent.delegate(background=True)))
    a, b, c = (
        body(owner.post("/sessions", json={"project_id": project_id}))["metadata"]["session_id"]
        for _ in range(3)
    )
    body(Agent(owner, b).send("PUT", "/presentation", title=None, pinned=True, expected_version=0))

    pages, url = [], f"/sessions?project_id={project_id}&limit=2"
    while url:
        answer = owner.get(url)
        pages.append(ids_in(body(answer)))
        url = answer.links.get("next", {}).get("url")
    assert pages == [[b, parent.id], [a, c], [early.id, late.id]]

    # A link keeps its place when the last item of its page moves to the start of the list.
    link = owner.get(f"/sessions?project_id={project_id}&limit=3").links["next"]["url"]
    body(Agent(owner, a).send("PUT", "/presentation", title=None, pinned=True, expected_version=0))
    assert ids_in(body(owner.get(link))) == [c, early.id, late.id]

    def after(id):
        return owner.get("/sessions", params={"project_id": project_id, "after": id})

    assert body(after(late.id)) == []
    body(Agent(owner, a).send("DELETE"))
    for id in (a, outside.id, "no id"):
        assert refused(after(id)) == (400, "VALIDATION_ERROR")
    body(owner.delete(f"/projects/{project_id}"))
    assert body(owner.get("/sessions", params={"project_id": project_id})) == []


@pytest.mark.parametrize("listed", [ALL_SESSIONS, SESSIONS_OF_PROJECT])
def test_a_late_page_takes_sqlite_no_more_steps_than_an_early_one(listed):
    engine = create_engine("sqlite://")
    sessions.tables.create_all(engine)
    CHECKPOINT.create(engine)
    same = {"section": 1, "count": 1, "behavior": "direct", "root_project_id": "project"}
    with engine.connect() as connection:
        connection.execute(CHECKPOINT.insert(), Checkpoint()._asdict())
        rows = [same | {"id": str(number), "sort_order": number} for number in range(500)]
        connection.execute(SESSIONS.insert(), rows)

        def steps_after(id):
            steps, driver = [], connection.connection.driver_connection
            driver.set_progress_handler(lambda: steps.append(1), 1)
            page = Pager(b"key", 20).page(listed.listing, after=id, project_id="project")
            assert driver.execute(*page.bound("sqlite")).fetchall()
            return len(steps)

        assert steps_after("0") >= steps_after("400") > 20


def test_a_reorder_is_one_event_and_raises_the_versions_of_those_that_move(server, owner, work):
    with server.deployment.store() as store:
        seed_sessions(store, new_project(owner, work), 5)
        # Other tests may have left gaps, which this closes.
        body(reorder_sessions(owner, list(listed_sessions(owner))))
        before, head = listed_sessions(owner), store.recorder.head()
        *kept, a, b, c, d = before
        answer = reorder_sessions(owner, [*kept, c, a, b, d])
        written = store.recorder.between(head, position(answer))
    assert len([row for row in written if row.aggregate.startswith("shelf:")]) == 1
    after = listed_sessions(owner)
    assert (list(after), list(after.values())) == ([*kept, c, a, b, d], body(answer)["sessions"])
    assert [summary["sort_order"] for summary in after.values()] == list(range(len(after)))
    rises = {
        id: after[id]["presentation_version"] - before[id]["presentation_version"] for id in after
    }
    assert rises == dict.fromkeys(before, 0) | {a: 1, b: 1, c: 1}


@pytest.mark.sqlite_only
def test_only_its_own_deletion_releases_a_sessions_stream(owner, agent):
    followed = agent()

    def retitle(version):
        fields = {"title": f"Title {version}", "pinned": False, "expected_version": version}
        body(followed.send("PUT", "/presentation", **fields))
        assert stream.take(1)[0].data["event"]["title"] == fields["title"]

    with (
        mock.patch.object(Hub, "join", autospec=True, side_effect=Hub.join) as join,
        followed.follow() as stream,
    ):
        stream.take(1 + len(followed.envelopes()))
        wait_for(lambda: join.called)
        retitle(0)
        joins = join.call_count
        body(agent().send("DELETE"))
        retitle(1)
        assert join.call_count == joins
        body(followed.send("DELETE"))
        assert list(stream)[-1].event == "closed"


@pytest.mark.parametrize("fate", ["keep", "delete"])
def test_a_large_project_is_deleted_in_small_commits(server, owner, work, fate):
    project_id = new_project(owner, work)
    with server.deployment.store() as store:
        ids, head = seed_sessions(store, project_id, 3 * BATCH_SESSIONS), store.recorder.head()
        answer = body(owner.delete(f"/projects/{project_id}", params={"sessions": fate}))
        rows = store.recorder.between(head, MAX_POSITION)
    assert answer["released_session_ids" if fate == "keep" else "deleted_session_ids"] == ids
    changed = Counter(
        row.command_id
        for row in rows
        if row.aggregate.partition(":")[2] in ids and row.name.startswith("agent_session.")
    )
    assert list(changed.values()) == [BATCH_SESSIONS] * 3
    left = {id: one["project_id"] for id, one in listed_sessions(owner).items() if id in ids}
    assert left == (dict.fromkeys(ids) if fate == "keep" else {})


@pytest.mark.sqlite_only
def test_a_large_project_is_kept_if_a_late_sessions_run_cannot_be_stopped(
    server, owner, agent, work
):
    project, never = f"/projects/{(project_id := new_project(owner, work))}", threading.Event()
    with server.deployment.store() as store:
        ids = seed_sessions(store, project_id, BATCH_SESSIONS)
    running = agent(Say("held", gate=never))
    body(owner.post(f"{project}/sessions", json={"session_id": running.id}))
    running.prompt()
    wait_for(lambda: running.asked)
    with mock.patch.object(deleting, "wait_until", side_effect=TimeoutError):
        assert refused(owner.delete(f"{project}?sessions=delete")) == (409, "RUN_NOT_STOPPED")
    first_chat = owner.post("/sessions", json={"project_id": project_id, "first_chat": True})
    assert body(first_chat)["metadata"]["session_id"] == ids[0]
    deleted = body(owner.delete(f"{project}?sessions=delete"))["deleted_session_ids"]
    assert (deleted, refused(running.send("GET"))) == ([*ids, running.id], (404, "NOT_FOUND"))
    never.set()


def test_a_deletion_goes_on_after_a_crash(embedded, work):
    server = embedded.serve()
    owner, (worker,) = server.bootstrap(), server.children()
    project_id = new_project(owner, work)
    with embedded.store() as store, ThreadPoolExecutor(1) as threads:
        ids = seed_sessions(store, project_id, 20 * BATCH_SESSIONS)

        def deleted():
            return store.recorder.between(0, MAX_POSITION, ["agent_session.deleted"])

        body(owner.get("/sessions?limit=1"))  # The deletion needs this read model to be caught up.
        embedded.freeze(worker)  # Otherwise it might finish the deletion before the crash.
        threads.submit(owner.delete, f"/projects/{project_id}?sessions=delete")
        wait_for(deleted)
        server.discard()
        assert len(deleted()) < len(ids)
        owner = owner.on(embedded.serve())
        wait_for(lambda: store.recorder.between(0, MAX_POSITION, ["workdir_deletion.completed"]))
        assert [row.aggregate.partition(":")[2] for row in deleted()] == ids
    assert (body(owner.get("/sessions")), body(owner.get("/projects"))) == ([], {"projects": []})
