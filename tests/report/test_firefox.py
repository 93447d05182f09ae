"""The report in a stock Firefox, which Playwright can't drive. Its own protocol, Marionette, is JSON over a socket."""

import base64
import json
import os
import shutil
import socket
import subprocess
import time

import pytest

from clickbraid.report import render_report

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
OFFLINE = {
    "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",
    "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",
    "MOZ_CRASHREPORTER_DISABLE": "1",
}
PATIENCE = 90

pytestmark = pytest.mark.skipif(FIREFOX is None, reason="Firefox is not on PATH")


class Marionette:
    def __init__(self, stream):
        self.stream = stream
        self._receive()
        self.ask("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def ask(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, answer = self._receive()
        assert error is None, error
        return answer.get("value", answer)

    def run(self, script):
        return self.ask("ExecuteScript", script=f"return {script}", args=[])

    def on(self, selector, command, **parameters):
        [element] = self.ask("FindElement", using="css selector", value=selector).values()
        return self.ask(command, id=element, **parameters)


@pytest.fixture
def firefox(tmp_path):
    (tmp_path / "user.js").write_text("".join(f"user_pref({json.dumps(p)[1:-1]});\n" for p in PREFERENCES.items()))
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    environment = {**os.environ, **OFFLINE, "HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port, deadline = tmp_path / "MarionetteActivePort", time.monotonic() + PATIENCE
            while not (port.exists() and port.read_text()):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address, PATIENCE) as connection, connection.makefile("rwb") as stream:
                yield Marionette(stream)
        finally:
            process.terminate()


def test_the_report_works_in_firefox(firefox, shop_result, tmp_path):
    (tmp_path / "report.html").write_text(render_report(shop_result.summary), encoding="utf-8")
    firefox.ask("Navigate", url=(tmp_path / "report.html").as_uri())
    assert firefox.on("#sessions", "GetElementText") == f"{shop_result.summary.sessions:,}"
    assert firefox.on(".steps li", "GetElementCSSValue", propertyName="display") == "grid"
    assert firefox.on(".sankey path", "GetElementRect")["width"] > 100

    firefox.on("#page-search", "ElementSendKeys", text="payment")
    shown = (
        "[...document.querySelectorAll('.page .url')].filter(url => url.checkVisibility()).map(url => url.innerText)"
    )
    assert firefox.run(shown)[0] == "/checkout/payment"
    assert all("payment" in page for page in firefox.run(shown))
    firefox.on(".page:not([hidden]) > summary", "ElementClick")
    firefox.on(".page[open] .neighbours a", "ElementClick")
    assert firefox.on(".page:target[open] .url", "GetElementText") == "/checkout/delivery"
    firefox.on("#card-0 .whole", "ElementClick")
    assert firefox.on("#kind-0 .funnel", "IsElementDisplayed")

    firefox.run(
        "addEventListener('beforeprint', () => document.title = document.querySelectorAll('.kind[open]').length)"
    )
    assert base64.b64decode(firefox.ask("Print", pageRanges=[1])).startswith(b"%PDF")
    assert firefox.ask("GetTitle") == str(len(shop_result.summary.clusters))

    firefox.ask("SetWindowRect", width=500, height=800)
    firefox.run("document.documentElement.style.fontSize = '275%'")
    assert firefox.run("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
    assert firefox.run("performance.getEntriesByType('resource').length") == 0
