"""Headless Chromium, for what only a browser can show."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.install_tools import chromium

MARKUP = """<img src=x onerror="document.title='broken'">"'&"""
DESKTOP = {"width": 1200, "height": 900}
PHONE = {"width": 390, "height": 800}

# The limit only ends a hung test.
expect.set_options(timeout=60_000)


@contextmanager
def open_browser():
    program = chromium()
    assert program, "these tests need Chromium: install it, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@contextmanager
def open_page(url):
    """The page, and the addresses that it asked for."""
    with open_browser() as browser:
        page, requests = browser.new_page(viewport=DESKTOP), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page, requests


def choose(page, *files):
    """Each file is a name and its bytes."""
    page.set_input_files("#photos", [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files])


def drop(page, *paths):
    """As from a file manager, which a script in the page cannot imitate for a folder."""
    devtools, data = page.context.new_cdp_session(page), {"items": [], "files": list(map(str, paths))}
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": 300, "y": 40, "data": data | {"dragOperationsMask": 1}}
        devtools.send("Input.dispatchDragEvent", event)


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
