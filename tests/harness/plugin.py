"""How pytest runs the suite: markers, engines, order, and what the whole run shares."""

import gc
import os
import platform
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import engine as hypothesis_engine

from infra.runtime.processes import tune_process
from tests.harness.forks import forking
from tests.harness.hashing import CHEAP_HASHES_VARIABLE, allow_cheap_hashes
from tests.harness.services import MissingProgram

ENGINES = ["sqlite", "postgresql"]
LONGEST_FILES = [
    *("pressure", "upgrade", "faults", "chaos", "processes", "database_faults", "screens"),
    *("single_sign_on", "rate_limits", "damage", "fuzzing", "installing", "progress", "readme"),
    *("loop", "providers", "real_providers", "chat_agents", "tools", "routes"),
]
MEMORY_DISK, ROOM_NEEDED = Path("/dev/shm"), 4 * 2**30

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis would shrink a failing example for five minutes, and has no setting for that.
hypothesis_engine.MAX_SHRINKING_SECONDS = 10


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    allow_cheap_hashes()
    platform.platform()  # The models' SDKs ask for this, and its first call runs `uname`.
    sys.addaudithook(_refuse_a_quick_tests_process)
    gc.disable()  # Collecting the tests makes much that lasts, and little garbage.
    if not hasattr(config, "workerinput"):  # The workers of xdist inherit the environment.
        os.environ[CHEAP_HASHES_VARIABLE] = "1"
        _keep_temporary_files_in_memory()
        stack = ExitStack()
        stack.enter_context(forking())
        config.add_cleanup(stack.close)


def pytest_collection_finish():
    tune_process()
    gc.enable()


def _keep_temporary_files_in_memory():
    """Each store is synced many times, and no test cuts the power. Set TMPDIR to use a disk."""
    if "TMPDIR" in os.environ or not os.access(MEMORY_DISK, os.W_OK):
        return
    may_hold_programs = not os.statvfs(MEMORY_DISK).f_flag & os.ST_NOEXEC
    if may_hold_programs and shutil.disk_usage(MEMORY_DISK).free > ROOM_NEEDED:
        os.environ["TMPDIR"] = tempfile.tempdir = str(MEMORY_DISK)


def pytest_generate_tests(metafunc):
    chosen = (mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "engine" in metafunc.fixturenames and not any("engine" in names for names in chosen):
        is_sqlite_only = metafunc.definition.get_closest_marker("sqlite_only")
        metafunc.parametrize("engine", ["sqlite"] if is_sqlite_only else ENGINES)


@pytest.fixture(autouse=True)
def _hash_as_marked(request, monkeypatch):
    if request.node.get_closest_marker("shipped_hash"):
        monkeypatch.delenv(CHEAP_HASHES_VARIABLE)


@pytest.fixture(scope="session")
def processes():
    """A test that starts a process needs this fixture, or one that uses it. Others are `quick`."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
        if "processes" in item.fixturenames:
            item.add_marker("slow")
        elif engine != "postgresql":
            item.add_marker("quick")

    def place(item):
        """The longest files go first, so that no process is left with one at the end."""
        name = item.path.stem.removeprefix("test_")
        return LONGEST_FILES.index(name) if name in LONGEST_FILES else len(LONGEST_FILES)

    items.sort(key=place)


_is_test_quick = False


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    global _is_test_quick
    _is_test_quick = item.get_closest_marker("quick") is not None
    return (yield)


def _refuse_a_quick_tests_process(event, _):
    """This keeps the marker true. It does not see the `sh` in which a worker runs a tool."""
    if _is_test_quick and event in ("subprocess.Popen", "tests.fork"):
        pytest.fail("This test starts a process, so it must use the fixture `processes`.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """A missing program skips a test, and says so. In CI, any skip fails."""
    if call.excinfo and call.excinfo.errisinstance(MissingProgram):
        skip = pytest.skip.Exception(str(call.excinfo.value))
        call.excinfo = pytest.CallInfo.from_call(lambda: _raise(skip), call.when).excinfo
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI may skip nothing: {report.longrepr[2]}"
    return report


def _raise(error):
    raise error
