"""The short programs in examples/, and the parts of the manual that must not drift."""

import re
import subprocess
import sys

from infra.ratelimit.rates import RATE_LIMITS
from infra.settings import Settings
from tests.harness.people import PASSWORD
from tests.harness.releases import ROOT, run


def test_the_subscriber_resumes_and_the_export_verifies(embedded, tmp_path, monkeypatch):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    monkeypatch.delenv("TOKEN", raising=False)
    monkeypatch.setenv("EMAIL", owner.email)
    monkeypatch.setenv("PASSWORD", PASSWORD)
    command = [sys.executable, ROOT / "examples/subscribe.py", server.url, channel.thread_id]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber:
        try:
            for text in ("before", "after"):
                owner.on(server).say(channel, text)
                assert subscriber.stdout.readline() == f"{text}\n"
                server.discard()
                server = embedded.serve(port=server.port)
        finally:
            subscriber.kill()
    export = (sys.executable, ROOT / "examples/export_audit_log.py", server.url)
    key = run(*export, tmp_path / "log")
    monkeypatch.delenv("PASSWORD")
    monkeypatch.setenv("TOKEN", owner.token)
    run(*export, tmp_path / "with text", "--with-text")
    assert ['"before"' in (tmp_path / n).read_text() for n in ("log", "with text")] == [False, True]
    assert embedded.run("audit", "verify", tmp_path / "log", "--key", key).stdout.startswith(
        "Valid"
    )


def test_every_setting_and_rate_limit_is_documented():
    for page, names in {
        "reference": map(str.upper, Settings.model_fields),
        "security": RATE_LIMITS,
    }.items():
        text = (ROOT / f"docs/{page}.md").read_text()
        assert [name for name in names if f"`{name}`" not in text] == []


def test_every_link_in_the_manual_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings
                ], (page.name, anchor)
