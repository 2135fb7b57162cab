"""Unread counts agree with a plain model, however the log is cut into batches."""

import random

import pytest

from tests.harness.people import Channel, data


def unread(person, channel):
    return data(person.get(channel.path))["unreadCount"]


@pytest.mark.sqlite_only
def test_nothing_from_before_someone_joined_is_unread(owner, member):
    public, private = member.new_channel(), member.new_channel("private")
    old = [member.say(channel, "old") for channel in (public, public, private)]
    newcomer = owner.new_user()
    data(member.post(f"{private.path}/members", json={"userId": newcomer.id}))
    assert [unread(newcomer, public), unread(newcomer, private), unread(owner, public)] == [0, 0, 2]

    member.say(public, "new")
    newcomer.mark(public, old[0])
    data(member.remove(public, old[1]))
    assert unread(newcomer, public) == 1
    data(newcomer.post(f"{public.path}/join"))
    assert unread(newcomer, public) == 0


def test_random_histories_agree_with_a_model_and_with_a_rebuild(server, owner, member):
    rng, channel, people = random.Random(4), member.new_channel(), [member]
    threads, messages, members, floors, marks = [channel], [], {member}, {member: 0}, {}
    for step in range(1, 150):
        person, thread = rng.choice(people), rng.choice(threads)
        here = [one for one in messages if one[2] == thread]
        match rng.choice(["post"] * 6 + ["read", "delete", "join", "leave", "hire", "thread"]):
            case "post":
                messages.append((step, person, thread, person.say(thread, "text")))
            case "read" if here:
                at, _, _, message = rng.choice(here)
                person.mark(thread, message)
                marks[person, thread] = max(at, marks.get((person, thread), 0))
            case "delete" if here:
                messages.remove(deleted := rng.choice(here))
                data(owner.remove(thread, deleted[3]))
            case "join" if person not in members:
                data(person.post(f"{channel.path}/join"))
                members, floors[person] = members | {person}, step
            case "leave":
                data(person.delete(f"{channel.path}/members/{person.id}"))
                members -= {person}
            case "hire" if len(people) < 5:
                people.append(owner.new_user())
                floors[people[-1]] = step
            case "thread" if len(threads) < 3:
                made = data(person.post(f"{channel.path}/threads", json={}))
                threads.append(Channel(channel.id, made["id"]))
        wanted = [
            (where, message["id"])
            for at, author, where, message in messages
            if author is not person and at > max(floors[person], marks.get((person, where), 0))
        ]
        assert unread(person, channel) == len(wanted)
        listed = person.everything(f"/api/threads/{thread.thread_id}/unread", limit=10)
        assert [one["id"] for one in listed] == [id for where, id in wanted if where == thread]
    server.deployment.run("projections", "verify", "channels")
