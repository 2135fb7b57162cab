"""Through a real nginx, configured exactly as docs/security.md says."""

import re
import ssl
import subprocess

import httpx

from tests.harness.deployment import BOOTSTRAP_TOKEN
from tests.harness.hooks import new_hook
from tests.harness.manual import run_section, section
from tests.harness.people import Person, data, refused
from tests.harness.services import accepts, find_program, free_port
from tests.harness.waiting import wait_for

TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def start_nginx(folder, port, upstream):
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out certificate.pem"
    )
    command = [
        find_program("openssl"),
        *certificate.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    site = re.search(r"```nginx\n(.*?)```", section("docs/security.md", "Behind nginx"), re.S)[1]
    for written, actual in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:5454": f"127.0.0.1:{upstream}",
        "/etc/ssl/chat": str(folder),
    }.items():
        assert written in site
        site = site.replace(written, actual)
    paths = "".join(f"{name}_temp_path {folder}/{name};" for name in TEMPORARY)
    main = (
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors; events {{}}"
    )
    (folder / "nginx.conf").write_text(
        f"{main} http {{ access_log {folder}/access; {paths} {site} }}"
    )
    return subprocess.Popen([find_program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"])


def test_frames_arrive_unbuffered_and_limits_count_the_clients_address(embedded):
    port = free_port()
    url = f"https://127.0.0.1:{port}"
    server = embedded.serve(
        api_public_url=url, trusted_proxies="127.0.0.1", rate_limit_thread_message_ip="3/hour"
    )

    def client_at(address):
        trust = ssl.create_default_context(cafile=embedded.directory / "certificate.pem")
        return Person(url, transport=httpx.HTTPTransport(verify=trust, local_address=address))

    with start_nginx(embedded.directory, port, server.port) as nginx:
        try:
            wait_for(lambda: accepts(port), what="nginx")
            first = client_at("127.0.0.2").bootstrap(BOOTSTRAP_TOKEN)
            second = client_at("127.0.0.3").sign_in(first.email).refresh()
            assert all(cookie.secure for cookie in second.cookies.jar)
            channel = first.new_channel()
            first.headers["Origin"] = url
            with second.follow(channel) as stream:
                stream.ready()
                for number in range(3):
                    assert first.say(channel, str(number)) == next(stream).data
            first.headers["X-Forwarded-For"] = "192.0.2.1"
            assert refused(first.try_say(channel, "over")) == (429, "RATE_LIMITED")
            second.say(channel, "from another address")
            entries = data(first.get("/api/audit-log", params={"action": "message.posted"}))
            assert [entry["ipAddress"] for entry in entries] == ["127.0.0.3"] + ["127.0.0.2"] * 3

            hook = new_hook(first, channel)
            assert second.post(hook.url, json={"text": "through nginx"}).text == "ok"
            server.discard()
            for path in (hook.url, "/api/health"):
                assert second.post(path, json={"text": "to no server"}).status_code == 502
        finally:
            nginx.terminate()
    for log in ("access", "errors"):
        logged = (embedded.directory / log).read_text()
        assert "/api/health" in logged and hook.token not in logged


def test_the_documented_script(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    replace = {
        "https://chat.example.com": server.url,
        "you@example.com": "owner@example.com",
        "your password": "correct horse battery",
    }
    output = run_section("docs/authentication.md", "From a script", embedded, replace)
    assert output.count('"superAdmin":true') == 2
    assert output.endswith("204\n")
    replace = {"https://chat.example.com": server.url, "$TOKEN": owner.token}
    added = run_section("docs/authentication.md", "Adding people", embedded, replace)
    assert '"role":"auditor"' in added
