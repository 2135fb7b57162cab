"""The order of sessions and snapshots, while a past release shares a cluster with today's code."""

from concurrent.futures import ThreadPoolExecutor

from commands.identity.membership import Membership, UserRenamed, membership_id
from commands.sessions.workdir_deletion import BATCH_SESSIONS
from infra.log.snapshots import SNAPSHOT_EVENTS
from tests.harness.agents import Agent, body, listed_sessions, reorder_sessions
from tests.harness.people import data
from tests.harness.seeding import seed_events, seed_sessions
from tests.harness.waiting import wait_for
from tests.released.answers import differences


def test_both_releases_serve_sessions_and_an_old_worker_erases_snapshots(
    release, cluster, tmp_path
):
    cluster.start("worker", program=release.threadlog)
    old_node = cluster.serve("--api-only", program=release.threadlog)
    old_node.wait_until_ready()
    old = old_node.bootstrap()

    def new_session(person):
        return body(person.post("/sessions", json={"cwd": str(tmp_path)}))["metadata"]["session_id"]

    a, b, c, pinned, deleted = (new_session(old) for _ in range(5))
    body(reorder_sessions(old, [c, a, deleted, pinned, b]))
    body(Agent(old, deleted).send("DELETE"))
    body(Agent(old, pinned).send("PUT", "/presentation", title="", pinned=True, expected_version=0))

    # Only the old worker runs yet, so it is the one that erases.
    cluster.run("migrate")
    person = old.new_user()
    with cluster.store() as store, ThreadPoolExecutor(1) as threads:
        id = membership_id(person.id, person.me["context"]["organizationId"])
        names = (UserRenamed(user_id=person.id, display_name="Ada") for _ in range(SNAPSHOT_EVENTS))
        seed_events(store, store.recorder.load(Membership, id), names)
        store.recorder.load(Membership, id)
        sql = "SELECT secret, state FROM snapshot_keys LEFT JOIN snapshots USING (aggregate)"
        ((secret, state),) = store.database.rows(sql)
        # The response would wait for today's read models, which have no worker yet.
        erasing = threads.submit(old.post, f"/api/users/{person.id}/erase")
        wait_for(lambda: store.database.rows(sql)[0][0] != secret)
        assert (bool(state), store.database.rows(sql)[0][1]) == (True, None)

        cluster.start("worker")
        new_node = cluster.serve("--api-only")
        new_node.wait_until_ready()
        assert erasing.result().is_success
        new = old.on(new_node)
        assert not [*differences(body(old.get("/sessions")), body(new.get("/sessions")), "list")]

        project_id = body(new.post("/projects", json={"cwd": str(tmp_path)}))["project_id"]
        seed_sessions(store, project_id, BATCH_SESSIONS + 1)
    body(new.delete(f"/projects/{project_id}?sessions=delete"))
    assert body(old.get("/projects")) == {"projects": []}
    body(reorder_sessions(new, [b, c, a]))
    last = new_session(old)
    assert listed_sessions(old).keys() == {a, b, c, last}
    assert list(listed_sessions(new)) == [b, c, a, last]
    assert data(new.get("/api/audit-log/verify"))["valid"]
