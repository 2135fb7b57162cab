"""Credentials in a workspace reach neither the model nor the log unless a person allows it."""

import re
import secrets
import subprocess

import pytest

from infra.crypto.blanking import BLANK, blanked
from tests.harness.agents import body
from tests.harness.credentials import WRAPPINGS, made_up
from tests.harness.model import Say, call
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.sqlite_only

TOKEN, PASSWORD = f"ghp_{secrets.token_hex(18)}", "correct horse"
DOTENV = f"PORT=3000\nGITHUB={TOKEN}\ndb_password = {PASSWORD}\n"
BLANKED = f"PORT=3000\nGITHUB={BLANK}\ndb_password = {BLANK}\n"
KEY = next(text for text in made_up(0) if "OPENSSH" in text)
KEY_LINES = KEY.splitlines()[1:-1]


def at_once(*steps):
    return Say(calls=[step.calls[0] for step in steps])


def everything_of(session):
    return str([session.envelopes(), [(asked.system, asked.text) for asked in session.asked]])


def test_every_shape_is_blanked_whole_however_it_is_wrapped():
    web_token = ".".join(f"eyJ{secrets.token_hex(size)}" for size in (900, 3000, 200))
    for credential in [*made_up(1), web_token, "mysql://app:p4ss@w0rdw0rdw0rd@db"]:
        for wrapping in (*WRAPPINGS, "\x1b[01;31m{}\x1b[m"):
            left = blanked(wrapping.format(credential))
            assert BLANK in left and not re.search(r"[A-Za-z0-9]{12}", left.replace(BLANK, "")), (
                left
            )
            if "://" not in credential and "PRIVATE" not in credential:
                assert left.replace("aws_", "") == wrapping.format(BLANK)
    assert blanked(f"Use {TOKEN}. Then go on.") == f"Use {BLANK}. Then go on."


@pytest.mark.parametrize("lines", [slice(None), slice(3), slice(-3, None)])
@pytest.mark.parametrize("prefix", ["", "+", "keys/id:12:", "     7\t"])
def test_a_private_key_is_blanked_without_one_of_its_ends(lines, prefix):
    left = blanked("".join(f"{prefix}{line}\n" for line in KEY.splitlines()[lines]))
    assert not any(line in left for line in KEY_LINES)


def test_a_slice_shows_no_part_of_a_credential():
    text = f"a {TOKEN} b"
    assert [blanked(text, stop=9), blanked(text, start=30)] == [f"a {BLANK}", f"{BLANK} b"]


@pytest.mark.parametrize(
    ("text", "anywhere", "in_dotenv"),
    [
        ("export DB_PASSWORD=hunter22", True, True),
        ("SECRET_KEY_BASE=abcdef12", True, True),
        ("  POSTGRES_PASSWORD: hunter22", True, False),
        ('MAX_TOKEN=100000\nCACHE_KEY="user_profile"\nAPI_TOKEN: string', False, True),
        ("SECRET_KEY_BASE=abc", False, True),
        ('signing_key = "two\nlines"', False, True),
        ("DB_PASSWORD=$(cat file)", False, True),
        ('API_KEY=os.environ["KEY"]', False, True),
        ("DB_PASSWORD=\nMAX_TOKENS=100000\nPWD=/home/someone\nUSE_TOKEN=true", False, False),
        ("API_KEY=your-api-key\nTOKEN=${OTHER_TOKEN}\nSECRET=''", False, False),
        ('HEADER = "-----BEGIN RSA ' + 'PRIVATE KEY-----"\nx = 1', False, False),
    ],
)
def test_a_name_marks_a_secret(text, anywhere, in_dotenv):
    assert [blanked(text, dotenv=it) != text for it in (False, True)] == [anywhere, in_dotenv]


def test_searches_commands_and_unattended_reads_show_none(agent, place, work):
    (work / ".env").write_text(DOTENV)
    (work / "id").write_text(KEY)
    (work / "long").write_text(f"{'.' * 490}{TOKEN}\n")
    (work / "AGENTS.md").write_text(f"Push with {TOKEN}.")
    dots = "yes . | head -c"
    steps = at_once(
        call("grep", pattern=".", path=".env"),
        call("grep", pattern="ghp", path="long"),
        call("exec_command", cmd="cat .env; false"),
        call("read", path=".env"),
        call("write", path=".env", content=f"{BLANKED}NEW=1\n"),
        call("edit", path=".env", old_text="3000", new_text="4000"),
        call("grep", pattern="^[^-]"),
        call("exec_command", cmd=f"{dots} 14500; cat long; {dots} 200000; cat id; {dots} 14800"),
    )
    (session := agent(steps, "done", **place)).run()
    grepped, cut, printed, read, written, *_, loud = session.results()
    assert grepped == "\n".join(f".env:{n}:{it}" for n, it in enumerate(BLANKED.splitlines(), 1))
    assert cut == f"long:1:{'.' * 490}{BLANK}"
    assert printed == f"Error: {BLANKED}\nExit status 1."
    assert read.startswith(BLANKED) and "only a person" in read
    assert "only stands for a secret" in written
    assert (work / ".env").read_text() == DOTENV.replace("3000", "4000", 1)
    assert re.search(r"\[credential]\n\[[\d,]+ bytes left out]\n\[credential]", loud)
    seen = everything_of(session)
    assert not any(secret in seen for secret in (TOKEN[:10], TOKEN[-10:], PASSWORD, *KEY_LINES))
    assert f"Push with {BLANK}." in session.asked[0].system


@pytest.mark.parametrize("sandboxed", [False, True])
def test_reading_a_credential_asks_as_a_command_does(agent, work, sandboxed):
    (work / ".env").write_text(f"db_password={PASSWORD}\n")
    (work / "link").symlink_to(".env")
    (work / "plain").write_text("text")
    reads = [call("read", path=path) for path in ("plain", "link", ".env", ".env", "link")]
    session = agent(*reads, "done", auto=False, sandbox={"enabled": sandboxed})
    session.prompt()
    for reply in ("reject", "once", "always"):
        (request,) = wait_for(
            lambda: session.get("/permissions")["requests"] or not session.get()["active_run"]
        )
        assert (request["tool"], request["resources"][0]["resource"]) == ("read", ".env")
        assert (PASSWORD in everything_of(session)) == (reply == "always")
        body(session.send("POST", f"/permissions/{request['id']}", reply=reply))
    assert session.settled()["response"] == "done"
    assert session.results() == [
        "text",
        "Error: A person refused to let this run.",
        *[f"db_password={PASSWORD}\n"] * 3,
    ]


@pytest.mark.usefixtures("processes")
def test_a_change_summary_shows_none(agent, work):
    subprocess.run(["git", "init", "-q"], cwd=work, check=True)
    (work / TOKEN).touch()
    assert body(agent("x", child=["done"]).delegate())["change_summary"] == f"?? {BLANK}"


def test_no_file_tool_loses_a_dotenv_files_secrets(agent, work):
    (work / ".env").write_text(DOTENV)
    session = agent(
        call("write", path=".env", content="PORT=81\n"),
        call("edit", path=".env", old_text="PORT=3000", new_text=f"COPY={BLANK}"),
        call("edit", path=".env", old_text="3000", new_text="81"),
        "done",
    )
    session.run()
    assert [result.startswith("Error") for result in session.results()] == [True, True, False]
    assert (work / ".env").read_text() == DOTENV.replace("3000", "81", 1)
