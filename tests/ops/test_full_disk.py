"""On a real file system that is really full."""

import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from tests.harness.deployment import Deployment
from tests.harness.people import data, refused
from tests.harness.services import Postgres
from tests.harness.waiting import wait_for


@pytest.fixture
def small_disk(processes):
    with TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m,mode=0777", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("mounting a small file system needs root")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(65536))
    yield
    (disk / "ballast").unlink()


def test_writes_fail_clearly_and_it_recovers(small_disk, deployment):
    deployment.settings["data_dir"] = small_disk / "data"
    if postgres := deployment.postgres:
        (space := small_disk / "space").mkdir()
        subprocess.run(["chown", "--reference", postgres.directory, space], check=True)
        postgres.execute(f"CREATE TABLESPACE {deployment.database} LOCATION '{space}'")
        postgres.execute(
            f"ALTER DATABASE {deployment.database} SET TABLESPACE {deployment.database}"
        )
    server = deployment.serve()
    owner = server.bootstrap()
    channel, said = owner.new_channel(), []
    with filled(small_disk):
        while (answer := owner.try_say(channel, f"{len(said)} filling " * 200)).is_success:
            said.append(answer.json()["data"]["message"])
        assert refused(answer) == (503, "STORE_FULL")
        assert [frame.data for frame in owner.replay(channel)] == said
    said.append(owner.say(channel, "room again"))
    wait_for(lambda: owner.get(channel.messages).is_success)
    assert owner.history(channel) == said
    deployment.run("projections", "verify")
    if postgres:
        server.stop()
        postgres.execute(f"DROP DATABASE {deployment.database} WITH (FORCE)")
        postgres.execute(f"DROP TABLESPACE {deployment.database}")


def test_postgresql_has_no_room_for_its_wal(small_disk, tmp_path, redis):
    """It stops altogether, and cannot say why. Nothing that it acknowledged is lost."""
    with Postgres() as postgres, Deployment(tmp_path, postgres, redis) as cluster:
        postgres.stop()
        wal = shutil.move(postgres.directory / "pg_wal", small_disk)
        subprocess.run(["chown", "-R", "--reference", postgres.directory, wal], check=True)
        (postgres.directory / "pg_wal").symlink_to(wal)
        postgres.start()
        owner = cluster.serve().bootstrap()
        channel, said = owner.new_channel(), []

        def post():
            return owner.try_say(channel, "filling " * 400, key=str(len(said)))

        with filled(small_disk):
            while (answer := post()).is_success:
                said.append(data(answer)["message"])
                with suppress(psycopg.Error):
                    postgres.execute("SELECT pg_switch_wal()")
            assert refused(answer)[0] == 503
            assert owner.get("/readyz").status_code == 503
        postgres.stop(immediately=True)
        postgres.start()
        said.append(data(wait_for(lambda: (again := post()).is_success and again))["message"])
        assert owner.history(channel) == said
        assert data(owner.get("/api/audit-log/verify"))["valid"]
        cluster.run("projections", "verify")
