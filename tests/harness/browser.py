"""Debian's Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.harness.services import find_program

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def browser_context():
    program = find_program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as browser,
    ):
        yield browser.new_context(viewport={"width": 1200, "height": 720})
