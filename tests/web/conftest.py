"""The application, a server for it in this process, and a browser."""

import shutil
import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from avsr.web.app import make_app
from avsr.web.context import Context
from avsr.web.models import Choice, Models
from avsr.web.server import listen, threaded_server

PATIENCE = 120_000  # ms; the machine may be busy
FLAGS = [
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--autoplay-policy=no-user-gesture-required",
]


@pytest.fixture
def context(tmp_path):
    """Override this to test with another model or other limits."""
    return Context(tmp_path / "storage", Models(Choice(model="grid")))


@pytest.fixture
def app(context):
    return make_app(context)


@pytest.fixture
def client(app):
    return app.test_client()


@pytest.fixture
def serve(request):
    """Serves an application, by default `app`, until the test ends, and gives its address."""
    with ExitStack() as stack:

        def start(app=None):
            listener = stack.enter_context(listen("127.0.0.1", 0))
            server = threaded_server(app or request.getfixturevalue("app"), listener)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{listener.getsockname()[1]}/"

        yield start


@pytest.fixture(scope="module")
def launch_browser():
    """Starts Chromium with further flags. It has a fake camera and microphone."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs a browser: install chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(
            executable_path=chromium, args=[*FLAGS, *flags]
        )


@pytest.fixture(scope="module")
def browser(launch_browser):
    return launch_browser()


@pytest.fixture
def open_page():
    """Opens a page in a browser. A script error or a request to another host fails the test."""
    asked, errors = [], []
    with ExitStack() as stack:

        def open_in(browser, **options):
            window = browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
            stack.callback(window.close)
            window.set_default_timeout(PATIENCE)
            window.on("request", lambda request: asked.append(request.url))
            window.on("weberror", lambda error: errors.append(error.error))
            return window.new_page()

        yield open_in
    assert not errors
    assert {urlsplit(url).hostname for url in asked} <= {"127.0.0.1", None}  # None: data or blob


@pytest.fixture
def page(browser, open_page):
    return open_page(browser)
