"""A hook, as its manager and its sender use it."""

from tests.harness.people import Person, data


class Hook:
    def __init__(self, created):
        self.created, self.id, self.url = created, created["id"], created["url"]
        self.path = f"/api/channels/{created['channelId']}/hooks/{self.id}"
        self.token = self.url.rpartition("/")[2]
        self.sender = Person(self.url)

    def on(self, server):
        """The same hook, through another server."""
        return Hook(self.created | {"url": f"{server.url}/api/hooks/{self.token}"})

    def post(self, **request):
        return self.sender.post(self.url, **request)

    def try_say(self, text, key=None):
        return self.post(json={"text": text}, headers={"Idempotency-Key": key} if key else {})

    def say(self, text, key=None):
        answer = self.try_say(text, key)
        assert (answer.status_code, answer.text) == (200, "ok")
        return answer


def new_hook(manager, channel, name="CI"):
    return Hook(data(manager.post(f"{channel.path}/hooks", json={"name": name}), 201))
