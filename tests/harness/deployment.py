"""One store, and the real `threadlog` processes that run on it."""

import itertools
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from unittest import mock

import psutil
from prometheus_client.parser import text_string_to_metric_families

from infra.readmodels.build import State
from infra.settings import RATE_LIMITS, load_settings
from infra.store.opening import open_store
from projections.registry import PROJECTIONS
from tests.harness.forks import TODAY, Fork, Forkable, is_forking
from tests.harness.people import PASSWORD, Person
from tests.harness.waiting import wait_for

THREADLOG = [str(Path(sys.executable).with_name("threadlog"))]
"""The installed command. Give it as a `program` to have a process that is not forked."""
FORKABLE_THREADLOG = Forkable(THREADLOG, TODAY)
BOOTSTRAP_TOKEN, METRICS_TOKEN = "a-bootstrap-token", "a-metrics-token"
FOR_TESTS = {"bootstrap_token": BOOTSTRAP_TOKEN, "metrics_token": METRICS_TOKEN}
# Still counted, but out of reach.
FOR_TESTS |= {f"rate_limit_{name.lower()}": "1000000000/hour" for name in RATE_LIMITS}
DEFAULT_LIMITS = {f"rate_limit_{name.lower()}": None for name in RATE_LIMITS}


class Deployment:
    """Under pytest its processes are forks. Benchmarks and examples run the installed command."""

    def __init__(self, directory, postgres=None, redis=None, *, defaults=False, **settings):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.data_dir = self.directory / "data"
        self.postgres = postgres
        self.settings = {"data_dir": self.data_dir} | ({} if defaults else FOR_TESTS)
        if postgres:
            self.database = postgres.create_database()
            self.settings |= {
                "database_url": postgres.url(self.database),
                "redis_url": redis.fresh_url(),
                "blob_url": (self.directory / "blobs").as_uri(),
                "secret_key": secrets.token_hex(32),
            }
        self.settings |= settings
        self.processes = []
        self._numbers = itertools.count(1)

    def environment(self, **settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("THREADLOG_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # The suite starts hundreds of processes.
        ours = self.settings | settings
        return inherited | {
            f"THREADLOG_{k.upper()}": str(v) for k, v in ours.items() if v is not None
        }

    def run(self, *arguments, check=True, typed="", program=None, **settings):
        with (
            TemporaryFile("w+") as given,
            TemporaryFile("w+") as out,
            TemporaryFile("w+") as errors,
        ):
            given.write(typed)
            given.seek(0)
            streams = (given, out, errors)
            status = self.launch(arguments, program, settings, Path.cwd(), streams).wait(600)
            for stream in streams:
                stream.seek(0)
            done = subprocess.CompletedProcess(arguments, status, out.read(), errors.read())
        assert not check or done.returncode == 0, done.stderr
        return done

    def refusal(self, *arguments, **settings):
        """The one line with which a command fails."""
        done = self.run(*arguments, check=False, **settings)
        assert done.returncode != 0, done.stdout
        (line,) = done.stderr.splitlines()
        return line

    def launch(self, arguments, program, settings, cwd, streams):
        settings = settings | getattr(program, "settings", {})
        arguments, environment = list(map(str, arguments)), self.environment(**settings)
        program = program or FORKABLE_THREADLOG
        # Sibling API processes have to import the metrics library anew, so they cannot be forks.
        if is_forking() and isinstance(program, Forkable) and "--processes" not in arguments:
            return program.fork(arguments, environment, cwd, streams)
        files = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        return subprocess.Popen([*program, *arguments], env=environment, cwd=cwd, **files)

    def start(self, *arguments, program=None, kind=None, **settings):
        output = self.directory / f"{next(self._numbers)}-{arguments[0]}.log"
        with Path(os.devnull).open("rb") as nothing, output.open("wb") as file:
            popen = self.launch(arguments, program, settings, self.directory, (nothing, file, file))
        process = (kind or Process)(popen, output)
        self.processes.append(process)
        return process

    def serve(self, *options, port=0, **settings):
        server = self.start(
            "serve", "--bind", f"127.0.0.1:{port}", *options, kind=Server, **settings
        )
        server.wait_until_serving()
        return server

    def start_cluster(self, **settings):
        """Two API nodes, with two workers beside them."""
        self.workers = [self.start("worker", **settings) for _ in range(2)]
        bind = ("serve", "--bind", "127.0.0.1:0", "--api-only")
        nodes = [self.start(*bind, kind=Server, **settings) for _ in range(2)]
        for node in nodes:
            node.wait_until_serving()
            node.wait_until_ready()
        return nodes

    def new_organization(self, server):
        """Its owner, who is no super admin."""
        name = secrets.token_hex(6)
        self.run("org", "create", name, "--owner", f"{name}@example.com", typed=PASSWORD + "\n")
        return server.stranger().sign_in(f"{name}@example.com")

    def status(self, **settings):
        return json.loads(self.run("projections", "status", "--json", **settings).stdout)

    def as_environment(self, **settings):
        """Give this process the environment that the deployment's own processes have."""
        return mock.patch.dict(os.environ, self.environment(**settings), clear=True)

    @contextmanager
    def store(self):
        """The same store, opened in this process."""
        with self.as_environment():
            settings = load_settings()
        with open_store(settings, create=True) as store:
            yield store

    def freeze(self, worker):
        """At a moment when it cannot be holding SQLite's one write lock."""
        with self.store() as store, store.recorder.ordering_lock():
            worker.suspend()
            wait_for(lambda: worker.status() == psutil.STATUS_STOPPED)

    def tamper(self, name, **values):
        """Change every row of a read model's main table, behind its projection's back."""
        projection = PROJECTIONS[name]
        with self.store() as store:
            build = store.catalog.open(store.catalog.find(projection, State.LIVE))
            with closing(build), build.database.transaction() as connection:
                build.scoped(connection).execute(
                    projection.tables.tables[name].update().values(values)
                )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.discard()
        # Others may take over from one that crashes, and so let its test pass.
        crashes = [
            line
            for process in self.processes
            for line in process.output.splitlines()
            if '"event": "the command failed"' in line
        ]
        assert not crashes, crashes[0]


class Process:
    def __init__(self, popen, output):
        self.popen, self.pid, self._output = popen, popen.pid, output

    @property
    def output(self):
        return self._output.read_text(errors="replace")  # A backup may be written to it.

    def children(self):
        found = psutil.Process(self.pid).children(recursive=True)
        for pid in self.popen.workers() if isinstance(self.popen, Fork) else ():
            with suppress(psutil.NoSuchProcess):
                found += [worker := psutil.Process(pid), *worker.children(recursive=True)]
        return found

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(15)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def discard(self):
        if self.popen.poll() is None:
            family = self.children()
            self.kill()
            for child in family:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            # Until a killed process has ended, it still holds its locks on the store.
            wait_for(lambda: all(map(is_gone, family)), what="the killed processes to end")


class Server(Process):
    def wait_until_serving(self):
        def announced():
            assert self.popen.poll() is None, self.output
            return re.search(r"serving on (http://\S+:(\d+))", self.output)

        found = wait_for(announced, 60, "the server to start")
        self.url, self.port = found[1], int(found[2])

    def wait_until_ready(self):
        wait_for(lambda: self.stranger().get("/readyz").is_success, what="/readyz")

    def stranger(self):
        return Person(self.url)

    def metric(self, name, /, **labels):
        """The sum of its samples that have these labels; None if there are none."""
        headers = {"Authorization": f"Bearer {METRICS_TOKEN}"}
        lines = self.stranger().get("/metrics", headers=headers).text.splitlines(keepends=True)
        wanted = "".join(line for line in lines if line.startswith(name))  # Parsing is slow.
        families = text_string_to_metric_families(wanted)
        samples = (sample for family in families for sample in family.samples)
        found = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return sum(found) if found else None

    def bootstrap(self):
        return self.stranger().bootstrap(BOOTSTRAP_TOKEN)


def files_under(folder):
    """The bytes of each file, by its path, though a running server may be removing some."""

    def read():
        with suppress(FileNotFoundError):
            return [{path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}]

    return wait_for(read, what=f"the files under {folder}")[0]


def everything_stored(deployment):
    """The bytes of a store's files, and on PostgreSQL a dump of its database too."""
    postgres = deployment.postgres
    folder = deployment.directory / "blobs" if postgres else deployment.data_dir

    def read():
        # A worker may drop a build meanwhile, and then the store is read again.
        with suppress(subprocess.CalledProcessError):
            parts = [*files_under(folder).values()]
            if postgres:
                parts.append(postgres.dump(deployment.database))
            return b"".join(parts).decode("latin-1")

    return wait_for(read, what="the store's contents")


def led_by(worker):
    """The read models that a worker leads, by its own account."""
    said = re.findall(r'"build": "([a-z]+)_v.*"event": "(leading|handed over)"', worker.output)
    return {name for name, event in dict(said).items() if event == "leading"}


def remove(directory):
    """In one step, since the worker removes and makes files as soon as it misses one."""
    shutil.rmtree(directory.rename(directory.with_name("removed")))


def is_gone(process):
    try:
        # A process shows as a zombie once its main thread ends, while others may hold its files.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True
