"""The memory that making and verifying a bundle take, at two sizes of bundle."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import cycle, islice

import psutil

from bench.rig import at_most, fresh_deployment, report, wait_until_caught_up
from tests.harness.deployment import THREADLOG
from tests.harness.holds import place_hold
from tests.harness.seeding import seed_messages

SIZES = (10_000, 100_000)
MESSAGES_PER_FILE, FILE_BYTES, CHANNELS = 500, 500_000, 4


def peak_during(pid, work):
    """Return the most megabytes that a process held while the work ran, and the seconds it took."""
    watched, peak, began = psutil.Process(pid), 0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while wait([running], 0.02).not_done:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, watched.memory_info().rss)
        running.result()
    return peak / 1e6, time.perf_counter() - began


def fill(store, owner, chat, size):
    """Return the path of a hold on `size` new messages."""
    channels = [owner.new_channel() for _ in range(CHANNELS)]
    files = size // MESSAGES_PER_FILE
    for channel in islice(cycle(channels), files):
        upload = owner.upload("scan.pdf", os.urandom(FILE_BYTES))
        owner.say(channel, "", attachmentIds=[upload["id"]])
    posts = zip(cycle([owner]), cycle(channels), cycle(line.content for line in chat))
    seed_messages(store, islice(posts, size - files))
    return place_hold(owner, channels=channels)


def measure(deployment, owner, hold, size):
    """Use a new server, so that its peak is this bundle's alone."""
    server, path = deployment.serve(), deployment.directory / "bundle.zip"

    def download():
        with path.open("wb") as out, owner.on(server).stream("GET", f"{hold}/bundle") as answer:
            out.writelines(answer.raise_for_status().iter_raw())

    making, making_seconds = peak_during(server.pid, download)
    server.stop()
    command = subprocess.Popen([*THREADLOG, "audit", "verify", path], stdout=subprocess.DEVNULL)
    verifying, verifying_seconds = peak_during(command.pid, command.wait)
    assert command.returncode == 0
    report(f"a bundle of {size:,} messages, one run", [path.stat().st_size / 1e6], " MB")
    report("  making it", [size / making_seconds], " messages/s")
    report("  verifying it", [size / verifying_seconds], " messages/s")
    report("  the server's peak memory", [making], " MB")
    report("  the verifier's peak memory", [verifying], " MB")
    return making, verifying


def run(engine, chat):
    with fresh_deployment(engine) as deployment:
        server = deployment.serve()
        owner = server.bootstrap()
        with deployment.store() as store:
            holds = [fill(store, owner, chat, size) for size in SIZES]
            wait_until_caught_up(store)
        server.stop()
        small, large = (measure(deployment, owner, *one) for one in zip(holds, SIZES, strict=True))
    for what, less, more in zip(("making", "verifying"), small, large, strict=True):
        report(f"memory for {what} a bundle, large / small", [more / less], "x", at_most(1.25))
