"""Picking and selecting text in Firefox, which is driven by its own protocol, Marionette."""

import json
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from support import free_port, wait_until, write_files

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = [pytest.mark.skipif(not FIREFOX, reason="needs firefox on PATH"), pytest.mark.slow]
# Where in the window the characters from `start` to `end` of an element's text are.
PLACE = """const [selector, start, end] = arguments, frame = document.querySelector("#saved");
const range = frame.contentDocument.createRange(), outer = frame.getBoundingClientRect();
const text = frame.contentDocument.querySelector(selector).firstChild;
range.setStart(text, start), range.setEnd(text, end);
const box = range.getBoundingClientRect();
return [outer.x + box.left + 2, outer.x + box.right, outer.y + box.y + box.height / 2];"""


class Marionette:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._read()
        self.send("NewSession")

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._read()
        assert not error, error
        return result

    def script(self, text, *arguments):
        return self.send("ExecuteScript", script=text, args=arguments)["value"]

    def texts(self, selector):
        every = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.script(every, selector)

    def drag(self, *place, is_click=False):
        left, right, y = map(round, self.script(PLACE, *place))
        steps = [
            {"type": "pointerMove", "x": left, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "x": left if is_click else right, "y": y, "duration": 50},
            {"type": "pointerUp", "button": 0},
        ]
        self.send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def submit(self, selector, text):
        (element,) = self.send("FindElement", using="css selector", value=selector)[
            "value"
        ].values()
        self.send("ElementSendKeys", id=element, text=f"{text}\ue007")

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@pytest.fixture
def firefox(tmp_path):
    port = free_port()

    def connect():
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=120)

    with socket.socket() as dead:  # A proxy that refuses everything keeps Firefox offline.
        dead.bind(("127.0.0.1", 0))
        settings = {
            "marionette.port": port,
            "network.proxy.type": 1,
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
            "network.dns.forceResolve": "127.0.0.1",
            "network.trr.mode": 5,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
        }
        for scheme in ("http", "ssl"):
            settings[f"network.proxy.{scheme}"] = "127.0.0.1"
            settings[f"network.proxy.{scheme}_port"] = dead.getsockname()[1]
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
        (tmp_path / "user.js").write_text("".join(lines))
        command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                with wait_until(connect) as connection:
                    yield Marionette(connection)
            finally:
                process.terminate()


def test_a_click_and_a_selection_become_columns(server, firefox):
    page = "<h1>Oak {0}</h1><p class=size>About {0}.5 kg in all"
    write_files(server.root / "fox", {f"{n}.html": page.format(n) for n in (3, 4, 5)})
    firefox.send("Navigate", url=f"{server.address}#spec")
    wait_until(lambda: firefox.texts("main:not([hidden]) #open"))
    firefox.script("document.querySelector('#open [name=source]').value = 'fox'")
    firefox.submit("#open [name=page]", "3.html")
    wait_until(lambda: firefox.texts("#saved:not([hidden], [aria-busy])"))
    firefox.drag("h1", 0, 1, is_click=True)
    firefox.submit("#pick [name=name]", "title")
    wait_until(lambda: "Oak 4" in firefox.texts("#previewed td"))
    firefox.drag("p", 6, 9)
    assert firefox.texts("#picked") == ["3.5"]
    firefox.submit("#pick [name=name]", "weight")
    wait_until(lambda: "weight" in firefox.texts("#previewed th"))
    assert sorted(firefox.texts("#previewed td:nth-child(2)")) == ["3.5", "4.5", "5.5"]
