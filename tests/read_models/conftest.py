import pytest

from tests.harness.in_process import InProcess
from tests.harness.packages import Packages


@pytest.fixture
def packages(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend((installed := Packages(tmp_path / "packages")).folder)
    return installed


@pytest.fixture
def host(request, engine, tmp_path, packages):
    """An empty store on each engine, whose servers and commands run here and so see `packages`."""
    services = [] if engine == "sqlite" else map(request.getfixturevalue, ["postgres", "redis"])
    with InProcess(tmp_path / "host", *services) as own:
        yield own
