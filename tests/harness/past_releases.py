"""Past releases of Threadlog, taken from git history and run as real processes.

Each gets a virtual environment of its own. That borrows the libraries that are installed for the
tests, but not today's source, so the release's own child processes run the old code too. Nothing
here knows how the modules of any release are laid out.
"""

import json
import subprocess
import sysconfig
import tomllib
import venv
from pathlib import Path

import psutil

from infra.runtime.locks import file_lock
from infra.settings import RATE_LIMITS
from tests.harness.forks import Forkable, Nursery, python_script
from tests.harness.releases import ROOT, run
from tests.harness.services import find_program

_LOADED_FILES = """
import importlib, json, sys
importlib.import_module(sys.argv[1])
print(json.dumps([getattr(module, "__file__", None) for module in list(sys.modules.values())]))
"""


class PastRelease:
    def __init__(self, version, commit, directory):
        self.version, self.source = version, directory / "source"
        self._interpreter = str(directory / "environment" / "bin" / "python")
        directory.mkdir(exist_ok=True)
        # The processes of a test run share one copy, and so one nursery.
        with file_lock(directory / "lock", wait=True):
            if not self.source.exists():
                _extract(version, commit, self.source)
                _make_environment(directory / "environment", self.source)
        project = tomllib.loads((self.source / "pyproject.toml").read_text("utf-8"))["project"]
        assert project["version"] == version, f"{commit} is release {project['version']}"
        entry_point = project["scripts"]["threadlog"]
        module, function = entry_point.split(":")

        self._python = ["env", "-u", "PYTHONPATH", self._interpreter, "-P"]
        self._nursery = Nursery(self.source, entry_point, self._interpreter)
        command = [*self._python, "-c", f"from {module} import {function}; {function}()"]
        self.threadlog = Forkable(command, self._nursery)
        """The `program` with which a `Deployment` runs this release's command line."""
        known = "".join(file.read_text("utf-8") for file in self.source.glob("infra/**/*.py"))
        # A release refuses to start with a rate limit that it does not have.
        self.threadlog.settings = {
            f"rate_limit_{n.lower()}": None for n in RATE_LIMITS if f'"{n}"' not in known
        }

        self._assert_loads_own_source(module)

    def script(self, file):
        """The `program` with which a `Deployment` runs a script under this release's source."""
        return python_script(file, self._nursery, self._python)

    def _assert_loads_own_source(self, module):
        files = json.loads(run(*self._python, "-c", _LOADED_FILES, module))
        files = [Path(file) for file in files if file]
        assert any(file.is_relative_to(self.source) for file in files)
        elsewhere = [self.source, *_library_folders(), sysconfig.get_path("stdlib")]
        strangers = [file for file in files if not any(map(file.is_relative_to, elsewhere))]
        assert not strangers, f"release {self.version} loads code that is not its own"

    def assert_runs(self, process):
        """Check that a process, and any worker that it has started, runs this release."""
        for one in (psutil.Process(process.pid), *process.children()):
            assert one.cmdline()[0] == self._interpreter, one.cmdline()


def _extract(version, commit, target):
    git = [find_program("git"), "-C", ROOT]
    found = subprocess.run([*git, "cat-file", "-e", f"{commit}^{{commit}}"], capture_output=True)
    assert found.returncode == 0, (
        f"This test runs release {version} from commit {commit}, which git cannot find here. "
        "It needs a clone with the whole history: in a shallow one, run `git fetch --unshallow`."
    )
    target.mkdir()
    run(*git, "archive", "--output", archive := target.with_suffix(".tar"), commit)
    run(find_program("tar"), "-xf", archive, "-C", target)


def _library_folders():
    return [sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]


def _make_environment(directory, source):
    """Make the virtual environment.

    Python does not read the `.pth` files inside a folder that a `.pth` file names. One of those
    is how an editable install makes today's source importable.
    """
    venv.create(directory, symlinks=True)
    (packages,) = directory.glob("lib/python*/site-packages")
    (packages / "release.pth").write_text("\n".join([str(source), *_library_folders()]))
