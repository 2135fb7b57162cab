"""Placing legal holds, and reading under them."""

from tests.harness.people import Channel, data

HOLDS = "/api/legal-holds"


def try_hold(owner, people=(), channels=(), investigators=(), **more):
    named = {"userIds": people, "channelIds": channels, "investigatorIds": investigators}
    ids = {name: [one.id for one in its] for name, its in named.items()}
    return owner.post(HOLDS, json={"name": "A case"} | ids | more)


def place_hold(owner, *given, **more):
    """Return the hold's path."""
    return f"{HOLDS}/{data(try_hold(owner, *given, **more), 201)['id']}"


def held_texts(person, hold, **query):
    """Each version of each message that is found."""
    found = person.everything(f"{hold}/messages", **query)
    return [[version["content"] for version in message["versions"]] for message in found]


def try_erase(owner, message, **query):
    return owner.post(f"/api/messages/{message['id']}/erase", params=query)


def direct_channel(person, *others):
    wanted = {"userIds": [other.id for other in others]}
    made = data(person.post("/api/channels/conversations", json=wanted))
    return Channel(made["id"], made["defaultThreadId"])
