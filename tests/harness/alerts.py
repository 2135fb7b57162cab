"""Alerts, as a test waits for them and reads them."""

import secrets

from commands.chat.alert import AlertingCompleted, AlertingRequested
from infra.log.row import MAX_POSITION
from tests.harness.people import data
from tests.harness.waiting import wait_for


def with_handle(admin, role="member"):
    """A new person, whose `handle` comes from their name."""
    person = admin.new_user(role, name := f"Ada {secrets.token_hex(4)}")
    person.handle = name.lower().replace(" ", "-")
    return person


def wait_for_alerts(deployment):
    """Wait until the workers have raised every alert that was left to them."""
    with deployment.store() as store:

        def count(event):
            return len(store.recorder.between(0, MAX_POSITION, [event.TOPIC]))

        wait_for(lambda: count(AlertingRequested) == count(AlertingCompleted), what="the alerts")


def alerts_of(person, **query):
    """The kind and the message of each of a person's alerts, oldest first."""
    listed = person.everything("/api/alerts", **query)
    return [(alert["kind"], alert["messageId"]) for alert in reversed(listed)]


def follow(person, channel, message, following):
    path = f"{channel.messages}/{message['id']}/follow"
    return person.put(path, json={"following": following})


def mute(person, channel, muted=True):
    return data(person.patch(f"{channel.path}/notifications", json={"muted": muted}))
