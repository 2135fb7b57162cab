"""Snapshots: they load what a replay would, and are ignored or erased whenever they must be."""

import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from commands.identity.membership import Membership, UserRenamed, membership_id
from infra.ids import new_id
from infra.log import snapshots
from infra.log.codec import decode
from infra.log.erasures import scrub
from infra.log.fence import append_fence
from infra.log.model import EVENTS, Aggregate, Event, private
from infra.log.row import MAX_POSITION
from infra.log.snapshots import SNAPSHOT_EVENTS
from infra.log.state import decode_state, encode_state
from tests.harness.people import data
from tests.harness.releases import make_release, run
from tests.harness.seeding import seed_events
from tests.harness.waiting import wait_for
from tests.log.test_samples import SAMPLES
from tests.log.test_write_path import Gate

LONG = 2 * SNAPSHOT_EVENTS + 3


class Diary(Aggregate, kind="test_diary"):
    first_words: str | None = None


class Written(Event[Diary], name="test.written"):
    words: str | None = private()

    def apply(self, diary):
        if self.originator_version == 1:
            diary.first_words = self.words


def new_diary(store, length=LONG):
    return seed_events(
        store, Diary(new_id(), "tenant"), (Written(words="dear") for _ in range(length))
    )


def load(store, diary):
    """Return the loaded diary, and how many events were applied to get it."""
    with mock.patch.object(Written, "apply", autospec=True, side_effect=Written.apply) as apply:
        return store.recorder.load(Diary, diary.id), apply.call_count


def erase_first_words(store, diary):
    scrub(store.recorder, [store.recorder.select_events(diary.key, limit=1)[0].row])


def write(store, sql, *values):
    assert store.database.rows(f"{sql} RETURNING 1", *values)


