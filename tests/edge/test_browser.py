"""In a real Chromium. The two pages are same-site with the API, so its cookie goes with both."""

import re
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness.browser import chromium
from tests.harness.manual import section
from tests.harness.people import PASSWORD, position


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>A page</title>")

    def log_message(self, *_):
        pass


@pytest.fixture
def pages():
    with ExitStack() as stack:
        context, opened = stack.enter_context(chromium()).new_context(), []
        for _ in range(2):
            site = ThreadingHTTPServer(("127.0.0.1", 0), BlankPage)
            threading.Thread(target=site.serve_forever, daemon=True).start()
            stack.callback(site.shutdown)
            opened.append(context.new_page())
            opened[-1].goto(f"http://127.0.0.1:{site.server_port}")
        yield opened


READ_A_STREAM = """
    const posted = await call(`/api/threads/${thread}/messages`, {
        method: "POST", body: JSON.stringify({content: "from a page"}),
    });
    const stream = await call(`/api/threads/${thread}/stream`, {headers: {"Last-Event-ID": "0"}});
    const reader = stream.body.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    while (!text.includes("event: ready")) text += (await reader.read()).value;
    return [posted.headers.get("X-Log-Position"), text, document.cookie];
"""
MEDDLE = """async ([api, path, token]) => {
    const body = JSON.stringify({content: "forged"}), credentials = "include";
    const attempts = await Promise.allSettled([
        fetch(`${api}/api/auth/refresh`, {method: "POST", credentials, mode: "no-cors"}),
        fetch(`${api}/api/auth/refresh`, {method: "POST", credentials}),
        fetch(`${api}/api/auth/session`, {method: "DELETE", credentials}),
        fetch(api + path, {method: "POST", body, headers: {Authorization: `Bearer ${token}`}}),
    ]);
    return attempts.map((attempt) => attempt.value?.type ?? "blocked");
}"""


def test_an_allowed_page_works_and_another_changes_nothing(embedded, pages):
    allowed, other = pages
    server = embedded.serve(cors_origins=allowed.url)
    owner = server.bootstrap()
    channel = owner.new_channel()
    documented = re.search(
        r"```js\n(.*?)```", section("docs/authentication.md", "From a browser"), re.S
    )[1]
    script = documented.replace("https://chat.example.com", server.url)
    at, streamed, readable_cookies = allowed.evaluate(
        f"""async ([email, password, thread]) => {{ {script}
            await signIn(email, password);
            token = "lost in a reload";
            {READ_A_STREAM} }}""",
        [owner.email, PASSWORD, channel.thread_id],
    )
    assert f"id: {at}\nevent: message.new" in streamed and "from a page" in streamed
    assert readable_cookies == ""
    assert len(owner.everything("/api/audit-log", action="token.rotated")) == 1

    before = position(owner.get(channel.messages))
    outcomes = other.evaluate(MEDDLE, [server.url, channel.messages, owner.token])
    assert outcomes == ["opaque", "blocked", "blocked", "blocked"]
    assert position(owner.get(channel.messages)) == before
