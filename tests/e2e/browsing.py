"""Opens the console in Chromium. CLARY_SCREENSHOTS names a folder for pictures of the pages."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from harness import clary
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@contextlib.contextmanager
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback, "--no-proxy-server"]
        )


def sign_in_link(aws):
    return clary("console", "--data-dir", aws.data_dir).stdout.strip()


def open_console(browser, aws):
    """A signed-in page, whose `errors` are those of its scripts and its console."""
    page = browser.new_context(viewport={"width": 1180, "height": 760}).new_page()
    page.errors = []
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(sign_in_link(aws))
    expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
    return page


def go(page, path):
    page.goto(f"{page.url.split('#')[0]}#/{path}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def photograph(page, name):
    if folder := os.environ.get("CLARY_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
