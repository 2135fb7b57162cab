"""Follows docs/read-models.md with pip and real processes, in a Python environment of its own."""

import itertools
import json
import re
import shutil
import sys
import sysconfig
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.forks import Forkable, Nursery
from tests.harness.load import posts, request, send_all
from tests.harness.manual import run_section, section
from tests.harness.packages import EXAMPLE
from tests.harness.people import data
from tests.harness.releases import ENTRY_POINT, ROOT, run
from tests.harness.seeding import seed_messages
from tests.harness.traffic import traffic
from tests.harness.waiting import wait_for

PAGE, DAYS = "docs/read-models.md", "/api/read-models/messages_per_day/days"
SEEDED = 3000


@pytest.fixture
def environment(tmp_path):
    """It has all that the tests' own environment has, but pip installs into it alone."""
    run(sys.executable, "-m", "venv", "--without-pip", folder := tmp_path / "environment")
    (packages,) = folder.glob("lib/python*/site-packages")
    shared = sysconfig.get_path("purelib")
    (packages / "shared.pth").write_text(f"import site; site.addsitedir({shared!r})\n")
    (pip := folder / "bin/pip").write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -m pip "$@"\n')
    pip.chmod(0o755)
    return folder


class Checking:
    """A client for `traffic`, which also compares the read model with each list of messages."""

    def __init__(self, person, channel, columns):
        self.say, self._person, self._columns = person.say, person, columns
        self._days = f"{DAYS}?channel_id={channel.id}"

    def get(self, path, **options):
        listed, rows = self._person.get(path, **options), data(self._person.get(self._days), 200)
        # The list's total leaves out the channel's one reply.
        assert sum(row["messages"] for row in rows) == listed.json()["meta"]["total"] + 1
        assert list(rows[0]) == ["day", "channel_id", *self._columns]
        return listed


def make_the_change(module):
    diff = re.search(r"```diff\n(.*?)```", section(PAGE, "Change it"), re.S)[1]
    text = module.read_text()
    for old, new in re.findall(r"^-(.*)\n\+(.*)$", diff, re.M):
        assert old in text
        text = text.replace(old, new)
    module.write_text(text)


def test_installing_querying_and_migrating_under_load(deployment, environment, tmp_path):
    # A nursery is known by its source's path, and this one must run the new environment's Python.
    (source := tmp_path / "source").symlink_to(ROOT)
    python = str(environment / "bin/python")
    program = Forkable([python, "-P", ROOT / ENTRY_POINT], Nursery(source, interpreter=python))
    package = shutil.copytree(EXAMPLE, deployment.directory / EXAMPLE.relative_to(ROOT))

    def follow(heading, replace=None):
        return run_section(PAGE, heading, deployment, replace, [environment / "bin"], program)

    def start():
        """An embedded store's one server, or a cluster's node and its worker."""
        if not deployment.postgres:
            return [deployment.serve(program=program)]
        worker = deployment.start("worker", program=program)
        wait_for(lambda: re.search(r'messages_per_day_v.*"leading"', worker.output))
        return [deployment.serve("--api-only", program=program), worker]

    assert "messages_per_day: built" in follow("Install it")
    old = start()
    owner = old[0].bootstrap()
    channel = owner.new_channel()
    root = owner.say(channel, "a question")
    owner.say(channel, "an answer", rootMessageId=root["id"])
    with deployment.store() as store:
        seed_messages(store, [(owner, channel, "earlier")] * SEEDED)
    for path in (DAYS, channel.messages):
        wait_for(lambda path=path: owner.get(path).is_success, what=f"{path} to catch up")
    answer = follow("Query it", {"$TOKEN": owner.token, "http://127.0.0.1:5454": old[0].url})
    rows = json.loads(answer)["data"]
    assert {row["channel_id"] for row in rows} == {channel.id}
    assert sum(row["messages"] for row in rows) == SEEDED + 2

    make_the_change(package / "messages_per_day.py")
    first = Checking(owner, channel, ["messages"])
    with traffic(channel, first) as flowing:
        with ThreadPoolExecutor(1) as pool:
            migrating = pool.submit(follow, "Change it")
            busy = [*posts(owner, owner.new_channel(), ["load"]), request("GET", DAYS, owner.token)]
            load = itertools.takewhile(lambda _: not migrating.done(), itertools.cycle(busy))
            statuses = Counter(it and it.status for it in send_all(old[0].port, load, 4))
        assert "messages_per_day: built" in migrating.result()
        assert statuses.keys() == {200, 201}
        flowing.goes_on()
        if deployment.postgres:
            new = start()
            second = Checking(owner.on(new[0]), channel, ["messages", "replies"])
            flowing.route_to([first, second])
            flowing.route_to([second])
            assert [process.stop() for process in old] == [0, 0]
    if not deployment.postgres:
        assert old[0].stop() == 0
        new = start()
    rows = data(owner.on(new[0]).get(DAYS), 200)
    assert sum(row["messages"] for row in rows) == SEEDED + 2 + len(flowing.said) + statuses[201]
    assert sum(row["replies"] for row in rows) == 1

    for process in new:
        process.stop()
    assert "dropped 2 builds" in follow("Remove it")
