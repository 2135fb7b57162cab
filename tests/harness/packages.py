"""Read models that look installed to this process, or to those that it starts, but to no other."""

import importlib
import secrets
import sys
from textwrap import dedent

from tests.harness.releases import ROOT

EXAMPLE = ROOT / "examples/messages_per_day"
PREAMBLE = "import sys\nfrom datetime import date\nfrom threadlog import ReadModel\n"


def example_source():
    return (EXAMPLE / "messages_per_day.py").read_text("utf-8")


class Packages:
    """A folder that holds what pip would write. A store that is opened later finds its packages."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def install(self, name, source, package=None):
        # Each version gets a module of its own, since this process has imported the earlier one.
        module, package = f"read_model_{secrets.token_hex(4)}", package or name
        (self.folder / f"{module}.py").write_text(PREAMBLE + dedent(source))
        (info := self._info(package)).mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            f"[threadlog.projections]\n{name} = {module}:model\n"
        )
        importlib.invalidate_caches()
        for finder in sys.meta_path:
            getattr(finder, "invalidate_caches", lambda: None)()

    def uninstall(self, package):
        (self._info(package) / "entry_points.txt").unlink()

    def _info(self, package):
        return self.folder / f"{package}-1.dist-info"
