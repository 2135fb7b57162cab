"""Fixtures that run a test of the Python client twice: as it blocks, and on asyncio."""

import inspect
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from threadlog_client import AsyncThreadlog, Threadlog, _errors

from tests.harness.people import PASSWORD


class OnLoop:
    """Gives an object of the asynchronous client the blocking interface, for a test to call."""

    def __init__(self, portal, target):
        self._portal, self._target = portal, target

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return partial(self._call, found) if inspect.ismethod(found) else found

    def __iter__(self):
        items, end = aiter(self._target), object()
        try:
            while (item := self._call(anext, items, end)) is not end:
                yield item
        finally:
            self._call(items.aclose)

    def _call(self, function, *arguments, **keywords):
        async def call():
            result = function(*arguments, **keywords)
            return await result if inspect.isawaitable(result) else result

        result = self._portal.call(call)
        is_async = type(result).__name__.startswith("Async")
        return OnLoop(self._portal, result) if is_async else result


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request, monkeypatch):
    """Makes a client. `answer` stands in for the server, and `client.sent` lists the requests."""
    monkeypatch.setattr(_errors, "random", SimpleNamespace(uniform=lambda low, high: high / 100))
    with ExitStack() as stack:
        portal = request.param == "asyncio" and stack.enter_context(start_blocking_portal())

        def make(url="http://127.0.0.1", person=None, answer=None, **settings):
            sent = []

            async def note(request):
                sent.append(request)

            if person:
                settings |= {"email": person.email, "password": PASSWORD}
            if portal and callable(get_token := settings.get("token")):

                async def token():
                    return get_token()

                settings["token"] = token
            http = (httpx2.AsyncClient if portal else httpx2.Client)(
                transport=answer and httpx2.MockTransport(answer),
                event_hooks={"request": [note if portal else sent.append]},
                trust_env=False,
            )
            if portal:
                stack.callback(portal.call, http.aclose)
                client = OnLoop(portal, AsyncThreadlog(url, http=http, **settings))
            else:
                client = Threadlog(url, http=stack.enter_context(http), **settings)
            stack.callback(client.close)
            client.sent = sent
            return client

        yield make


@pytest.fixture
def client(connect, server, owner):
    return connect(server.url, owner)
