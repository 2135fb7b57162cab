"""Rules are tested on aggregates alone: given these events, when this command, then those."""

import asyncio
import os
from contextlib import contextmanager
from dataclasses import fields

import pytest

from commands.access.caller import authenticate
from commands.access.decision import authorize
from commands.access.denials import Denied
from commands.access.resources import own_organization
from commands.chat import channels
from commands.chat.channel import Visibility
from commands.chat.messages import Draft
from commands.chat.posting import post_with_mentions
from commands.chat.thread import Thread
from commands.governance.policies import add_rule
from commands.identity import founding, members, people, signin
from commands.identity.account import Account
from commands.identity.membership import Membership, membership_id
from commands.identity.tokens import Tokens
from infra.errors import Refusal
from infra.ids import new_id
from infra.log.codec import EventMetadata, decode
from infra.log.unit import CommitThenRaise, UnitOfWork
from infra.secrets.keys import KeyRing
from infra.settings import Settings

ALLOWED, FORBIDDEN, NOT_FOUND = "ALLOWED", "FORBIDDEN", "NOT_FOUND"


class World:
    """One organization and its `owner`. A person is given and returned as their login."""

    def __init__(self):
        self.keys = KeyRing(*(os.urandom(32) for _ in fields(KeyRing)))
        self.tokens = Tokens(self.keys, Settings.model_construct())
        self.aggregates, self.events, self.position = {}, [], 0
        self.owner = self.when(
            lambda unit: founding.bootstrap(
                unit,
                self.keys,
                self.tokens,
                bootstrap_token=self.tokens.bootstrap,
                email="owner@example.com",
                display_name="Owner",
                password="a password",
            )
        )

    async def find(self, kind, id):
        return self.aggregates.get(f"{kind.KIND}:{id}")

    def when(self, command):
        """Run a command, and keep the names of its events in `events`."""
        self.unit = unit = UnitOfWork(self, EventMetadata("request"))
        self.events = []
        try:
            result = command(unit)
            result = asyncio.run(result) if asyncio.iscoroutine(result) else result
        except CommitThenRaise as refused:
            self._apply(unit)
            raise refused.refusal from None
        except Denied as denied:
            raise denied.refusal from None
        self._apply(unit)
        return result

    def by(self, login, command):
        async def signed_in(unit):
            caller = await authenticate(unit, self.tokens.claims_for(login))
            result = command(unit, caller._replace(members_of=self._members_of))
            return await result if asyncio.iscoroutine(result) else result

        return self.when(signed_in)

    def answer(self, login, action, locate=own_organization, **ids):
        """Ask the access decision, as a route does. Return ALLOWED, or the refusal's code."""
        try:
            self.by(login, lambda unit, caller: authorize(unit, caller, action, locate, ids))
        except Refusal as refusal:
            return refusal.code
        return ALLOWED

    def latest(self, aggregate):
        return self.aggregates[aggregate.key]

    def membership(self, login):
        id = membership_id(login.user_id, login.organization)
        return self.aggregates[f"{Membership.KIND}:{id}"]

    def person(self, role):
        async def create(unit, caller):
            email = f"{os.urandom(4).hex()}@example.com"
            details = {"email": email, "display_name": role, "password": None, "role": role}
            membership = await people.create_user(unit, self.keys, caller, **details)
            account = await unit.get(Account, membership.user_id)
            return signin.start_login(unit, self.tokens, account, membership)

        return self.by(self.owner, create)

    def outsider(self):
        """The owner of a new organization."""

        async def create(unit):
            name = os.urandom(4).hex()
            email = f"{name}@example.com"
            account = await people.create_account(unit, self.keys, new_id(), email, None)
            owner = await founding.create_organization(unit, self.keys, name, account, "Outsider")
            return signin.start_login(unit, self.tokens, await unit.get(Account, account.id), owner)

        return self.when(create)

    def set_role(self, login, role):
        return self.when(lambda unit: members.change_role(unit, self.membership(login), role))

    def set_active(self, login, active):
        return self.when(lambda unit: members.set_active(unit, self.membership(login), active))

    def new_channel(self, login, label=None, visibility=Visibility.PUBLIC, members=()):
        wanted = (label or os.urandom(4).hex(), visibility, None)
        channel = self.by(
            login, lambda unit, caller: channels.create_channel(unit, self.keys, caller, *wanted)
        )
        for member in members:
            self.join(member, channel)
        return channel

    def direct_channel(self, login, other):
        def command(unit, caller):
            return channels.direct_channel(
                unit, self.keys, [caller.membership, self.membership(other)]
            )

        return self.by(login, command)[0]

    def join(self, login, channel):
        self.when(lambda unit: channels.add_member(unit, channel, self.membership(login)))

    def leave(self, login, channel):
        self.when(lambda unit: channels.remove_member(unit, channel, self.membership(login)))

    def post(self, login, channel, content="hello", key=None, **more):
        """Post to a channel's default thread, and return the `Posting`."""

        async def command(unit, caller):
            thread = await unit.get(Thread, channel.default_thread_id)
            draft = Draft(content, **more)
            return (await post_with_mentions(unit, self.keys, caller, thread, draft, key)).posting

        return self.by(login, command)

    def new_rule(self, act, effect, *bindings, channel=None, **more):
        """Have the owner add a policy rule, and return its id. A binding is like `role:member`."""
        resource_type, action = act.split()
        rule = {
            "scope": "channel" if channel else "organization",
            "scope_id": channel and channel.id,
            "resource_type": resource_type,
            "action": action,
            "effect": effect,
            "requires_approval": False,
            "bindings": [binding.split(":") for binding in bindings],
        }
        return self.by(self.owner, lambda unit, caller: add_rule(unit, caller, **rule | more))[0]

    async def _members_of(self, channel_id):
        """Stand in for the read model that lists a channel's members in the order they joined."""
        people = (one for one in self.aggregates.values() if isinstance(one, Membership))
        joined = [one for one in people if channel_id in one.channels]
        return [one.user_id for one in sorted(joined, key=lambda one: one.channels[channel_id])]

    def _apply(self, unit):
        for row in unit.rows():
            self.position += 1
            event = decode(row._replace(position=self.position))
            self.aggregates[row.aggregate] = event.mutate(self.aggregates.get(row.aggregate))
            self.events.append(row.name)


@contextmanager
def refused_with(code, saying=None):
    """Where several causes share a code, give `saying`: a pattern that the message must hold."""
    with pytest.raises(Refusal, match=saying) as refusal:
        yield
    assert refusal.value.code == code
