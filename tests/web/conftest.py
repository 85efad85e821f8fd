import http.client
import json
import signal
import sys
from contextlib import closing, suppress
from urllib.parse import urlsplit

import psutil
import pytest

from pipeline.web.processes import writing
from support import start


@pytest.fixture(scope="module")
def browser():
    from browsing import CHROMIUM, OFFLINE, expect, playwright

    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def home(browser, server):
    """A tab with the first view that a new user sees."""
    tab, errors = browser.new_context(viewport={"width": 1280, "height": 800}).new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(server.address)
    yield tab
    tab.context.close()
    assert not errors


@pytest.fixture
def tab(home):
    home.click("nav >> text=Build a spec")
    return home


class Server:
    """`pipeline serve` in a folder, and a client for it."""

    def __init__(self, root):
        self.root = root
        self.start()

    def start(self):
        self.process = start("serve", "--port", "0", cwd=self.root)
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.stderr.read()
        self.port, self.token = urlsplit(self.address).port, self.address.partition("token=")[2]

    def stop(self):
        self.process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
        try:
            errors = self.process.communicate(timeout=30)[1]
        finally:
            self.process.kill()
        assert "Traceback" not in errors, errors

    def request(self, method, path, body=None, **headers):
        """Status, headers and text. A header given as None is not sent."""
        headers = {"Authorization": f"token {self.token}"} | headers
        sent = {name.replace("_", "-"): text for name, text in headers.items() if text is not None}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as client:
            client.request(method, path, body, sent)
            response = client.getresponse()
            return response.status, response.headers, response.read().decode()

    def call(self, function, **arguments):
        status, result = self._post(function, arguments)
        assert status == 200, result
        return result

    def refusal(self, function, **arguments):
        status, result = self._post(function, arguments)
        assert status == 400, result
        return result["error"]

    def _post(self, function, arguments):
        body = json.dumps(arguments)
        status, _, text = self.request(
            "POST", f"/api/{function}", body, Content_Type="application/json"
        )
        return status, json.loads(text)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("web") / "served"
    root.mkdir()
    server = Server(root)
    yield server
    for state in root.glob("*/_state"):
        if job := writing(state.parent):
            with suppress(psutil.Error):
                job.kill()
    server.stop()
