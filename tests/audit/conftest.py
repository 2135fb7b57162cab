import pytest

from tests.harness.auditing import Auditor


@pytest.fixture
def auditor(deployment):
    """The owner of a new store."""
    server = deployment.serve()
    return Auditor(deployment, server, server.bootstrap())
