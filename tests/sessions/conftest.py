import functools

import pytest

from tests.harness.agents import new_agent
from tests.harness.model import ModelServer


@pytest.fixture(scope="session")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return (tmp_path / "work").resolve()


@pytest.fixture
def agent(owner, model, work):
    """Makes a session on the shared server."""
    return functools.partial(new_agent, owner, model, work)
