"""Headless Chromium, for what only a browser can show."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.install_tools import chromium

MARKUP = """<img src=x onerror="document.title='broken'">"'&"""


@contextmanager
def open_page(url):
    """The page, and the addresses that it asked for."""
    program = chromium()
    assert program, "these tests need Chromium: install it, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        page, requests = browser.new_page(viewport={"width": 1200, "height": 900}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page, requests
        browser.close()
