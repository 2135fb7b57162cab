"""The Python client, installed into someone else's application as a user would."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness.people import PASSWORD
from tests.harness.releases import ROOT, commit_all, run
from tests.harness.waiting import wait_for

MANUAL = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-client.md").read_text(), re.S)


@pytest.fixture(scope="module")
def python(tmp_path_factory, processes):
    """The interpreter of a new environment, which has the client and a package named `api`."""
    clone, environment = map(tmp_path_factory.mktemp, ("clone", "environment"))
    shutil.copytree(ROOT / "client/python", clone / "client/python")
    for file in ("pyproject.toml", ".gitignore"):
        shutil.copy(ROOT / file, clone)
    source = f"git+{clone.as_uri()}@{commit_all(clone)}#subdirectory=client/python"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "api").mkdir()
    (packages / "api/__init__.py").write_text("OWNER = 'the application'")
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", source)
    return environment / "bin/python"


def test_it_brings_nothing_of_the_server(python, tmp_path):
    names = ["api", "commands", "infra", "fastapi", "pydantic", "sqlalchemy", "threadlog_client"]
    found = f"import importlib.util as u; print(*filter(u.find_spec, {names}))"
    assert run(python, "-c", found, cwd=tmp_path) == "api threadlog_client"


def test_it_follows_a_thread_through_three_expiries_and_two_kills(python, embedded, tmp_path):
    server = embedded.serve()
    owner, sent = server.bootstrap(), []
    channel = owner.new_channel()
    server.stop()  # The owner's token lasts, and each later one expires in a second or two.
    server = embedded.serve(port=server.port, auth_token_ttl=1)
    program = shutil.copy(Path(__file__).with_name("follower.py"), tmp_path)
    outputs = {kind: tmp_path / kind for kind in ("blocking", "asyncio")}

    def printed(kind, what):
        lines = outputs[kind].read_text().splitlines()
        return [line.partition(" ")[2] for line in lines if line.startswith(what)]

    def say(through, text):
        owner.on(through).say(channel, text)
        sent.append(text)

    def say_until_each_has_refreshed_again():
        before = {kind: len(printed(kind, "refreshed")) for kind in outputs}

        def refreshed():
            assert [follower.poll() for follower in followers] == [None, None]
            say(server, f"message {len(sent)}")
            return all(len(printed(kind, "refreshed")) > before[kind] for kind in outputs)

        wait_for(refreshed)

    with ExitStack() as stack:
        followers = []
        for kind, output in outputs.items():
            command = [python, program, kind, server.url, owner.email, PASSWORD, channel.thread_id]
            file = stack.enter_context(output.open("w"))
            follower = subprocess.Popen(command, cwd=tmp_path, stdout=file, stderr=file)
            stack.callback(stack.enter_context(follower).kill)
            followers.append(follower)
        wait_for(lambda: all(printed(kind, "snapshot") for kind in outputs))
        for _ in range(2):
            say_until_each_has_refreshed_again()
            server.discard()
            # This server is on another port, so the followers can get its message only by replay.
            elsewhere = embedded.serve()
            say(elsewhere, f"message {len(sent)}, while they are away")
            elsewhere.stop()
            server = embedded.serve(port=server.port, auth_token_ttl=1)
        say_until_each_has_refreshed_again()
        say(server, "the end")
        assert [follower.wait(30) for follower in followers] == [0, 0]

    for kind, output in outputs.items():
        assert printed(kind, "message") == sent
        assert printed(kind, "snapshot") == ["for the application"]
        assert len(printed(kind, "signed-in")) == 1
        words = {line.split()[0] for line in output.read_text().splitlines()}
        assert words == {"signed-in", "refreshed", "snapshot", "message"}


def test_the_manuals_programs_run(python, embedded, tmp_path):
    server = embedded.serve()
    server.bootstrap()

    def output_of(program):
        for written, actual in {
            "http://127.0.0.1:5454": server.url,
            "you@": "owner@",
            "choose your own": PASSWORD,
        }.items():
            program = program.replace(written, actual)
        return run(python, "-c", program, cwd=tmp_path)

    outputs = [output_of(program) for program in (*MANUAL, MANUAL[-1])]
    assert outputs == ["0 so far\nhello", "general hello", "hello", ""]


MISTAKES = """
from threadlog_client import AsyncThreadlog, Threadlog

def mistakes(client: Threadlog, other: AsyncThreadlog) -> None:
    client.post_message("id", text="a")  # call-arg
    client.create_channel(label="a", visibility="secret")  # arg-type
    client.get_channel("id").data["name"]  # typeddict-item
    other.get_channel("id").data  # attr-defined
    for message in client.list_messages("id"):
        message["content"] + 1  # operator
    for frame in client.subscribe_to_thread("id"):
        if frame.event == "message.reaction":
            frame.data["emoji"].upper()
            frame.data["content"]  # typeddict-item
    client.subscribe_to_session("id", after=client.stream_events().position)  # arg-type
"""


def test_a_type_checker_passes_the_manual_and_finds_each_mistake(python, tmp_path):
    for number, program in enumerate([MISTAKES, *MANUAL]):
        (tmp_path / f"program_{number}.py").write_text(program)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--output=json"]
    command = [*mypy, "--python-executable", python, "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    errors = (
        one for one in map(json.loads, done.stdout.splitlines()) if one["severity"] == "error"
    )
    assert {(error["file"], error["line"], error["code"]) for error in errors} == {
        ("program_0.py", number, line.partition("# ")[2])
        for number, line in enumerate(MISTAKES.splitlines(), 1)
        if "#" in line
    }
