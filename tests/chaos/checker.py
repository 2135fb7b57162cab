"""Tests the guarantees on a recorded history. It imports nothing of this project.

    python tests/chaos/checker.py history.jsonl

Each record has a `kind`. A request has `began`, `ended` and `status`, which is None if no answer
came. A write is repeated until it is acknowledged, and each attempt has its own record.
"""

import json
import sys
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path


class History:
    def __init__(self, records):
        self.all = defaultdict(list)
        for record in records:
            self.all[record["kind"]].append(record)
        self.posts, self.edits = self.acknowledged("post"), self.acknowledged("edit")
        self.final = {listing["channel"]: listing["messages"] for listing in self.all["final"]}
        self.standing = {
            message["id"]: message for messages in self.final.values() for message in messages
        }

    @property
    def features(self):
        (found,) = self.all["features"]
        return found

    def acknowledged(self, kind):
        return [record for record in self.all[kind] if record["status"] in (200, 201, 202, 204)]


def durable(history):
    """Each acknowledged write is there at the end, once, and nothing is that no one wrote."""
    edited = {edit["id"]: edit["content"] for edit in history.edits}
    for post in history.posts:
        found = history.standing.get(post["id"])
        if found is None or found["content"] != edited.get(post["id"], post["key"]):
            yield f"post {post['key']!r} ended as {found}"
    sent = {post["key"] for post in history.all["post"]}
    for key, count in Counter(m["key"] for m in history.standing.values() if m["key"]).items():
        if count > 1 or key not in sent:
            yield f"post {key!r} is there {count} times, and was{' never' * (key not in sent)} sent"
    for refresh in history.all["refresh"]:
        if refresh["status"] == 401:
            yield "an acknowledged refresh cookie was refused"


def one_order(history):
    """No position is used twice, and they agree with real time and with every list."""
    first_tried = {}
    for post in history.all["post"]:
        first_tried.setdefault(post["key"], post["began"])
    ordered, latest_start = sorted(history.posts, key=lambda post: post["position"]), 0
    for earlier, later in pairwise(ordered):
        latest_start = max(latest_start, first_tried[earlier["key"]])
        if earlier["position"] == later["position"]:
            yield f"position {later['position']} was given twice"
        if later["ended"] < latest_start:
            yield f"post {later['key']!r} is after one that began once it was acknowledged"
    positions = {post["id"]: post["position"] for post in ordered}
    for channel, messages in history.final.items():
        listed = [positions[message["id"]] for message in messages if message["id"] in positions]
        if listed != sorted(listed):
            yield f"channel {channel} is not listed in the order of positions"


def exact_resume(history):
    """Each subscriber gets each post and edit once and in order, and none that it may not see."""
    frames = defaultdict(list)
    for frame in history.all["frame"]:
        frames[frame["subscriber"]].append(frame)
    # A mention's answer names the position of the run that it starts.
    positions = {post["id"]: post["position"] for post in history.posts if not post["mentions"]}
    for subscriber in history.all["subscriber"]:
        name, its = subscriber["name"], frames[subscriber["name"]]
        if any(frame["event"] == "reset" for frame in its):
            yield f"{name} was reset"
        logged = [
            frame["position"]
            for frame in its
            if frame["event"] not in ("ready", "progress", "closed") and frame["position"]
        ]
        if any(one >= other for one, other in pairwise(logged)):
            yield f"{name} got a position twice, or out of order"
        for channel in subscriber["channels"]:
            here = [frame for frame in its if frame["channel"] == channel]
            new = [frame for frame in here if frame["event"] == "message.new"]
            if [frame["id"] for frame in new] != [
                message["id"] for message in history.final[channel]
            ]:
                yield f"{name} did not get exactly the messages of {channel}"
            if any(
                frame["position"] != positions.get(frame["id"], frame["position"]) for frame in new
            ):
                yield f"{name} got a message at another position than its author was told"
            last = {f["id"]: f["content"] for f in here if f["event"].startswith("message.")}
            if last != {message["id"]: message["content"] for message in history.final[channel]}:
                yield f"{name} ended with other text than {channel} has"
            updated = Counter(frame["id"] for frame in here if frame["event"] == "message.updated")
            if updated != Counter(
                edit["id"] for edit in history.edits if edit["channel"] == channel
            ):
                yield f"{name} did not get exactly the edits of {channel}"
    for removal in history.acknowledged("remove"):
        for frame in frames[removal["subscriber"]]:
            if frame["channel"] == removal["channel"] and frame["position"] > removal["position"]:
                yield f"{removal['subscriber']} got position {frame['position']} after its removal"


