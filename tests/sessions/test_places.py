"""What is particular to SSH and to the sandbox. `test_tools` holds what they share."""

import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness.agents import body
from tests.harness.deployment import THREADLOG
from tests.harness.model import call
from tests.harness.people import refused
from tests.harness.ssh import AS_ANY_USER
from tests.harness.waiting import wait_for

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("processes")]

AWKWARD = [
    "-rf",
    "-rf ",
    "a b",
    'it\'s "x"',
    "$(touch pwned)",
    "two\nlines",
    "back\\n",
    ".dot",
    "é*",
]
SANDBOX = {"enabled": True}


def browse(owner, **fields):
    return owner.post("/ssh/browse", json={"ssh_host": "box"} | fields)


def test_browsing_over_one_connection(owner, sshd, work):
    for name in AWKWARD:
        (work / name).mkdir()
    (work / "file").touch()
    (work.parent / "link").symlink_to(work)
    assert (
        body(browse(owner))["path"] == body(browse(owner, path="~/"))["path"] == str(sshd.directory)
    )
    logins = sshd.logins
    assert body(browse(owner, path=f" {work.parent}/link/. ")) == {
        "path": str(work),
        "parent": str(work.parent),
        "entries": [{"name": name, "path": f"{work}/{name}"} for name in sorted(AWKWARD)],
    }
    for name in AWKWARD:
        assert body(browse(owner, path=f"{work}/{name}"))["path"] == f"{work}/{name}"
    assert body(browse(owner, path="/"))["parent"] is None
    (work / "a b").chmod(0)
    for refusal, paths in {
        (400, "VALIDATION_ERROR"): ("file", "file/x"),
        (403, "FORBIDDEN"): ("a b", "a b/x"),
        (404, "NOT_FOUND"): ("none",),
    }.items():
        for path in (f"{work}/{path}" for path in paths):
            assert refused(browse(owner, path=path)) == refusal, path
            assert (
                refused(owner.post("/projects", json={"ssh_host": "box", "cwd": path})) == refusal
            )
    assert (sshd.logins, list(work.parent.rglob("pwned"))) == (logins, [])


def test_ssh_failures_are_prompt_and_name_their_cause(owner, sshd):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        cases = {
            "timed out": {"ssh_port": silent.getsockname()[1]},
            "Host key verification failed": {"ssh_host": "stranger"},
            "Permission denied": {
                "ssh_host": "keyless",
                "ssh_identity_file": f"{sshd.directory}/unknown key",
            },
            "-oProxyCommand=x $(y)": {
                "ssh_host": "keyless",
                "ssh_identity_file": "-oProxyCommand=x $(y)",
            },
        }
        for cause, answer in zip(
            cases, pool.map(lambda f: browse(owner, **f), cases.values()), strict=True
        ):
            assert (refused(answer), cause in answer.json()["error"]) == ((502, "SSH_FAILED"), True)
    assert refused(owner.post("/projects", json={"ssh_host": "stranger", "cwd": "/"})) == (
        502,
        "SSH_FAILED",
    )
    body(browse(owner, ssh_host="keyless", ssh_identity_file=f"{sshd.directory}/key"))
    for host in ("-oProxyCommand=true", "a b", "$(x)", "a'b", "a\nb", "-l@box", "x@-y", " "):
        assert refused(browse(owner, ssh_host=host)) == (400, "VALIDATION_ERROR")


