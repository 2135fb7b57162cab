"""Importing a Slack export: its rate against posting over HTTP, and its memory at two sizes."""

import itertools
import json
import random
import time
import zipfile
from html import escape

import psutil

from bench.posting import CHANNELS, PEOPLE, POSTS, rate
from bench.rig import at_least, at_most, fresh_deployment, report, wait_until_caught_up
from tests.harness.load import request
from tests.harness.slack import DAY, time_of, timestamp

SIZES = (100_000, 1_000_000)
EXPORTED_PEOPLE, EXPORTED_CHANNELS, MESSAGES_A_DAY = 300, 50, 100


def write_export(path, chat, size):
    """One message in ten is a reply, one in twenty has a reaction, and as many have a mention."""
    rng, lines = random.Random(1), itertools.cycle(chat)
    ids = [f"U{number:08}" for number in range(EXPORTED_PEOPLE)]
    users = [{"id": id, "name": id, "profile": {"email": f"{id}@example.com"}} for id in ids]
    channels = [
        {"id": f"C{number:08}", "name": f"room-{number}", "members": rng.sample(ids, 30)}
        for number in range(EXPORTED_CHANNELS)
    ]

    def message(members, first, number):
        text = escape(next(lines).content, quote=False)
        text = f"<@{rng.choice(members)}> {text}" if number % 20 == 3 else text
        section = {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}
        made = {"type": "message", "user": rng.choice(members), "ts": timestamp(first + number)}
        made |= {"text": text, "blocks": [{"type": "rich_text", "elements": [section]}]}
        if number % 10 == 9:
            made["thread_ts"] = timestamp(first + number - 5)
        if number % 20 == 7:
            made["reactions"] = [{"name": "+1", "users": [rng.choice(members)], "count": 1}]
        return made

    days = range(0, size // EXPORTED_CHANNELS // MESSAGES_A_DAY * DAY, DAY)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("users.json", json.dumps(users))
        archive.writestr("channels.json", json.dumps(channels))
        for channel, first in itertools.product(channels, days):
            day = [message(channel["members"], first, n) for n in range(MESSAGES_A_DAY)]
            archive.writestr(f"{channel['name']}/{time_of(first)[:10]}.json", json.dumps(day))


def watch(process, look):
    """Call `look` until a process ends, and return the most megabytes that it was seen to hold."""
    watched, peak = psutil.Process(process.pid), 0
    while process.popen.poll() is None:
        peak = max(peak, watched.memory_info().rss)
        look()
        time.sleep(0.2)
    return peak / 1e6


def measure(engine, chat, size, serving):
    """Posting, and an import beside a server, count until the read models have caught up."""
    with fresh_deployment(engine) as deployment:
        write_export(export := deployment.directory / "export.zip", chat, size)
        server = deployment.serve()
        owner = server.bootstrap()
        people = [owner.new_user() for _ in range(PEOPLE)]
        channels = [owner.new_channel() for _ in range(CHANNELS)]
        pairs = itertools.cycle(itertools.product(channels, people))
        posts = [
            request("POST", channel.messages, person.token, {"content": line.content})
            for line, (channel, person) in zip(chat, pairs, strict=False)
        ]
        sent, listed = [], []

        def use_server():
            sent.append(owner.try_say(channels[0], "Still here."))
            listed.append(owner.get(channels[0].messages))

        with deployment.store() as store:
            rate(server.port, posts, POSTS // 10, lambda: wait_until_caught_up(store))
            posting = rate(server.port, posts, POSTS, lambda: wait_until_caught_up(store))
            if not serving:
                server.stop()
            began = time.perf_counter()
            process = deployment.start("import", "slack", export)
            memory = watch(process, use_server if serving else lambda: None)
            if serving:
                wait_until_caught_up(store)
            importing = size / (time.perf_counter() - began)
        assert f"  messages: {size:,}\n" in process.output, process.output
    state = "serving" if serving else "stopped"
    report(f"importing {size:,} messages, with the server {state}", [importing], "/s")
    report("  posts over HTTP", [posting], "/s")
    target = at_least(2) if size == SIZES[1] else None
    report("  importing / posting", [importing / posting], "x", target)
    report("  peak memory", [memory], " MB")
    if serving:
        for what, answers in (("a post", sent), ("a list", listed)):
            report(
                f"  {what} meanwhile", [a.elapsed.total_seconds() * 1000 for a in answers], " ms"
            )
        report("  requests that failed", [sum(not one.is_success for one in sent + listed)])
    return memory


def run(engine, chat):
    for serving in (False, True):
        small, large = (measure(engine, chat, size, serving) for size in SIZES)
        report("  peak memory, large / small", [large / small], "x", at_most(1.5))
