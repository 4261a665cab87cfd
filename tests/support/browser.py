"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

NO_BROWSER = "Chromium is not installed"
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-sync", "--disable-component-update"]


def program():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program(), args=_FLAGS)
        yield browser
        browser.close()


def log_in(context, api):
    """As the login page would, without the time that hashing a password takes."""
    context.add_cookies([{"name": "evalkit_login", "value": api.login.token, "url": api.url}])
