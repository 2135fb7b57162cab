"""The console in Chromium. A test that takes `tab` or `context` runs on a desktop and on a phone.

With SCREENSHOTS set to a folder, a picture of each screen that is checked is saved there.
"""

import pytest

from tests.harness.browser import DEVICES, Tab, chromium, new_context


@pytest.fixture(scope="module")
def browser(processes):
    with chromium() as launched:
        yield launched


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def context(browser, device):
    with new_context(browser, device) as opened:
        yield opened


@pytest.fixture
def tab(context, server):
    """A page on the shared server, where no one has signed in yet."""
    return Tab(context, server)
