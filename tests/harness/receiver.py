"""A webhook's receiver, which checks each request with the specification's own library."""

import asyncio
import socket
from typing import NamedTuple

import uvicorn
from standardwebhooks import Webhook
from starlette.requests import Request
from starlette.responses import Response

from tests.harness.people import data
from tests.harness.stand_ins import run_quietly
from tests.harness.waiting import wait_for

IDLE_WEBHOOK = {"url": "http://127.0.0.1:9/", "feed": "audit", "events": ["log.restored"]}
"""A webhook that sends nothing, since it asks for an event that no organization has."""


class Delivery(NamedTuple):
    id: str
    payload: dict
    status: int

    @property
    def events(self):
        return self.payload["data"] if self.payload["type"] == "batch" else [self.payload]


class Receiver:
    """Until it is started, its port refuses connections."""

    def __init__(self):
        self._listener = socket.socket()
        self._listener.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/in/t0ken-in-path?a=b"
        self.deliveries, self.faults, self.authorizations = [], [], set()
        self.status, self.headers = 204, {}
        self.allowed = float("inf")
        """It holds back its answer to any request after this many."""
        self._server = self._verifier = None

    def start(self):
        self._listener.listen()
        config = uvicorn.Config(self._serve, interface="asgi3", lifespan="off", log_config=None)
        self._server = run_quietly(config, self._listener)
        return self

    def subscribe(self, admin, feed="messages", **more):
        """Create a webhook that sends here."""
        wanted = {"url": self.url, "feed": feed} | more
        self.created = data(admin.post("/api/webhooks", json=wanted), 201)
        self.admin, self.path = admin, f"/api/webhooks/{self.created['id']}"
        return self.trust(self.created["secret"])

    def trust(self, secret):
        self._verifier = Webhook(secret)
        return self

    def shown_once(self, condition):
        """Wait until the webhook's view meets the condition, and return it."""

        def meets():
            view = data(self.admin.get(self.path))
            return condition(view) and view

        return wait_for(meets, 90)

    @property
    def events(self):
        """What it has accepted, without the repeats that a receiver drops by their id."""
        accepted = {one.id: one for one in self.deliveries if one.status < 300}
        return [event for one in accepted.values() for event in one.events]

    @property
    def texts(self):
        return [one["data"]["content"] for one in self.events if one["type"] == "message.new"]

    async def _serve(self, scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        self.authorizations.add(request.headers.get("authorization"))
        while not self._verifier:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        try:
            assert (request.method, str(request.url)) == ("POST", self.url)
            assert request.headers["content-type"] == "application/json"
            payload = self._verifier.verify(body, dict(request.headers))
        except Exception as fault:
            self.faults.append(fault)
            await Response(status_code=400)(scope, receive, send)
            return
        self.deliveries.append(
            last := Delivery(request.headers["webhook-id"], payload, self.status)
        )
        while len(self.deliveries) > self.allowed:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        await Response(status_code=last.status, headers=self.headers)(scope, receive, send)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.allowed = float("inf")
        if self._server:
            self._server.should_exit = True
        else:
            self._listener.close()
        assert not self.faults
