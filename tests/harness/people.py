"""A person who uses the API over HTTP."""

import json
import secrets
import ssl
from typing import NamedTuple

import httpx
from httpx_sse import EventSource

from api.http.failures import ENVELOPED_PATHS
from tests.harness.error_codes import meet
from tests.harness.waiting import wait_for

PASSWORD = "correct horse battery"
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, but httpx would load one for each client.


def data(response, status=None):
    assert response.status_code == status if status else response.is_success, response.text
    return response.json()["data"] if response.content else None


def refused(response):
    """The status and code of a failure, whose shape is checked on the way."""
    assert response.headers["content-type"] == "application/json", response.text
    if not ENVELOPED_PATHS.match(response.url.path):
        assert [type(value) for value in response.json().values()] == [str, str], response.text
        return response.status_code, meet(response.json()["code"])
    assert list(response.json()) == ["error"], response.text
    error = response.json()["error"]
    assert {"code", "message"} <= set(error) <= {"code", "message", "field", "details"}
    assert error["message"]
    return response.status_code, meet(error["code"])


def position(response):
    return int(response.headers["x-log-position"])


class Person(httpx.Client):
    def __init__(self, url, **options):
        limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
        super().__init__(
            base_url=url, timeout=30, limits=limits, verify=_TLS, trust_env=False, **options
        )

    def bootstrap(self, token):
        owner = {"email": "owner@example.com", "displayName": "Owner", "password": PASSWORD}
        return self.adopt(self.post("/api/auth/bootstrap", json=owner | {"bootstrapToken": token}))

    def sign_in(self, email, password=PASSWORD):
        return self.adopt(
            self.post("/api/auth/session", json={"email": email, "password": password})
        )

    def refresh(self):
        return self.adopt(self.post("/api/auth/refresh"))

    def adopt(self, response):
        answer = data(response)
        self.token, self.me = answer["token"], answer["me"]
        self.id, self.email = self.me["user"]["id"], self.me["user"]["email"]
        self.path, self.organization = f"/api/users/{self.id}", self.me["context"]["organizationId"]
        self.headers["Authorization"] = f"Bearer {self.token}"
        return self

    def on(self, server):
        """The same login, through another server."""
        twin = Person(server.url, headers=self.headers, cookies=self.cookies)
        for name in ("token", "me", "id", "email", "path", "organization"):
            setattr(twin, name, getattr(self, name))
        return twin

    def again(self):
        """Another login of the same person."""
        return Person(self.base_url).sign_in(self.email)

    def new_user(self, role="member", name=None):
        email = f"{secrets.token_hex(6)}@example.com"
        user = {"email": email, "displayName": name or role, "password": PASSWORD, "role": role}
        data(self.post("/api/users", json=user), 201)
        return Person(self.base_url).sign_in(email)

    def new_channel(self, visibility="public", members=(), label=None):
        wanted = {"label": label or secrets.token_hex(6), "visibility": visibility}
        made = data(self.post("/api/channels", json=wanted), 201)
        channel = Channel(made["id"], made["defaultThreadId"])
        for member in members:
            data(self.post(f"{channel.path}/members", json={"userId": member.id}), 204)
        return channel

    def try_say(self, channel, content, key=None, **more):
        headers = {"Idempotency-Key": key} if key else {}
        return self.post(channel.messages, json={"content": content} | more, headers=headers)

    def say(self, channel, content, key=None, **more):
        return data(self.try_say(channel, content, key, **more))["message"]

    def edit(self, channel, message, content):
        return self.patch(f"{channel.messages}/{message['id']}", json={"content": content})

    def remove(self, channel, message):
        return self.delete(f"{channel.messages}/{message['id']}")

    def upload(self, name, content, mime=None):
        return data(self.post("/api/uploads", files={"file": (name, content, mime)}), 201)

    def mark(self, channel, message=None):
        wanted = {"lastReadMessageId": message and message["id"]}
        return data(self.post(f"/api/threads/{channel.thread_id}/read", json=wanted))

    def everything(self, path, **query):
        """All pages of a list, however long its read model takes to catch up."""
        items, query = [], {"limit": 100} | query

        def caught_up():
            answer = self.get(path, params=query)
            return (answer.status_code != 503 or "_BEHIND" not in answer.text) and answer

        while True:
            response = wait_for(caught_up, what=f"{path} to catch up")
            items += data(response, 200)
            if not (cursor := response.json()["meta"]["nextCursor"]):
                return items
            query["cursor"] = cursor

    def history(self, channel, **query):
        """A thread in log order, in the shape that frames have."""
        return [
            as_framed(message)
            for message in self.everything(channel.messages, order="asc", **query)
        ]

    def try_follow(self, channel, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        return self.send(self.build_request("GET", channel.stream, headers=headers), stream=True)

    def follow(self, channel, after=None):
        return Stream(self.try_follow(channel, after))

    def replay(self, channel, after=0):
        with self.follow(channel, after) as stream:
            return stream.until("ready")[:-1]


def as_framed(listed):
    return {key: value for key, value in listed.items() if key not in ("replyCount", "reactions")}


class Channel(NamedTuple):
    id: str
    thread_id: str

    @property
    def path(self):
        return f"/api/channels/{self.id}"

    @property
    def messages(self):
        return f"/api/threads/{self.thread_id}/messages"

    @property
    def stream(self):
        return f"/api/threads/{self.thread_id}/stream"


class Frame(NamedTuple):
    id: int | None
    """The last id given, as `EventSource` keeps it."""
    event: str
    data: dict


class Stream:
    """Parsed by a library that knows nothing of this project."""

    skips_progress = True
    """Like a heartbeat, `progress` comes whenever the server's timer says."""

    def __init__(self, response):
        assert response.status_code == 200, response.read()
        self.response = response
        self._events = EventSource(response).iter_sse()

    def __iter__(self):
        return self

    def __next__(self):
        event = next(self._events)
        while not event.data or (self.skips_progress and event.event == "progress"):
            event = next(self._events)
        return Frame(int(event.id) if event.id else None, event.event, json.loads(event.data))

    def with_progress(self):
        self.skips_progress = False
        return self

    def take(self, count):
        return [next(self) for _ in range(count)]

    def until(self, event):
        frames = [next(self)]
        while frames[-1].event != event:
            frames.append(next(self))
        return frames

    def ready(self):
        assert next(self).event == "ready"
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()
