"""People who go on working whatever happens, and record each request and frame."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import httpx
from httpx_sse import EventSource

from tests.harness.governance import new_bot
from tests.harness.people import PASSWORD, Channel, Person, data, position
from tests.harness.waiting import wait_for

PATIENCE_SECONDS = 90
PACE_SECONDS = 0.05
REFRESH_SECONDS = 300


class Clients:
    def __init__(self, owner, urls, model, seed):
        self.records, self.owner, self._urls, self._seed = [], owner, urls, seed
        self.channels = [owner.new_channel() for _ in range(3)]
        self.bot = new_bot(owner, model, owner.new_channel(), "an answer")
        self._guest, self._writers = owner.new_user(), [owner.new_user() for _ in range(3)]
        self._stopping, self._reached, self._closing = threading.Event(), {}, False
        self._private = ()

    @contextmanager
    def working(self, more_loops=()):
        """At the end, waits until all that is owed has been done and streamed."""
        everywhere = [*self.channels, self.bot.channel]
        feeds = {"guest": (self._guest, "/api/events/stream", everywhere)}
        feeds |= {
            f"reader {n}": (self.owner, one.stream, [one]) for n, one in enumerate(everywhere)
        }
        loops = [
            *(lambda rng, n=n: self._write(self._writers[n], rng) for n in range(3)),
            self._read,
            self._read,
        ]
        loops += [self._mention, self._remove_guest, self._sign_in_and_out, *more_loops]
        with ThreadPoolExecutor(len(feeds) + len(loops)) as pool:
            following = [pool.submit(self._subscribe, name, *feed) for name, feed in feeds.items()]
            acting = [pool.submit(self._repeat, loop, n) for n, loop in enumerate(loops)]
            try:
                yield
                self._stopping.set()
                for loop in acting:
                    loop.result()
                with suppress(TimeoutError):  # The checker names what is missing.
                    wait_for(self.runs_have_ended, PATIENCE_SECONDS)
                last = {
                    one.id: self._post(self.owner, random, one, f"last {one.id}")["id"]
                    for one in everywhere
                }
                with suppress(TimeoutError):
                    wait_for(
                        lambda: all(
                            self._reached.get((name, one.id)) == last[one.id]
                            for name, feed in feeds.items()
                            for one in feed[2]
                        ),
                        30,
                    )
            finally:
                self._stopping.set()
                self._closing = True
                for loop in acting:  # A client's failure is the cause of whatever waited for it.
                    loop.result()
            for feed in following:
                feed.result()

    def have_done_everything(self):
        answered = Counter(
            record["kind"] for record in self.records if record.get("status") in (200, 201, 204)
        )
        return (
            min(answered[kind] for kind in ("edit", "read", "refresh", "remove", "sign out")) >= 3
        )

    def lists(self):
        owner = Person(self._urls[0], headers=self.owner.headers)

        order = {
            f["id"]: f["position"]
            for f in self.records
            if f["kind"] == "frame" and f["event"] == "message.new"
        }

        def listed(channel):
            top = owner.history(channel)
            replies = [
                r
                for m in top
                if channel is self.bot.channel
                for r in owner.history(channel, rootMessageId=m["id"])
            ]
            # Replies are listed apart from their roots.
            found = sorted(top + replies, key=lambda m: order.get(m["id"], 0)) if replies else top
            return [
                {
                    "id": m["id"],
                    "key": m["clientMessageId"],
                    "content": m["content"],
                    "root": m["rootMessageId"],
                    "run": m["runId"],
                }
                for m in found
            ]

        return {
            channel.id: listed(channel)
            for channel in (*self.channels, self.bot.channel, *self._private)
        }

    def rest(self, seconds):
        self._stopping.wait(seconds)

    def stay_signed_in(self, rng):
        """A loop for runs that outlast a token. It expects no faults."""
        for person in (self.owner, self._guest, *self._writers):
            person.refresh()
        self.rest(REFRESH_SECONDS)

    def _repeat(self, loop, number):
        rng = random.Random(f"{self._seed} {number}")
        while not self._stopping.wait(rng.uniform(0, 2 * PACE_SECONDS)):
            loop(rng)

    def _try(self, person, rng, kind, method, path, learn=None, *, facts=(), **options):
        """One request, through either node. None unless it was answered for good."""
        record = {"kind": kind, "began": time.monotonic(), "status": None, **dict(facts)}
        answer = None
        with suppress(httpx.TransportError):
            answer = person.request(method, rng.choice(self._urls) + path, **options)
            record["status"] = answer.status_code
            assert answer.status_code != 500, (method, path, answer.text)
            if answer.is_success and learn:
                record |= learn(answer)
        self.records.append(record | {"ended": time.monotonic()})
        return None if answer is None or answer.status_code == 503 else answer

    def insist(self, *request, **options):
        (answer,) = wait_for(
            lambda: (a := self._try(*request, **options)) and [a], PATIENCE_SECONDS, request[2]
        )
        return answer

    def _post(self, person, rng, channel, key, root=None):
        def learn(answer):
            return {"id": data(answer)["message"]["id"], "position": position(answer)}

        facts = {"channel": channel.id, "key": key, "root": root, "mentions": key.startswith("@")}
        sent = {
            "json": {"content": key, "rootMessageId": root},
            "headers": {"Idempotency-Key": key},
        }
        return data(
            self.insist(person, rng, "post", "POST", channel.messages, learn, facts=facts, **sent)
        )["message"]

    def _write(self, person, rng):
        channel = rng.choice(self.channels)
        for _ in range(rng.randint(1, 12)):
            message = self._post(person, rng, channel, f"post {rng.getrandbits(48)}")
        if rng.random() < 0.7:
            facts = {
                "channel": channel.id,
                "id": message["id"],
                "content": f"edit {rng.getrandbits(48)}",
            }
            path = f"{channel.messages}/{message['id']}"
            data(
                self.insist(
                    person,
                    rng,
                    "edit",
                    "PATCH",
                    path,
                    facts=facts,
                    json={"content": facts["content"]},
                )
            )

    def _read(self, rng):
        def learn(answer):
            return {
                "position": position(answer),
                "total": answer.json()["meta"]["total"],
                "contents": {m["id"]: m["content"] for m in data(answer)},
            }

        channel = rng.choice(self.channels)
        self._try(
            self.owner,
            rng,
            "read",
            "GET",
            f"{channel.messages}?limit=5",
            learn,
            facts={"channel": channel.id},
        )

    def _mention(self, rng):
        root = self._post(self.owner, rng, self.bot.channel, f"topic {rng.getrandbits(48)}")
        self._post(
            self.owner, rng, self.bot.channel, f"@{self.bot.name} {rng.getrandbits(48)}", root["id"]
        )
        self.rest(10 * PACE_SECONDS)

    def runs_have_ended(self):
        paths = (f"/api/runs?status={status}" for status in ("queued", "running", "queued"))
        return not any(data(self.insist(self.owner, random, "runs", "GET", path)) for path in paths)

    def _remove_guest(self, rng):
        """An unanswered request may take effect at any time, so its channel is not used again."""
        owner, guest = self.owner, self._guest
        wanted = {"label": f"private {rng.getrandbits(48)}", "visibility": "private"}
        if made := self._try(owner, rng, "create", "POST", "/api/channels", json=wanted):
            channel = Channel(data(made)["id"], data(made)["defaultThreadId"])
            if self._try(
                owner, rng, "add", "POST", f"{channel.path}/members", json={"userId": guest.id}
            ):
                self._private += (channel,)
                shared = self._post(owner, rng, channel, f"shared {channel.id}")["id"]
                wait_for(
                    lambda: self._reached.get(("guest", channel.id)) == shared,
                    PATIENCE_SECONDS,
                    "the guest to get a private post",
                )
                facts, path = (
                    {"channel": channel.id, "subscriber": "guest"},
                    f"{channel.path}/members/{guest.id}",
                )
                data(
                    self.insist(
                        owner,
                        rng,
                        "remove",
                        "DELETE",
                        path,
                        lambda a: {"position": position(a)},
                        facts=facts,
                    )
                )
                self._try(
                    guest, rng, "trespass", "GET", channel.messages, facts={"after": "a removal"}
                )
                self._post(owner, rng, channel, f"hidden {channel.id}")
        self.rest(10 * PACE_SECONDS)

    def _sign_in_and_out(self, rng):
        with Person(self._urls[0]) as person:
            wanted = {"email": self._writers[0].email, "password": PASSWORD}
            person.adopt(
                self.insist(person, rng, "sign in", "POST", "/api/auth/session", json=wanted)
            )
            for _ in range(3):
                if (
                    answer := self.insist(person, rng, "refresh", "POST", "/api/auth/refresh")
                ).is_error:
                    return
                person.adopt(answer)
            self._sign_out_while_streaming(person, rng)
            self._try(
                person, rng, "trespass", "GET", "/api/channels", facts={"after": "a sign-out"}
            )
        self.rest(10 * PACE_SECONDS)

    def _sign_out_while_streaming(self, person, rng):
        channel, stream = self.channels[0], None
        with suppress(httpx.TransportError):
            stream = person.send(
                person.build_request("GET", rng.choice(self._urls) + channel.stream, timeout=10),
                stream=True,
            )
        self.insist(person, rng, "sign out", "DELETE", "/api/auth/session")
        later = self._post(self.owner, rng, channel, f"after a sign-out {rng.getrandbits(48)}")
        if stream:
            with suppress(httpx.TransportError), closing(stream):
                status = 200 if any(later["id"] in line for line in stream.iter_lines()) else 401
                if stream.is_success:
                    self.records.append(
                        {"kind": "trespass", "after": "a sign-out, by a stream", "status": status}
                    )

    def _subscribe(self, name, person, path, channels):
        self.records.append(
            {"kind": "subscriber", "name": name, "channels": [one.id for one in channels]}
        )
        last_id = "0"
        for url in itertools.cycle(self._urls):
            if self._closing:
                return
            # It also leaves whenever the stream is quiet, which makes for many more resumes.
            with (
                suppress(httpx.TransportError),
                person.stream(
                    "GET", url + path, headers={"Last-Event-ID": last_id}, timeout=1
                ) as answer,
            ):
                for event in EventSource(answer).iter_sse() if answer.status_code == 200 else ():
                    if event.data and not event.event.startswith("stream."):
                        last_id, about = event.id or last_id, event.json()
                        frame = {
                            "event": event.event,
                            "position": int(last_id),
                            "id": about.get("id"),
                            "content": about.get("content"),
                            "channel": about.get("channelId"),
                        }
                        self.records.append({"kind": "frame", "subscriber": name} | frame)
                        if event.event == "message.new":
                            self._reached[name, frame["channel"]] = frame["id"]
            time.sleep(PACE_SECONDS)
