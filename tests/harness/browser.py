"""The console in Debian's Chromium, driven by Playwright."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.people import PASSWORD
from tests.harness.releases import ROOT
from tests.harness.services import find_program

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Otherwise it imitates a graphics card in software, which is slow.
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]
ZONE = "America/Los_Angeles"
DEVICES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True},
}
HTML = '<img src=x onerror="document.title=1">'
AXE = ROOT / "node_modules/axe-core/axe.min.js"
VIOLATIONS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`))"""
OVERFLOWING = """() => [...document.querySelectorAll("body, .scroll, .header, .dialog-body")]
    .filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.className)"""


@contextmanager
def chromium():
    program = find_program("chromium")
    expect.set_options(timeout=20_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET + NO_GPU) as browser,
    ):
        yield browser


@contextmanager
def new_context(browser, device="desktop", **options):
    """It fails if a page throws, breaks its security policy or asks another host for anything."""
    faults, options = [], DEVICES[device] | {"timezone_id": ZONE, "locale": "en-US"} | options
    with browser.new_context(**options) as context:
        context.set_default_timeout(20_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "console",
            lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        )
        context.on(
            "request",
            lambda sent: re.search("//(127.0.0.1|localhost):", sent.url) or faults.append(sent.url),
        )
        yield context
    assert faults == []


class Tab:
    """One page of the console, used as a person would: by the names of its controls."""

    def __init__(self, context, server):
        self.context, self.server, self.page = context, server, context.new_page()
        self.is_phone = self.page.viewport_size == DEVICES["phone"]["viewport"]

    def open(self, address):
        self.page.goto(f"{self.server.url}/#/{address}")
        return self

    def enter(self, person, address="chat"):
        """Start with a login of that person's."""
        credentials = {"email": person.email, "password": PASSWORD}
        assert self.context.request.post(f"{self.server.url}/api/auth/session", data=credentials).ok
        return self.open(address)

    def sign_in(self, email, password=PASSWORD):
        self.fill(Password=password, **{"E-mail": email})
        self.press("Sign in")

    def _on_top(self):
        return self.page.locator("body:not(:has(dialog)), dialog:last-of-type")

    def field(self, label):
        return self._on_top().get_by_label(label, exact=True)

    def fill(self, **fields):
        for label, text in fields.items():
            self.field(label.replace("_", " ")).fill(text)

    def choose(self, label, option):
        self.field(label).select_option(label=option)

    def button(self, name):
        return self._on_top().get_by_role("button", name=name, exact=True)

    def press(self, *names):
        for name in names:
            self.button(name).click()

    def confirm(self, name):
        """Press a button, and then the one of that name in the question that it asks."""
        self.press(name)
        self.page.locator("dialog form").get_by_role("button", name=name, exact=True).click()

    def link(self, name):
        return self.page.get_by_role("link", name=name)

    def follow_in_menu(self, name):
        if self.is_phone:
            self.press("Menu")
        self.page.locator(".menu").get_by_role("link", name=name).click()

    def text(self, text, exact=False):
        return self.page.get_by_text(text, exact=exact).locator("visible=true")

    def sees(self, text):
        expect(self.text(text).first).to_be_visible()

    def misses(self, text):
        expect(self.text(text)).to_have_count(0)

    def box(self, name="Message"):
        return self.page.get_by_role("textbox", name=name, exact=True)

    def say(self, text, box="Message"):
        self.box(box).fill(text)
        if self.is_phone:
            self.page.locator(".composer .primary").locator("visible=true").click()
        else:
            self.box(box).press("Enter")

    def said(self, region="Messages"):
        return self.page.get_by_role("region", name=region).locator("article .prose")

    def use_tool(self, text, name):
        """Press one of a message's buttons, which show once it is pointed at or touched."""
        message = self.page.locator("article").filter(has_text=text).locator("visible=true").first
        (message.locator(".prose").tap if self.is_phone else message.hover)()
        message.get_by_label(name, exact=True).click()

    def download(self, name, folder):
        with self.page.expect_download() as started:
            self.press(name)
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path

    def check(self, name):
        """Check what is on show. With SCREENSHOTS set to a folder, save a picture of it too."""
        expect(self.page.locator("main")).to_be_visible()
        self.misses("Loading…")
        self.misses(re.compile(r"\[object |\b(undefined|null|NaN)\b"))
        expect(self._on_top().locator("[aria-disabled]")).to_have_count(0)
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))
        if not AXE.exists():
            pytest.skip("axe-core needs npm")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        faults = self.page.evaluate(OVERFLOWING) + self.page.evaluate(VIOLATIONS)
        assert not faults, f"{name}: {faults}"