def test_an_ssh_project_and_its_sessions(owner, sshd, work):
    wanted = {"ssh_host": " box ", "ssh_port": sshd.port, "cwd": f"{work}/."}
    project = body(owner.post("/projects", json=wanted), 201)
    assert [project[key] for key in ("name", "cwd", "ssh_host")] == ["work", str(work), "box"]
    assert refused(owner.post("/projects", json=wanted | {"cwd": str(work)})) == (
        409,
        "LOCATION_TAKEN",
    )
    inside = {"project_id": project["project_id"]}
    assert body(owner.post("/sessions", json=inside))["metadata"]["ssh_port"] == sshd.port
    for fields in (
        inside | {"ssh_host": "box"},
        inside | {"ssh_port": 22},
        inside | {"sandbox": SANDBOX},
        wanted | {"sandbox": SANDBOX},
    ):
        assert refused(owner.post("/sessions", json=fields)) == (400, "VALIDATION_ERROR")
    for fields, status in (({"cwd": str(work)}, 409), (wanted, 200)):
        made = body(owner.post("/sessions", json=fields))["metadata"]
        assert (
            owner.post(f"/projects/{project['project_id']}/sessions", json=made).status_code
            == status
        )


def test_the_sandbox_confines_commands_and_asks_no_permission(server, agent, work):
    outside = work.parent / "outside"
    outside.write_text("marker")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(work.parent / "s"))
        probes = [
            f"ls {server.deployment.directory}/1-serve.log || ls {server.deployment.data_dir}",
            f"ls -A {Path.home()} | grep .",
            f"cat {outside}",
            f"echo >/dev/tcp/127.0.0.1/{tcp.getsockname()[1]}",
            f"test -S {work.parent}/s",
            "touch /usr/threadlog-probe || touch /threadlog-probe",
        ]
        steps = [
            call("exec_command", cmd=cmd) for cmd in (*probes, f"echo x >{outside}; echo x >in")
        ]
        session = agent(*steps, "done", auto=False, sandbox=SANDBOX)
        assert session.run()["response"] == "done"
        assert [result.startswith("Error") for result in session.results()] == [True] * 6 + [False]
        assert (outside.read_text(), (work / "in").read_text()) == ("marker", "x\n")
        # The same probes find all of it where there is no sandbox.
        unconfined = agent(*(call("exec_command", cmd=cmd) for cmd in probes[:-1]), "done")
        unconfined.run()
        assert not any(result.startswith("Error") for result in unconfined.results())


def test_a_sandbox_with_a_folder_of_its_own(server, agent, work):
    (work / "host").touch()
    steps = call("write", path="a", content="kept"), call("exec_command", cmd="ls; cat a"), "done"
    session = agent(*steps, sandbox=SANDBOX | {"no_mount_cwd": True})
    session.run()
    assert (session.results()[1], list(work.iterdir())) == ("a\nkept", [work / "host"])
    assert refused(session.delegate()) == (400, "VALIDATION_ERROR")
    (folder,) = (server.deployment.data_dir / "sandboxes").iterdir()
    body(session.send("DELETE"))
    assert not folder.exists()


def test_a_session_is_refused_where_it_could_not_work(embedded, work):
    server = embedded.serve(program=[*AS_ANY_USER, "env", "PATH=/nowhere", *THREADLOG])
    owner = server.bootstrap()
    for cwd, cause in ((work, "bwrap cannot be run"), (embedded.directory, "data directory")):
        answer = owner.post("/sessions", json={"cwd": str(cwd), "sandbox": SANDBOX})
        assert (refused(answer), cause in answer.text) == ((400, "SANDBOX_UNAVAILABLE"), True)
    work.chmod(0)
    assert refused(owner.post("/projects", json={"cwd": str(work)})) == (403, "FORBIDDEN")
    assert body(owner.get("/sessions")) == []


def test_many_calls_share_a_few_connections_through_a_proxy(agent, sshd, work):
    held = "touch $$; until [ -e go ]; do sleep 0.1; done; echo done"
    sessions = [agent(call("exec_command", cmd=held), "ok", ssh_host="beyond") for _ in range(20)]
    logins = sshd.logins
    for session in sessions:
        session.prompt()
    wait_for(lambda: len(list(work.iterdir())) == 20)
    body(sessions[0].send("POST", "/cancel-active-run"))
    (work / "go").touch()
    for session in sessions[1:]:
        session.settled()
        assert session.results() == ["done\n"]
    assert sshd.logins - logins <= 2 * 3
