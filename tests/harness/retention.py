"""Setting a retention policy, seeding messages that are old enough for it, and waiting for it."""

import time
from itertools import islice

from commands.audit.retention_policy import DAY_SECONDS
from commands.chat.attachment import Attachment, AttachmentAttached
from commands.chat.message import Message, MessagePosted
from infra import clock
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.unit import NOTHING, UnitOfWork
from tests.harness.people import data
from tests.harness.waiting import wait_for

RETENTION = "/api/retention"


def try_retain(owner, days, channels=None, **query):
    """`channels` has the days of each channel that is an exception."""
    body = {"days": days}
    if channels is not None:
        body["channels"] = [{"channelId": one.id, "days": its} for one, its in channels.items()]
    return owner.put(RETENTION, json=body, params=query)


def retain(owner, days, channels=None):
    """Set the policy, and wait until all that has expired is gone."""
    data(try_retain(owner, days, channels), 200)
    wait_for_retention(owner)


def wait_for_retention(owner, seconds=60):
    """Wait until all that has expired, and that is not held, has left the store."""

    def has_caught_up():
        days = data(owner.get(RETENTION))["days"]
        left = data(try_retain(owner, days, dryRun=True))["erased"]
        return not any(left.values()) and not data(owner.get(RETENTION))["sweeping"]

    wait_for(has_caught_up, seconds, "retention to catch up")


def seed_old_message(store, person, channel, content, days=100, files=()):
    """Import a message from `days` ago, with the person's uploads. Return `{"id": ...}`."""
    unit = UnitOfWork(NOTHING, EventMetadata(new_id()))
    id = _post(unit, person, channel, content, days, [file["id"] for file in files])
    for file in files:
        unit.record(store.recorder.load(Attachment, file["id"]), AttachmentAttached(message_id=id))
    store.recorder.append(unit.rows(), [])
    return {"id": id}


def seed_old_messages(store, posts):
    """Each post is a person, a channel, a text and its age in days."""
    posts = iter(posts)
    while batch := list(islice(posts, 500)):
        unit = UnitOfWork(NOTHING, EventMetadata(new_id()))
        for post in batch:
            _post(unit, *post, [])
        store.recorder.append(unit.rows(), [])


def _post(unit, person, channel, content, days, file_ids):
    posted = MessagePosted(
        run_id=None,
        thread_id=channel.thread_id,
        channel_id=channel.id,
        user_id=person.id,
        content=content,
        root_message_id=None,
        attachment_ids=file_ids,
        client_message_id=None,
        original_at=clock.from_seconds(time.time() - days * DAY_SECONDS),
    )
    return unit.record(Message(new_id(), person.organization), posted).id
