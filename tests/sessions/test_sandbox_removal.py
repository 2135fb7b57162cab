"""A sandbox's own folder is removed if its session is deleted, or was never created."""

import os
from concurrent.futures import ThreadPoolExecutor

import httpx

from infra.ids import new_id
from infra.shells.sandbox import remove_scratch, scratch_path
from tests.harness.agents import body, new_agent
from tests.harness.deployment import THREADLOG, Server
from tests.harness.waiting import wait_for
from workers.jobs.sandbox_cleanup import sweep_sandboxes

SANDBOX = {"enabled": True, "no_mount_cwd": True}


def test_a_crash_after_the_deletion_leaks_no_folder(cluster, model, work):
    api = cluster.start("serve", "--bind", "127.0.0.1:0", "--api-only", kind=Server)
    worker = cluster.start("worker")
    api.wait_until_serving()
    api.wait_until_ready()
    session = new_agent(api.bootstrap(), model, work, "done", sandbox=SANDBOX)
    (folder,) = (cluster.data_dir / "sandboxes").iterdir()
    (folder / "notes").write_text("private")
    worker.kill()
    body(session.send("DELETE"))
    api.kill()
    assert folder.exists()
    cluster.start("worker")
    wait_for(lambda: not folder.exists())


def make_old(folder):
    os.utime(folder, (0, 0))


def test_a_crash_during_the_creation_leaks_no_folder(embedded, work, tmp_path):
    # This stand-in for bubblewrap holds the request until the server has gone.
    bwrap, started = tmp_path / "bwrap", tmp_path / "started"
    bwrap.write_text(f"#!/bin/sh\n: >'{started}'\nwhile read -r line; do :; done\n")
    bwrap.chmod(0o700)
    server = embedded.serve(program=["env", f"PATH={tmp_path}", *THREADLOG])
    owner = server.bootstrap()
    wanted = {"behavior": "direct", "cwd": str(work), "sandbox": SANDBOX}
    with ThreadPoolExecutor(1) as threads:
        creating = threads.submit(owner.post, "/sessions", json=wanted)
        wait_for(started.exists)
        server.discard()
        assert isinstance(creating.exception(), httpx.TransportError)
    (folder,) = (embedded.data_dir / "sandboxes").iterdir()
    make_old(folder)
    embedded.serve()
    wait_for(lambda: not folder.exists(), 10)


def test_the_sweep_removes_only_old_empty_folders_that_have_no_session(embedded, model, work):
    new_agent(embedded.serve().bootstrap(), model, work, "done", sandbox=SANDBOX)
    (in_use,) = (embedded.data_dir.resolve() / "sandboxes").iterdir()
    leaked, just_made, with_files = (scratch_path(embedded.data_dir, new_id()) for _ in range(3))
    from_first_release = in_use.with_name(new_id())
    for folder in (leaked, just_made, with_files, from_first_release):
        folder.mkdir()
    (with_files / "notes").touch()
    for folder in (in_use, leaked, with_files, from_first_release):
        make_old(folder)
    with embedded.store() as store:
        sweep_sandboxes(store, embedded.data_dir)
    assert set(in_use.parent.iterdir()) == {in_use, just_made, with_files, from_first_release}


def test_read_only_folders_are_removed_and_links_are_not_followed(tmp_path):
    scratch, outside = tmp_path / "scratch", tmp_path / "outside"
    (scratch / "cache").mkdir(parents=True)
    outside.mkdir(0o500)
    (scratch / "cache" / "link").symlink_to(outside)
    (scratch / "cache").chmod(0o500)
    for _ in range(2):
        remove_scratch(str(scratch))
    assert not scratch.exists() and outside.stat().st_mode & 0o777 == 0o500
