"""Random joins, removals, posts, edits, reads and reconnects, against a plain model."""

import random
from collections import Counter

import pytest

from infra.log.row import MAX_POSITION
from tests.harness.feeds import EVERYTHING, Socket, follow_everything, scope_of
from tests.harness.people import data, position, refused
from tests.harness.waiting import wait_for

VERBS = [
    *["post"] * 6,
    "reply",
    "edit",
    "delete",
    "read",
    "read",
    "join",
    "join",
    "remove",
    "remove",
    *["switch"] * 4,
]


class Chat:
    """`told` has each event's position, channel and name, and whom it is only for or not for."""

    def __init__(self, owner, people, store):
        self.store = store
        self.owner, self.people, self.told, self.markers = owner, people, [], {}
        self.joined_after = {}
        self.public = owner.new_channel()
        self.channels = [self.public, *(owner.new_channel("private", people[n:]) for n in (0, 1))]
        self.members = dict(zip(self.channels, [set(), set(people), set(people[1:])], strict=True))
        self.messages = {channel: [] for channel in self.channels}

    def sees(self, person, channel):
        return channel == self.public or person in self.members[channel]

    def tell(self, answer, channel, event, only_for=None, not_for=None):
        data(answer)
        self.told.append((position(answer), channel, event, only_for, not_for))

    def tell_followers(self, author, channel, replied_at):
        def rows(name):
            return self.store.recorder.between(replied_at, MAX_POSITION, [name])

        root, *others = self.messages[channel]
        wrote = {one["userId"] for one in (root, *others) if one is root or one["rootMessageId"]}
        due = {
            p.id: p for p in self.people if p.id in wrote - {author.id} and self.sees(p, channel)
        }
        wait_for(lambda: rows("alerting.completed"))
        for row in rows("alert.created"):
            self.told.append((row.position, channel, "alert.created", due.pop(row.subject), None))
        assert not due

    def due(self, person, after, channels, thread_only):
        return [
            (at, event)
            for at, channel, event, only_for, not_for in self.told
            if at > after
            and channel in channels
            and only_for in (None, person)
            and not_for is not person
            if self.sees(person, channel) or event == "channel.removed"
            if not (thread_only and event.startswith(("channel.", "alert.")))
        ]

    def act(self, rng, verb, person, channel):
        members, messages = self.members[channel], self.messages[channel]
        own = [m for m in messages if m["userId"] == person.id and not m["deletedAt"]]
        if verb == "join" and person not in members:
            members.add(person)
            self.joined_after[person, channel] = len(messages)
            self.tell(
                self.owner.post(f"{channel.path}/members", json={"userId": person.id}),
                channel,
                "channel.joined",
            )
        elif verb == "remove" and person in members:
            members.remove(person)
            answer, lost = self.owner.delete(f"{channel.path}/members/{person.id}"), None
            if channel != self.public:
                self.tell(answer, channel, "channel.removed", only_for=(lost := person))
            self.tell(answer, channel, "channel.updated", not_for=lost)
        elif not self.sees(person, channel):
            assert refused(person.try_say(channel, "refused")) == (404, "NOT_FOUND")
        elif verb in ("post", "reply"):
            root = messages[0]["id"] if messages and verb == "reply" else None
            answer = person.try_say(channel, "text", rootMessageId=root)
            # A reply is followed in its commit by the request for its alerts.
            self.told.append((position(answer) - bool(root), channel, "message.new", None, None))
            if root:
                self.tell_followers(person, channel, position(answer))
            messages.append(data(answer)["message"])
        elif verb == "edit" and own:
            self.tell(
                person.edit(channel, rng.choice(own), str(rng.random())), channel, "message.updated"
            )
        elif verb == "delete" and own:
            (message := rng.choice(own))["deletedAt"] = True
            self.tell(person.remove(channel, message), channel, "message.deleted")
        elif verb == "read" and len(messages) > (read := self.markers.get((person, channel), 0)):
            self.markers[person, channel] = upto = rng.randint(read + 1, len(messages))
            marked = {"lastReadMessageId": messages[upto - 1]["id"]}
            self.tell(
                person.post(f"/api/threads/{channel.thread_id}/read", json=marked),
                channel,
                "thread.read",
                person,
            )

    def check_unread(self, person):
        listed = {c["id"]: c["unreadCount"] for c in person.everything("/api/channels")}
        for channel, messages in self.messages.items():
            passed = (
                marks.get((person, channel), 0) for marks in (self.markers, self.joined_after)
            )
            later = messages[max(passed) :]
            count = sum(m["userId"] != person.id and not m["deletedAt"] for m in later)
            assert listed.get(channel.id) == (count if self.sees(person, channel) else None)


class Reader:
    def __init__(self, chat, person, kind, after):
        self.chat, self.person, self.kind, self.after, self.stream = chat, person, kind, after, None
        self.channels = chat.channels[1:2] if kind == "thread" else chat.channels

    def expect(self, due, seen):
        assert [frame[:2] for frame in self.stream.take(len(due))] == due
        seen.update((self.kind, event) for _, event in due)
        self.after = max([self.after, *(at for at, _ in due)])

    def due(self):
        return self.chat.due(self.person, self.after, self.channels, self.kind == "thread")

    def may_open(self):
        return self.kind != "thread" or self.chat.sees(self.person, self.channels[0])

    def open(self, seen):
        if self.kind == "thread":
            self.stream = self.person.follow(self.channels[0], self.after)
        elif self.kind == "events":
            self.stream = follow_everything(self.person, self.after)
        else:
            self.stream = Socket(self.person).subscribe(
                EVERYTHING, scope_of(self.chat.public), after=self.after
            )
        self.expect(self.due(), seen)
        ready = next(self.stream)
        assert ready.event == "ready"
        self.after = ready.id

    def keep_up(self, seen):
        """After every step, so a join must not bring what it missed."""
        if not self.may_open():
            assert next(self.stream)[1:] == ("closed", {"reason": "forbidden"})
            return self.close()
        self.expect(self.due(), seen)
        self.after = max(self.after, self.chat.told[-1][0] if self.chat.told else 0)
        return None

    def close(self):
        self.stream = self.stream and self.stream.__exit__()


@pytest.mark.parametrize(("engine", "seed"), [("sqlite", 1), ("postgresql", 2)])
def test_each_feed_gives_each_person_exactly_what_they_may_see(deployment, store, seed):
    owner, rng, seen = deployment.serve().bootstrap(), random.Random(seed), Counter()
    chat = Chat(owner, [owner.new_user() for _ in range(3)], store)
    start = position(owner.get("/api/channels"))
    readers = [
        Reader(chat, p, kind, start) for p in chat.people for kind in ("thread", "events", "socket")
    ]
    for step in range(300):
        verb, reader = rng.choice(VERBS), rng.choice(readers)
        if verb != "switch":
            chat.act(rng, verb, reader.person, rng.choice(chat.channels))
        elif reader.stream:
            reader.close()
        elif reader.may_open():
            reader.open(seen)
        for reader in readers:
            if reader.stream:
                reader.keep_up(seen)
        if step % 30 == 29:
            for person in chat.people:
                chat.check_unread(person)
    for channel in chat.channels:
        chat.tell(owner.try_say(channel, "the end"), channel, "message.new")
    for reader in filter(Reader.may_open, readers):
        reader.keep_up(seen) if reader.stream else reader.open(seen)
        reader.close()
    assert all(
        seen[kind, event]
        for kind in ("events", "socket")
        for event in ("channel.removed", "thread.read", "alert.created")
    )
    deployment.run("projections", "verify")