def exactly(value):
    """A form of a state that tells apart what `==` does not: types, and the order of a dict."""
    if isinstance(value, frozenset):
        return frozenset(map(exactly, value))
    if isinstance(value, dict):
        return [(exactly(key), exactly(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), tuple(map(exactly, value))
    names = getattr(value, "__dataclass_fields__", None)
    return type(value), [exactly(getattr(value, name)) for name in names] if names else value


@pytest.mark.parametrize("erased", [False, True])
def test_a_snapshot_and_later_events_equal_a_replay_for_every_kind(erased):
    histories = defaultdict(list)
    for row in SAMPLES:
        histories[row.aggregate].append(decode(row._replace(private="{}") if erased else row))
    kinds = {event.AGGREGATE for name, event in EVENTS.items() if not name.startswith("test.")}
    assert {events[0].AGGREGATE for events in histories.values()} == kinds
    for events in histories.values():
        replayed, from_snapshots = None, []
        for event in events:
            replayed = event.mutate(replayed)
            from_snapshots = [event.mutate(state) for state in from_snapshots]
            from_snapshots.append(decode_state(type(replayed), encode_state(replayed)))
            for state in from_snapshots:
                assert exactly(vars(state)) == exactly(vars(replayed)), event.TOPIC


def test_decoding_makes_only_the_types_that_annotations_name():
    with pytest.raises(KeyError):
        decode_state(Diary, '["dict", "first_words", ["pathlib.PosixPath", "x"]]')
    diary = Diary("id", "tenant")
    diary.first_words = {"a set"}
    with pytest.raises(TypeError, match="no annotation"):
        encode_state(diary)


def test_a_load_applies_only_the_events_after_the_snapshot(store):
    diary = new_diary(store)
    first, applied = load(store, diary)
    assert (first.version, applied) == (LONG, LONG)
    seed_events(store, diary, [Written(words="more")])
    again, applied = load(store, diary)
    assert (again.first_words, again.version, applied) == ("dear", LONG + 1, 1)
    seed_events(store, again, (Written(words="more") for _ in range(SNAPSHOT_EVENTS)))
    assert [load(store, diary)[1] for _ in range(2)] == [SNAPSHOT_EVENTS + 1, 0]

    short = new_diary(store, SNAPSHOT_EVENTS - 1)
    load(store, short)
    assert store.database.rows("SELECT aggregate FROM snapshot_keys") == [(diary.key,)]


def test_a_snapshot_that_cannot_be_trusted_is_ignored_and_replaced(store):
    diary, other = new_diary(store), new_diary(store)
    load(store, other)

    def change(sql, *values):
        return lambda: write(store, f"UPDATE {sql} WHERE aggregate = ?", *values, diary.key)

    def fence():
        with store.recorder.ordering_lock() as connection:
            append_fence(store.recorder, connection, "automatic")

    def replace_last_event():
        last = store.recorder.select_events(diary.key, desc=True, limit=1)[0].row
        write(store, "DELETE FROM events WHERE position = ?", last.position)
        store.recorder.append([last._replace(command_id=new_id())], [])

    ((others_state,),) = store.database.rows("SELECT state FROM snapshots")
    load(store, diary)
    with mock.patch.object(Diary, "CODE_DIGEST", Diary.CODE_DIGEST):
        for spoil in (
            change("snapshots SET state = 'not hexadecimal'"),
            change("snapshots SET state = substr(state, 1, 60)"),
            change("snapshots SET state = ?", others_state),
            change("snapshots SET version = version - 1"),
            change("snapshots SET version = version + 1"),
            change("snapshot_keys SET secret = 'another'"),
            lambda: setattr(Diary, "CODE_DIGEST", "of another release"),
            replace_last_event,
            fence,
        ):
            spoil()
            found, applied = load(store, diary)
            assert (found.first_words, found.version, applied) == ("dear", LONG, LONG)
            assert load(store, diary)[1] == 0
    with store.database.transaction() as connection:
        connection.exec_driver_sql("DROP TABLE snapshots")
    assert load(store, diary)[1] == LONG


def test_any_change_to_the_code_changes_its_digest(tmp_path, processes):

    def digest(*changed):
        make_release(folder := tmp_path / new_id(), [(name, None, "\n") for name in changed])
        script = "from commands.chat.thread import Thread; print(Thread.CODE_DIGEST)"
        return run(sys.executable, "-c", script, cwd=folder)

    assert digest() == Membership.CODE_DIGEST
    digests = {digest("commands/scopes.py"), digest("infra/clock.py"), Membership.CODE_DIGEST}
    assert len(digests) == 3


def test_an_erasure_destroys_the_key_of_every_copy(store):
    diary = new_diary(store)
    load(store, diary)
    (copy,) = store.database.rows("SELECT * FROM snapshots")
    erase_first_words(store, diary)
    assert store.database.rows("SELECT * FROM snapshots") == []
    write(store, "INSERT INTO snapshots VALUES (?, ?, ?)", *copy)
    assert load(store, diary)[0].first_words is None


@pytest.mark.sqlite_only
def test_no_byte_of_a_destroyed_key_stays_in_the_files(deployment, store):
    # The keys are enough to fill several pages, so SQLite has had to split some.
    diaries = [new_diary(store, SNAPSHOT_EVENTS) for _ in range(100)]
    for diary in diaries:
        store.recorder.load(Diary, diary.id)
    keys = [key.encode() for (key,) in store.database.rows("SELECT secret FROM snapshot_keys")]

    def left():
        with store.database.temporary_copy(deployment.directory) as copy:
            content = copy.read()
        # Another process reads them, since closing a file would drop this one's locks on it.
        files = list(deployment.data_dir.glob("log.db*"))
        content += subprocess.check_output(["cat", *files])
        return sum(text in content for text in [*keys, b"dear"])

    assert left() == len(diaries) + 1
    scrub(store.recorder, store.recorder.between(0, MAX_POSITION))
    assert store.recorder.purge_old_pages()
    assert left() == 0


def test_a_snapshot_that_is_being_taken_during_an_erasure_is_not_kept(store):
    diary = new_diary(store)
    gate = Gate(snapshots, "encode_state")
    with ThreadPoolExecutor(1) as threads:
        loading = threads.submit(store.recorder.load, Diary, diary.id)
        assert gate.reached.wait(30)
        erase_first_words(store, diary)
        gate.opened.set()
        assert loading.result().first_words == "dear"
    assert store.database.rows("SELECT * FROM snapshots") == []


def test_a_first_key_waits_for_an_erasure_that_is_committing(cluster):
    with cluster.store() as store, ThreadPoolExecutor(1) as threads:
        diary = new_diary(store)
        with store.database.transaction() as connection:
            # This runs the trigger now, which is otherwise the first thing that the commit does.
            connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")
            connection.exec_driver_sql("UPDATE events SET private = '{}'")
            loading = threads.submit(store.recorder.load, Diary, diary.id)
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
            wait_for(lambda: loading.done() or store.database.rows(waiting))
        loading.result()
        assert load(store, diary)[0].first_words is None


def test_a_worker_takes_snapshots_and_an_audit_checks_them(in_process):
    owner = in_process.serve().bootstrap()
    id = membership_id(owner.id, owner.me["context"]["organizationId"])
    with in_process.store() as store:
        member = store.recorder.load(Membership, id)
        names = (UserRenamed(user_id=owner.id, display_name="Ada") for _ in range(SNAPSHOT_EVENTS))
        seed_events(store, member, names)
        wait_for(lambda: store.database.rows("SELECT 1 FROM snapshots"))
        assert data(owner.get("/api/audit-log/verify"))["valid"]

        # A snapshot is taken while a row is altered, and is put back after the row is repaired.
        last = store.recorder.select_events(member.key, desc=True, limit=1)[0].row
        set_private = "UPDATE events SET private = ? WHERE position = ?"
        write(store, set_private, last.private.replace("Ada", "Eve"), last.position)
        store.recorder.load(Membership, id)
        ((secret,),) = store.database.rows("SELECT secret FROM snapshot_keys")
        (snapshot,) = store.database.rows("SELECT * FROM snapshots")
        write(store, set_private, last.private, last.position)
        write(store, "UPDATE snapshot_keys SET secret = ?", secret)
        write(store, "INSERT INTO snapshots VALUES (?, ?, ?)", *snapshot)
    found = data(owner.get("/api/audit-log/verify"))["firstBreak"]
    assert (found["position"], "snapshot" in found["reason"]) == (last.position, True)
