"""Private PostgreSQL and Redis servers on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from tests.harness.waiting import wait_for

TOOLS = Path(__file__).parents[2] / ".tools" / "bin"
"""Where `.ci/run` puts programs from conda-forge."""


class MissingProgram(Exception):
    pass


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ.get("PATH", ""), *map(str, debian), "/usr/sbin", str(TOOLS)]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found).resolve() if name == "initdb" else Path(found)
    raise MissingProgram(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    """With PostgreSQL's default settings, so every commit is synced."""

    def __init__(self, parent=None, options=(), *, replica_of=None):
        """`replica_of` is the URL of a primary, from which this one then streams."""
        self._options = options
        self.programs = find_program("initdb").parent
        self.directory = Path(tempfile.mkdtemp(prefix="threadlog-postgres-", dir=parent))
        self.port = free_port()
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._as_user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self._as_user:
            shutil.chown(self.directory, "nobody")
        program, *options = (
            ["pg_basebackup", "-d", replica_of, "--write-recovery-conf", "--checkpoint=fast"]
            if replica_of
            else ["initdb", "-U", "threadlog", "-A", "trust", "-E", "UTF8", "--no-locale"]
        )
        subprocess.run(
            [self.programs / program, "-D", self.directory, "--no-sync", *options],
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as_user,
        )
        self.start()

    def start(self):
        def started():
            if self.process is None or self.process.poll() is not None:
                self.process = subprocess.Popen(
                    [self.programs / "postgres", "-D", self.directory, *options],
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                    **self._as_user,
                )
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                return False

        options = ["-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-N", "200", *self._options]
        self.process = None
        wait_for(started, what="PostgreSQL")

    def url(self, database="postgres", through=None):
        return f"postgresql://threadlog@127.0.0.1:{(through or self).port}/{database}"

    def execute(self, sql, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def dump(self, database):
        return subprocess.check_output([self.programs / "pg_dump", self.url(database)])

    def create_database(self, template="template0"):
        name = f"store_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def kill(self):
        family = psutil.Process(self.process.pid).children()
        self.process.kill()
        self.process.wait()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def stop(self, *, immediately=False):
        """Stop immediately a server that may have crashed. PostgreSQL 15 can wait for ever for
        its checkpointer if it is asked for a clean shutdown while it recovers."""
        self.process.send_signal(signal.SIGQUIT if immediately else signal.SIGINT)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(immediately=True)
        shutil.rmtree(self.directory)


class Redis:
    def __init__(self):
        self.program = find_program("redis-server")
        self.port = free_port()
        self._numbers = itertools.count()
        self.start()

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--databases", "1024"]
        self.process = subprocess.Popen(
            [self.program, *options, "--save", ""],
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_for(lambda: accepts(self.port), what="Redis")

    def fresh_url(self):
        return f"redis://127.0.0.1:{self.port}/{next(self._numbers)}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
