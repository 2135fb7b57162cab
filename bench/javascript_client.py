"""What the JavaScript client costs in Node, beside `fetch` alone."""

import subprocess
from pathlib import Path

from bench.python_client import FRAMES, REQUESTS, compare, filled_channel
from tests.harness.services import find_program

PROGRAM = Path(__file__).with_suffix(".mjs")


def seconds_for(work, server, person, channel, times=1):
    arguments = (work, str(times), server.url, person.token, channel.thread_id)
    return float(subprocess.check_output([find_program("node"), PROGRAM, *arguments]))


def run(engine, chat):
    with filled_channel(engine, chat) as (server, owner, channel):

        def pages(work):
            return REQUESTS / seconds_for(work, server, owner, channel, REQUESTS)

        def frames(work):
            return FRAMES / seconds_for(work, server, owner, channel)

        compare("pages a second", "list", "bare_list", pages, "fetch")
        compare("frames a second", "replay", "bare_replay", frames, "fetch")
