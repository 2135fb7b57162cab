"""The fixtures that most tests use, from the cheapest to the dearest.

    world        Aggregates and commands alone, for rules.
    server       A server that tests share, so each keeps to people and channels of its own:
                 `owner`, `member`, `channel` and `outsider`. It runs in this process, unless it is
                 on PostgreSQL or the test also uses `processes`.
    in_process   An empty store on SQLite, whose server and commands run in this process.
    embedded, cluster, deployment
                 An empty store with real processes: on SQLite, on PostgreSQL, and on each in turn.

`server`, `store` and `deployment` run a test on both engines, unless it is marked `sqlite_only`.
"""

from contextlib import ExitStack, closing

import pytest

pytest.register_assert_rewrite("tests.harness")
pytest_plugins = ["tests.harness.plugin", "tests.harness.error_codes"]

import commands.events  # noqa: E402, F401
from tests.harness.deployment import Deployment  # noqa: E402
from tests.harness.in_process import InProcess  # noqa: E402
from tests.harness.model import ModelServer  # noqa: E402
from tests.harness.services import Postgres, Redis  # noqa: E402
from tests.harness.world import World  # noqa: E402


@pytest.fixture
def world():
    return World()


@pytest.fixture(scope="session")
def postgres(processes):
    # Autovacuum would keep visiting the databases of tests that are over. No test crashes this
    # server, so it need not sync.
    with Postgres(options=["--autovacuum=off", "--fsync=off", "--jit=off"]) as server:
        yield server


@pytest.fixture(scope="session")
def redis(processes):
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def model():
    with ModelServer() as server:
        yield server


def _services(request, engine):
    return [] if engine == "sqlite" else map(request.getfixturevalue, ["postgres", "redis"])


@pytest.fixture
def _empty_store(request, engine, tmp_path):
    with Deployment(tmp_path, *_services(request, engine)) as own:
        yield own


@pytest.fixture
def deployment(_empty_store, processes):
    return _empty_store


@pytest.fixture
def store(_empty_store):
    """The store of `deployment`, opened in this process."""
    with _empty_store.store() as opened:
        yield opened


@pytest.fixture
def embedded(tmp_path, processes):
    with Deployment(tmp_path / "embedded") as own:
        yield own


@pytest.fixture
def cluster(tmp_path, postgres, redis):
    with Deployment(tmp_path / "cluster", postgres, redis) as own:
        yield own


@pytest.fixture
def in_process(tmp_path):
    with InProcess(tmp_path / "in-process") as own:
        yield own


@pytest.fixture(scope="session")
def ssh_config(tmp_path_factory):
    return tmp_path_factory.mktemp("ssh") / "config"


class SharedServers:
    """One for each engine, started when a test first asks for it."""

    def __init__(self, kind):
        self._kind, self._running = kind, {}

    def get(self, request, engine):
        if engine not in self._running:
            directory = request.getfixturevalue("tmp_path_factory").mktemp(engine)
            deployment = self._kind(directory, *_services(request, engine))
            server = deployment.serve(ssh_config=request.getfixturevalue("ssh_config"))
            self._running[engine] = server
            server.deployment, server.owner = deployment, server.bootstrap()
        return self._running[engine]

    def close(self):
        with ExitStack() as stack:
            while self._running:
                stack.push(self._running.popitem()[1].deployment)


@pytest.fixture(scope="session")
def _servers_in_process():
    with closing(SharedServers(InProcess)) as servers:
        yield servers


@pytest.fixture(scope="module")
def _servers_apart():
    """They last for one file, since an idle server still polls its store."""
    with closing(SharedServers(Deployment)) as servers:
        yield servers


@pytest.fixture
def no_server_in_process(_servers_in_process):
    """For a test that measures this whole process. The next test to need a server starts one."""
    _servers_in_process.close()


@pytest.fixture(scope="module")
def unused_server(_servers_in_process):
    """For a file that checks the log's head. Others' refusals may be recorded a minute late."""
    _servers_in_process.close()


@pytest.fixture
def server(request, engine, _servers_in_process, _servers_apart):
    is_quick = request.node.get_closest_marker("quick")
    shared = (_servers_in_process if is_quick else _servers_apart).get(request, engine)
    logged_before = len(shared.output)
    yield shared
    assert '"level": "error"' not in shared.output[logged_before:]


@pytest.fixture
def owner(server):
    return server.owner


@pytest.fixture
def member(owner):
    return owner.new_user()


@pytest.fixture
def channel(owner):
    return owner.new_channel()


@pytest.fixture
def outsider(server):
    """The owner of another organization on the shared server."""
    if not hasattr(server, "outsider"):
        server.outsider = server.deployment.new_organization(server)
    return server.outsider
