"""The live feeds, behind one way of reading them."""

import json

from websockets.sync.client import connect

from tests.harness.people import Frame, Stream

EVERYTHING = {"kind": "organization"}


def follow_everything(person, after=None):
    headers = {} if after is None else {"Last-Event-ID": str(after)}
    request = person.build_request("GET", "/api/events/stream", headers=headers)
    return Stream(person.send(request, stream=True))


def try_follow_entries(person, after=None, **filters):
    headers = {} if after is None else {"Last-Event-ID": str(after)}
    request = person.build_request("GET", "/api/audit-log/stream", params=filters, headers=headers)
    return person.send(request, stream=True)


def follow_entries(person, after=None, **filters):
    return Stream(try_follow_entries(person, after, **filters))


def scope_of(channel):
    return {"kind": "channel", "channelId": channel.id}


class Socket(Stream):
    def __init__(self, person, token=None, path="/api/activity", **options):
        url = person.base_url.copy_with(
            scheme="ws", path=path, params={"token": token or person.token}
        )
        self.response = connect(str(url), proxy=None, **options).__enter__()

    def say(self, message):
        self.response.send(message if isinstance(message, str | bytes) else json.dumps(message))

    def hear(self):
        message = json.loads(self.response.recv(30))
        skipped = self.skips_progress and message.get("event") == "progress"
        return self.hear() if skipped else message

    def subscribe(self, *scopes, after=None):
        self.say({"type": "subscribe", "scopes": scopes, "after": after})
        assert (answer := self.hear())["type"] == "subscribed", answer
        return self

    def __next__(self):
        message = self.hear()
        assert message["type"] == "event", message
        return Frame(message["id"], message["event"], message["data"])
