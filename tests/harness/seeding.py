"""Filling a log faster than HTTP can."""

import asyncio
from itertools import islice

from commands.chat.channel import ChannelMemberAdded
from commands.chat.message import Message, MessagePosted
from commands.identity.account import Account, AccountCreated
from commands.identity.membership import Membership, UserCreated, membership_id
from commands.sessions.lifecycle import create_session
from commands.sessions.session_models import SessionModel
from commands.sessions.workdirs import Workdir
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import following
from infra.log.row import INSTANCE
from infra.log.unit import NOTHING, UnitOfWork


def seed_messages(store, posts):
    """Each post is a person, a channel and a text. The rows are those that posting would write."""

    def rows():
        for person, channel, content in posts:
            login = person.me["session"]["sessionId"]
            unit = UnitOfWork(
                NOTHING, EventMetadata(new_id(), "127.0.0.1", "seed", person.id, "user", login)
            )
            posted = MessagePosted(
                run_id=None,
                thread_id=channel.thread_id,
                channel_id=channel.id,
                user_id=person.id,
                content=content,
                root_message_id=None,
                attachment_ids=[],
                client_message_id=None,
            )
            unit.record(Message(new_id(), person.me["context"]["organizationId"]), posted)
            yield from unit.rows()

    remaining = rows()
    while batch := list(islice(remaining, 2000)):
        store.recorder.append(batch, [])


def seed_events(store, aggregate, events):
    """Record events on an aggregate, with no check of any rule, and return its new state."""
    events = iter(events)
    while batch := list(islice(events, 500)):
        unit = UnitOfWork(NOTHING, EventMetadata(new_id()))
        for event in batch:
            aggregate = unit.record(aggregate, event)
        store.recorder.append(unit.rows(), [])
    return aggregate


def seed_sessions(store, project_id, count):
    """Create sessions in a project, and return their ids."""

    async def create(unit):
        workdir = await unit.get(Workdir, project_id)
        details = {"behavior": "direct", "where": workdir.place, "workdir": workdir}
        details |= {"model": SessionModel({})}
        return [
            (await create_session(unit, workdir.organization, **details)).id
            for _ in range(min(count - len(ids), 250))
        ]

    async def create_all():
        async with following(store.recorder, store.signals) as log:
            while len(ids) < count:
                ids.extend((await log.execute(create, EventMetadata(new_id())))[0])

    ids = []
    asyncio.run(create_all())
    return ids


def seed_members(store, admin, channel, count):
    """Make people who are members of a channel, and return their ids."""
    organization, ids = admin.me["context"]["organizationId"], [new_id() for _ in range(count)]
    for start in range(0, count, 500):
        unit = UnitOfWork(NOTHING, EventMetadata(new_id()))
        for id in ids[start : start + 500]:
            account = AccountCreated(email=None, password_hash=None, super_admin=False)
            unit.record(Account(id, INSTANCE), account)
            created = UserCreated(user_id=id, display_name="Member", role="member", by_claims=False)
            person = unit.record(Membership(membership_id(id, organization), organization), created)
            unit.record(
                person, ChannelMemberAdded(channel_id=channel.id, user_id=id, founding=False)
            )
        store.recorder.append(unit.rows(), [])
    return ids