def fresh_reads(history):
    """A request that is answered reflects every write, sign-out and removal from before it."""
    posts = defaultdict(list)
    for post in history.posts:
        posts[post["channel"]].append(post)
    edits = {edit["id"]: edit for edit in history.edits}
    for read in history.acknowledged("read"):
        its, reached = posts[read["channel"]], read["position"]
        if any(post["ended"] < read["began"] and post["position"] > reached for post in its):
            yield f"a read of {read['channel']} is from before an acknowledged post"
        if read["total"] != sum(post["position"] <= reached for post in its):
            yield f"a read of {read['channel']} is not the thread as of its position"
        for id, content in read["contents"].items():
            if (
                id in edits
                and edits[id]["ended"] < read["began"]
                and content != edits[id]["content"]
            ):
                yield f"a read of {read['channel']} lacks an acknowledged edit"
    for trespass in history.acknowledged("trespass"):
        yield f"a request was let in after {trespass['after']}"


def disposable_read_models(history):
    """A rebuild gives the same rows, and calls no model."""
    for rebuilt in history.all["rebuilt"]:
        if rebuilt["lists"] != history.final:
            yield "the lists differ after a rebuild"
        if rebuilt["differences"] or rebuilt["model_calls"]:
            yield f"{rebuilt['model_calls']} model calls; {rebuilt['differences']!r}"


def no_owed_work_lost(history):
    """Each mention of the agent is answered once."""
    replies = Counter(message["root"] for message in history.standing.values() if message["run"])
    for post in history.posts:
        if post["mentions"] and replies[post["root"]] != 1:
            yield f"mention {post['key']!r} got {replies[post['root']]} replies"


def alerts(history):
    """Each mention raises one alert, and nothing else does."""
    wanted = Counter(mention["id"] for mention in history.acknowledged("mention"))
    raised = Counter(history.features["alerts"])
    yield from (f"mention {id} has no alert" for id in wanted - raised)
    yield from (f"message {id} has an alert too many" for id in raised - wanted)


def webhooks(history):
    """Once repeats are dropped by their id, a receiver has each message once and in order."""
    delivered, channels = history.features["delivered"], history.features["delivered_from"]
    wanted = [[p["position"], p["id"]] for p in history.posts if p["channel"] in channels]
    if delivered != sorted(wanted):
        yield f"{len(delivered)} messages were delivered, but not the {len(wanted)} in their order"


def triggers(history):
    """Each key fires once, and each firing is answered once."""
    firings = history.features["firings"]
    if sorted(key for key, _ in firings) != sorted({fire["key"] for fire in history.all["fire"]}):
        yield "the firings are not those that were asked for"
    if sorted(run for _, run in firings) != sorted(history.features["replies"]):
        yield "the replies are not one for each firing"


def holds(history):
    """Neither an erasure nor retention takes what is held."""
    if history.features["held"] != ["old"] * history.features["old_messages"]:
        yield "retention took a held message"
    if history.features["cases"] != ["evidence"] * len(history.acknowledged("evidence")):
        yield "a held message is gone"
    if any(erasure["status"] in (200, 202) for erasure in history.all["erase held"]):
        yield "the erasure of a held message was accepted"


def retention(history):
    """All that has expired is erased, and the log still verifies."""
    if history.features["expiring"] != [""] * history.features["old_messages"]:
        yield "an expired message still has its text, or has lost its place"
    if not history.features["is_log_whole"]:
        yield "the log does not verify"


def imports(history):
    """However often it was cut off, an import brings each message once and in order."""
    if history.features["imported"] != history.features["exported"]:
        yield "the imported messages are not those of the export"


def installed_read_models(history):
    """A read model from a package counts each message once."""
    counted = Counter()
    for channel, count in history.features["counted"]:
        counted[channel] += count
    for channel, messages in history.final.items():
        if counted[channel] != len(messages):
            yield f"{counted[channel]} of the {len(messages)} messages of {channel} were counted"


def no_surprises(history):
    """No process logged an error, other than that something was away."""
    return (error["line"] for error in history.all["error"])


GUARANTEES = (
    durable,
    one_order,
    exact_resume,
    fresh_reads,
    disposable_read_models,
    no_owed_work_lost,
    alerts,
    webhooks,
    triggers,
    holds,
    retention,
    imports,
    installed_read_models,
    no_surprises,
)


def violations(records):
    """By the name of each guarantee that was broken."""
    history = History(records)
    return {
        guarantee.__name__: found for guarantee in GUARANTEES if (found := list(guarantee(history)))
    }


if __name__ == "__main__":
    broken = violations(map(json.loads, Path(sys.argv[1]).read_text().splitlines()))
    sys.exit(json.dumps(broken, indent=2) if broken else 0)
