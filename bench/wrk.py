"""Load from `wrk`, which takes far less of the machine than a client in Python does."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.harness.services import find_program

CONNECTIONS = 16

# It sends the file's requests in turn, and prints its counts as JSON on the last line.
SCRIPT = r"""
local requests, number = {}, 0
function init(arguments)
    for one in io.open(arguments[1]):read("*a"):gmatch("[^%z]+") do
        requests[#requests + 1] = one
    end
end
function request()
    number = number % #requests + 1
    return requests[number]
end
function done(summary)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(string.format("[%d, %d, %d]", summary.requests, summary.duration, failed))
end
"""


def requests_a_second(port, requests, seconds=2):
    """Send these raw requests in turn, over and over. Every one must succeed."""
    with tempfile.TemporaryDirectory() as folder:
        script, given = Path(folder, "script.lua"), Path(folder, "requests")
        script.write_text(SCRIPT)
        given.write_bytes(b"\0".join(requests))
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s", "-s", script]
        command = [find_program("wrk"), *options, f"http://127.0.0.1:{port}", "--", given]
        printed = subprocess.check_output(command, text=True)
    count, microseconds, failed = json.loads(printed.splitlines()[-1])
    assert not failed, printed
    return count / microseconds * 1e6
