"""Who may read a read model that declares private fields, and how an erasure reaches it."""

from contextlib import closing, suppress

import psycopg
import pytest

from infra.readmodels.build import State
from projections.registry import installed
from tests.harness.deployment import everything_stored
from tests.harness.packages import example_source
from tests.harness.people import data, refused
from tests.harness.retention import retain, seed_old_messages
from tests.harness.waiting import wait_for
from workers.audit.installed_builds import InstalledBuilds
from workers.audit.sweeper import BATCH_MESSAGES

# It keeps a text under another form, in a key, and folds no erasure. Only a rebuild removes that.
SHOUTS = """
    model = ReadModel(version=1)
    shouts = model.table("shouts", key={"text": str})

    @model.on("message.posted", private=["content"])
    def shout(event):
        if event["content"]:
            yield shouts.put(text=event["content"].upper())
"""
LABELS = """
    model = ReadModel(version=1)
    labels = model.table("labels", key={"id": str}, columns={"label": str})

    @model.on("channel.created", private=["label"])
    def label(event):
        yield labels.put(id=event.resource_id, label=event["label"])
"""
PATH = "/api/read-models/shouts/shouts"


def erase(owner, path):
    wait_for(lambda: data(owner.post(f"{path}/erase"))["status"] == "completed")


def stored(host):
    """All that the store holds: every file's bytes, or every table of the read model."""
    if not host.postgres:
        return everything_stored(host)
    sql, rows = "SELECT schemaname FROM pg_tables WHERE tablename = 'shouts'", []
    for (schema,) in host.postgres.execute(sql, host.database):
        with suppress(psycopg.errors.UndefinedTable):  # A worker has just dropped it.
            rows += host.postgres.execute(f"TABLE {schema}.shouts", host.database)
    return str(rows)


def builds(host, *names):
    with host.store() as store:
        return [entry for entry in store.catalog.entries() if entry.name in names]


@pytest.mark.sqlite_only
def test_only_an_owner_reads_it_and_on_record(host, packages):
    packages.install("shouts", SHOUTS)
    packages.install("per_day", example_source())
    owner = host.serve().bootstrap()
    member = owner.new_user()
    member.say(member.new_channel("private"), "hush")
    for role in ("admin", "auditor"):
        person = owner.new_user(role)
        assert refused(person.get(PATH)) == (403, "FORBIDDEN")
        assert len(person.everything("/api/read-models/per_day/days")) == 1
    assert owner.everything(PATH) == [{"text": "HUSH"}]
    (read,) = owner.everything("/api/audit-log", action="audit.text_read")
    assert read["actorId"] == owner.id
    assert read["metadata"] == {"resourceType": "read_model", "resourceId": "shouts"}


def test_an_erasure_rebuilds_just_what_was_given_the_values(host, packages):
    for name, source in {"shouts": SHOUTS, "labels": LABELS, "per_day": example_source()}.items():
        packages.install(name, source)
    owner = host.serve().bootstrap()
    member, channel = owner.new_user(), owner.new_channel()
    message = owner.say(channel, "zebra-one")
    member.say(channel, "zebra-two")
    owner.say(channel, "kept")
    assert len(owner.everything(PATH)) == 3 and "ZEBRA-ONE" in stored(host)
    others, counts = builds(host, "labels", "per_day"), builds(host, "per_day")

    erase(owner, f"/api/messages/{message['id']}")
    assert data(owner.get(PATH)) == [{"text": "KEPT"}, {"text": "ZEBRA-TWO"}]
    assert "ZEBRA-ONE" not in stored(host)
    assert builds(host, "labels", "per_day") == others
    erase(owner, member.path)
    assert data(owner.get(PATH)) == [{"text": "KEPT"}]
    assert "ZEBRA" not in stored(host)
    assert builds(host, "per_day") == counts


def test_one_that_cannot_be_rebuilt_neither_keeps_values_nor_blocks_the_erasure(host, packages):
    sources = dict.fromkeys(("removed", "broken", "older"), SHOUTS)
    sources["halts"] = SHOUTS.replace('if event["content"]:', "if True:")  # None has no `upper`.
    for name, source in sources.items():
        packages.install(name, source)
    server = host.serve()
    owner = server.bootstrap()
    message = owner.say(owner.new_channel(), "zebra")
    for name in sources:
        assert owner.everything(f"/api/read-models/{name}/shouts") == [{"text": "ZEBRA"}]
    server.stop()
    packages.uninstall("removed")
    packages.install("broken", "raise ImportError")
    packages.install("older", example_source().replace("version=1", "version=2"))

    erase(owner.on(host.serve()), f"/api/messages/{message['id']}")
    assert "ZEBRA" not in stored(host)
    live = [entry[1:3] for entry in builds(host, *sources) if entry.state is State.LIVE]
    assert set(live) <= {("older", 2)}


@pytest.mark.sqlite_only
def test_a_rebuild_that_does_not_move_is_given_up_on(host, packages):
    packages.install("shouts", SHOUTS)
    host.run("migrate")
    with host.store() as store:  # No worker runs, so the rebuild never moves.
        catalog, projections = store.catalog, installed(store).projections
        live = catalog.find(projections["shouts"], State.LIVE)
        patient = InstalledBuilds(catalog, projections, None)
        assert not any(patient.are_clean() for _ in range(5))
        assert live in catalog.entries() and catalog.find(projections["shouts"], State.BUILDING)
        hasty = InstalledBuilds(catalog, projections, None, stalled_seconds=0)
        wait_for(lambda: hasty.are_clean() or live not in catalog.entries())
        assert not hasty.are_clean()
        catalog.drop(live)
        assert hasty.are_clean()


@pytest.mark.parametrize("engine", ["postgresql"])
def test_an_open_transaction_on_the_view_does_not_hold_up_an_erasure(host, packages):
    packages.install("shouts", SHOUTS)
    owner = host.serve().bootstrap()
    message = owner.say(owner.new_channel(), "zebra")
    owner.everything(PATH)
    with closing(psycopg.connect(host.postgres.url(host.database))) as reader:
        assert reader.execute("SELECT text FROM read_model_shouts.shouts").fetchall() == [
            ("ZEBRA",)
        ]
        erase(owner, f"/api/messages/{message['id']}")
        assert [entry.state for entry in builds(host, "shouts")] == [State.RETIRED, State.LIVE]
        assert "ZEBRA" not in stored(host)
    wait_for(lambda: len(builds(host, "shouts")) == 1)


@pytest.mark.sqlite_only
def test_a_sweep_of_retention_rebuilds_it_once(host, packages):
    packages.install("shouts", SHOUTS)
    owner = host.serve().bootstrap()
    with host.store() as store:
        post = (owner, owner.new_channel(), "zqxjmarker", 9)
        seed_old_messages(store, [post] * (BATCH_MESSAGES + 1))
        assert owner.everything(PATH) == [{"text": "ZQXJMARKER"}]
        last_number = store.catalog.entries()[-1].number
    retain(owner, 1)
    assert [entry.number for entry in builds(host, "shouts")] == [last_number + 1]
    assert "ZQXJMARKER" not in stored(host)
