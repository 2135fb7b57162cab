"""The log's files are deleted, moved or replaced under a running server."""

import shutil

import pytest

from infra.database.base import OutcomeUnknown
from infra.database.open_files import OpenFiles
from projections.registry import PROJECTIONS
from tests.harness.deployment import remove
from tests.harness.people import refused
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for


def replace(file):
    shutil.copy(file, file.with_name("copy")).replace(file)


LOSSES = {
    "log deleted": lambda data: (data / "log.db").unlink(),
    "log replaced": lambda data: replace(data / "log.db"),
    "log overwritten": lambda data: (data / "log.db").write_bytes(b""),
    "WAL replaced": lambda data: replace(data / "log.db-wal"),
    "directory removed": remove,
}


def chatting(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    owner.say(channel, "before")
    return server, owner, channel


def assert_refusing(server, owner, channel):
    status, code = refused(owner.try_say(channel, "refused"))
    assert status == 503 and code in ("STORE_UNAVAILABLE", "OUTCOME_UNKNOWN")
    assert [owner.get(path).status_code for path in ("/health", "/readyz")] == [503, 503]
    assert refused(owner.try_say(channel, "refused again")) == (503, "STORE_UNAVAILABLE")
    assert server.metric("threadlog_store_up") == 0
    assert "the log is not where it was opened" in server.output


def acknowledged(owner, channel):
    """The first refused post may have been under way, and so have been made."""
    return [m["content"] for m in owner.history(channel) if m["content"] != "refused"]


@pytest.mark.parametrize("loss", LOSSES)
def test_no_post_is_acknowledged_and_health_says_so(embedded, loss):
    server, owner, channel = chatting(embedded)
    LOSSES[loss](embedded.data_dir)
    assert_refusing(server, owner, channel)


def test_a_directory_that_is_moved_back_serves_again(embedded):
    server, owner, channel = chatting(embedded)
    (worker,) = server.children()
    moved = embedded.data_dir.rename(embedded.directory / "moved")
    assert_refusing(server, owner, channel)
    wait_for(lambda: server.output.count("projection paused") >= len(PROJECTIONS))
    assert "failed to start" not in server.output
    worker.kill()
    wait_for(lambda: "there is no store" in server.output)
    assert not embedded.data_dir.exists()
    moved.rename(embedded.data_dir)
    owner.say(channel, "after")
    wait_for(lambda: owner.get(channel.messages).is_success)
    assert acknowledged(owner, channel) == ["before", "after"]


@pytest.mark.parametrize("files", ["log.db-wal", "log.db-shm", "log.db-*"])
def test_what_a_deleted_wal_held_survives_even_a_crash(embedded, files):
    server, owner, channel = chatting(embedded)
    for file in embedded.data_dir.glob(files):
        file.unlink()
    assert_refusing(server, owner, channel)
    # A command with a WAL of its own would overwrite the server's commits, or lose its own.
    assert "stop the server first" in embedded.refusal("migrate")
    server.discard()
    assert acknowledged(owner.on(embedded.serve()), channel) == ["before"]


def test_a_write_between_two_checks_is_not_acknowledged(embedded, monkeypatch):
    server, owner, channel = chatting(embedded)
    server.stop()
    with embedded.store() as store:
        seed_messages(store, [(owner, channel, "kept")])
        monkeypatch.setattr(OpenFiles, "is_check_due", lambda _: False)
        (embedded.data_dir / "log.db").unlink()
        with pytest.raises(OutcomeUnknown):
            seed_messages(store, [(owner, channel, "lost")])
        with pytest.raises(OutcomeUnknown):
            store.vault.put("id", "lost")
