"""Alerts, a webhook, a trigger, holds, retention, imports and an installed read model.

At rest, this records how each ended, for the checker.
"""

from contextlib import suppress

from tests.harness.governance import new_bot
from tests.harness.people import Channel, Person, data
from tests.harness.retention import seed_old_messages
from tests.harness.slack import DAY, SlackExport
from tests.harness.triggers import new_trigger
from tests.harness.waiting import wait_for

OLD_MESSAGES, IMPORTED_EACH_TIME = 900, 150
READ_MODEL = "per_day"


class Features:
    def __init__(self, clients, deployment, receiver, model):
        self._clients, self._deployment, self._receiver = clients, deployment, receiver
        self._records, owner = clients.records, clients.owner
        self._alerted = owner.new_user()
        self._alerts, self._held, self._expiring, self._cases = (
            owner.new_channel(members=[self._alerted]) for _ in range(4)
        )
        self._trigger = new_trigger(
            bot := new_bot(owner, model, owner.new_channel(), "a"), "manual"
        )
        self._fired_in = bot.channel
        wanted = {"events": ["message.new"], "channelIds": [one.id for one in clients.channels]}
        receiver.start().subscribe(owner, batchSize=100, **wanted)
        with deployment.store() as store:
            for channel in (self._held, self._expiring):
                seed_old_messages(store, [(owner, channel, "old", 100)] * OLD_MESSAGES)
        self._export, self._exported, self._is_retaining = SlackExport(), [], False
        self._author = self._export.person("author")
        self._folder = self._export.conversation([self._author])
        self.loops = [self._alert, self._fire, self._erase_what_is_held, self._import]

    def _insist(self, rng, kind, method, path, learn=None, **options):
        return self._clients.insist(self._clients.owner, rng, kind, method, path, learn, **options)

    def _say(self, rng, kind, channel, text):
        def learn(answer):
            return {"id": data(answer)["message"]["id"]}

        sent = {"json": {"content": text}, "headers": {"Idempotency-Key": str(rng.random())}}
        return learn(self._insist(rng, kind, "POST", channel.messages, learn, **sent))["id"]

    def _alert(self, rng):
        """A handle's alert is in its post's commit, and a worker makes that of `@channel`."""
        handle = rng.choice(["channel", self._alerted.me["user"]["handle"]])
        self._say(rng, "mention", self._alerts, f"for @{handle}")
        self._clients.rest(0.2)

    def _fire(self, rng):
        key = str(rng.random())
        sent = {"json": {}, "headers": {"Idempotency-Key": key}, "facts": {"key": key}}
        data(self._insist(rng, "fire", "POST", f"{self._trigger.path}/fire", **sent))
        self._clients.rest(2)

    def _hold(self, rng, channel):
        wanted = {"name": "A case", "channelIds": [channel.id]}
        data(self._insist(rng, "hold", "POST", "/api/legal-holds", json=wanted))

    def _erase_what_is_held(self, rng):
        if not self._is_retaining:
            self._clients.rest(rng.uniform(0, 3))
            self._hold(rng, self._held)
            self._hold(rng, self._cases)
            days = [{"channelId": one.id, "days": 1} for one in (self._held, self._expiring)]
            wanted = {"days": None, "channels": days}
            data(self._insist(rng, "retain", "PUT", "/api/retention", json=wanted))
            self._is_retaining = True
        evidence = self._say(rng, "evidence", self._cases, "evidence")
        self._insist(rng, "erase held", "POST", f"/api/messages/{evidence}/erase")
        self._clients.rest(1)

    def _import(self, _):
        """Each export has one more day. An import that a fault ends is not repeated until rest."""
        for number in range(len(self._exported), len(self._exported) + IMPORTED_EACH_TIME):
            second = number // IMPORTED_EACH_TIME * DAY + number % IMPORTED_EACH_TIME
            self._export.say(self._folder, self._author, second, text := f"imported {number}")
            self._exported.append(text)
        self._run_import()
        self._clients.rest(4)

    def _run_import(self):
        path = self._export.zipped(self._deployment.directory)
        done = self._deployment.run("import", "slack", path, check=False)
        if "the command failed" in done.stderr:
            self._records.append({"kind": "error", "line": done.stderr})
        return done.returncode == 0

    def record_how_they_ended(self, url):
        owner = Person(url, headers=self._clients.owner.headers)
        alerted = Person(url, headers=self._alerted.headers)
        wait_for(self._run_import, what="the last import")
        mentions = sum(r["kind"] == "mention" and r["status"] in (200, 201) for r in self._records)
        for is_done in (
            lambda: len(alerted.everything("/api/alerts")) >= mentions,
            lambda: not data(owner.get(self._receiver.path))["lag"],
            lambda: not any(one["content"] for one in owner.history(self._expiring)),
        ):
            with suppress(TimeoutError):  # The checker names what is missing.
                wait_for(is_done, 90)
        (imported,) = owner.everything("/api/channels", q=self._folder)
        texts = {
            name: [one["content"] for one in owner.history(channel)]
            for name, channel in {
                "held": self._held,
                "cases": self._cases,
                "expiring": self._expiring,
                "imported": Channel(imported["id"], imported["defaultThreadId"]),
            }.items()
        }
        deliveries = owner.everything(f"{self._trigger.path}/history")
        days = owner.everything(f"/api/read-models/{READ_MODEL}/days")
        ended = {
            "alerts": [one["messageId"] for one in alerted.everything("/api/alerts")],
            "delivered": [[e["position"], e["data"]["id"]] for e in self._receiver.events],
            "delivered_from": [one.id for one in self._clients.channels],
            "firings": [[one["key"], one["runId"]] for one in deliveries],
            "replies": [one["runId"] for one in owner.history(self._fired_in)],
            "exported": self._exported,
            "old_messages": OLD_MESSAGES,
            "counted": [[one["channel_id"], one["messages"]] for one in days],
            "is_log_whole": data(owner.get("/api/audit-log/verify"))["valid"],
        }
        self._records.append({"kind": "features"} | ended | texts)
