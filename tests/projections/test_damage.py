"""A read model that is damaged while it serves is rebuilt, with no operator."""

import sqlite3
from contextlib import closing

import pytest

from infra.database.base import StoreDamaged
from infra.readmodels.build import State
from projections.registry import PROJECTIONS
from tests.harness.deployment import Deployment, remove
from tests.harness.people import data, refused
from tests.harness.releases import make_release
from tests.harness.services import Postgres
from tests.harness.waiting import wait_for
from workers.projections.projector import MAX_BUILDS_AN_HOUR

RAISE_CORRUPTED = "DO $$ BEGIN RAISE 'invalid page' USING ERRCODE = 'XX001'; END $$"


class Chat:
    def __init__(self, deployment, **options):
        self.deployment = deployment
        self.start(**options)
        self.owner = self.server.bootstrap()
        self.channel = self.owner.new_channel()
        self.owner.say(self.channel, "kept")
        assert self.contents() == ["kept"]

    def start(self, **options):
        self.server = self.deployment.serve(**options)

    def list(self):
        return self.owner.on(self.server).get(self.channel.messages)

    def contents(self):
        return [message["content"] for message in data(self.list())]

    def live(self, name="messages"):
        with self.deployment.store() as store:
            return store.catalog.find(PROJECTIONS[name], State.LIVE)

    def status(self):
        (row,) = [row for row in self.deployment.status() if row["name"] == "messages"]
        return row

    def assert_rebuilt(self, damaged):
        wait_for(lambda: self.live() not in (None, damaged), what="a new build")
        assert self.contents() == ["kept"]
        assert self.status()["state"] == "live" and "a read model is damaged" in self.server.output
        self.server.wait_until_ready()


def file_of(deployment, entry):
    return deployment.data_dir / "read-models" / f"{entry.label}.db"


@pytest.mark.parametrize("damage", ["a page", "a letter"])
def test_damage_that_only_readers_meet(embedded, damage):
    chat = Chat(embedded)
    file = file_of(embedded, damaged := chat.live())
    chat.server.stop()
    with closing(sqlite3.connect(file)) as database:
        ((page,),) = database.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = 'messages_rows'"
        )
    content = bytearray(file.read_bytes())
    if damage == "a page":
        content[(page - 1) * 4096 : page * 4096] = b"\xff" * 4096
    file.write_bytes(content.replace(b"kept", b"k\xffpt"))
    chat.start()
    assert chat.live() == damaged
    wait_for(lambda: chat.list().is_success)
    chat.assert_rebuilt(damaged)


@pytest.mark.parametrize("lost", ["messages*.db", "messages*.db-wal", "the directory"])
def test_a_file_deleted_while_serving(embedded, lost):
    chat = Chat(embedded)
    damaged, directory = chat.live(), embedded.data_dir / "read-models"
    for file in directory.glob(lost):
        file.unlink()
    if lost == "the directory":
        remove(directory)
    chat.assert_rebuilt(damaged)


def test_jobs_go_on_after_the_read_model_that_lists_them_is_deleted(embedded):
    chat = Chat(embedded)
    before, pending_jobs = chat.live(), chat.live("owed")
    file_of(embedded, pending_jobs).unlink()
    wait_for(lambda: chat.live("owed") not in (None, pending_jobs))
    data(chat.owner.post("/api/ops/projections/messages/rebuild"), 202)
    wait_for(lambda: chat.live() != before, what="the job")


@pytest.mark.parametrize(
    "sql",
    [
        "DROP SCHEMA {0} CASCADE",
        "DROP TABLE {0}.messages",
        "DELETE FROM {0}.checkpoint",
    ],
)
def test_a_schema_or_table_dropped_while_serving(cluster, sql):
    chat = Chat(cluster)
    damaged = chat.live()
    cluster.postgres.execute(sql.format(f"threadlog_{damaged.label}"), cluster.database)
    chat.assert_rebuilt(damaged)


def test_a_page_that_postgresql_finds_corrupt(tmp_path, redis):
    with Postgres() as postgres, Deployment(tmp_path, postgres, redis) as cluster:
        chat = Chat(cluster)
        table = f"threadlog_{(damaged := chat.live()).label}.messages"
        ((path,),) = postgres.execute(f"SELECT pg_relation_filepath('{table}')", cluster.database)
        postgres.stop()  # Or it would go on reading the page from memory.
        (postgres.directory / path).write_bytes(b"\xff" * 8192)
        postgres.start()
        wait_for(lambda: chat.list().is_success)
        chat.assert_rebuilt(damaged)


def test_the_status_tells_the_truth_until_migrate_rebuilds(deployment):
    chat = Chat(deployment)
    damaged = chat.live()
    chat.server.stop()
    if postgres := deployment.postgres:
        postgres.execute(f"DROP TABLE threadlog_{damaged.label}.messages", deployment.database)
    else:
        file_of(deployment, damaged).unlink()
    row = chat.status()
    assert row["state"] == "missing" and damaged.label in row["error"]
    assert "messages: built" in deployment.run("migrate").stdout
    assert chat.status()["state"] == "live"


def test_a_corrupt_log_is_not_blamed_on_a_read_model(cluster):
    cluster.run("migrate")
    with cluster.store() as store:
        entry = store.catalog.find(PROJECTIONS["messages"], State.LIVE)
        with pytest.raises(StoreDamaged), store.catalog.leading(store.catalog.open(entry)):
            store.database.rows(RAISE_CORRUPTED)
        assert entry in store.catalog.entries()


def test_a_query_that_names_no_table_causes_no_rebuild(deployment, tmp_path):
    bound = "return query.bound(self.database.engine.name)"
    mistaken = f"""if __import__("os").path.exists("mistake") and query.values:
            return "SELECT * FROM typo", ()
        {bound}"""
    release = make_release(tmp_path / "release", [("infra/readmodels/build.py", bound, mistaken)])
    chat = Chat(deployment, program=release)
    before = chat.live()
    (deployment.directory / "mistake").touch()
    assert refused(chat.list()) == (503, "PROJECTION_BEHIND")
    assert chat.live() == before


def test_a_read_model_that_is_damaged_every_time_is_not_rebuilt_for_ever(embedded):
    chat = Chat(embedded)

    def times_damaged():
        chat.list()  # A reader notices sooner than an idle worker.
        return chat.server.output.count("a read model is damaged")

    for count in range(MAX_BUILDS_AN_HOUR):
        file_of(embedded, wait_for(chat.live)).unlink()
        wait_for(lambda count=count: times_damaged() > count)
    assert refused(chat.list()) == (503, "PROJECTION_BEHIND")
    assert chat.status()["state"] == "missing" and "keeps being damaged" in chat.server.output
    embedded.run("migrate")
    assert chat.contents() == ["kept"]


def test_a_node_stays_in_service_while_a_read_model_is_missing(cluster):
    node, _ = cluster.start_cluster()
    for worker in cluster.workers:
        worker.stop()
    with cluster.store() as store:
        store.catalog.drop(next(one for one in store.catalog.entries() if one.name == "search"))
    answer = node.stranger().get("/readyz")
    missing = [check["name"] for check in answer.json()["checks"] if not check["ready"]]
    assert (answer.status_code, missing) == (200, ["projection:search"])
