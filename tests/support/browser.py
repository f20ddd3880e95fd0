"""A headless Chromium, driven through its DevTools protocol."""

import asyncio
import base64
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import aiohttp
import pytest

from tests.support.commands import wait_until

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
)


class Page:
    def __init__(self, run, connection):
        self._run, self._connection, self._numbers = run, connection, count(1)

    def call(self, method, **parameters):
        request = {"id": next(self._numbers), "method": method, "params": parameters}
        self._run(self._connection.send_json(request))
        answer = {}
        while answer.get("id") != request["id"]:
            answer = self._run(self._connection.receive_json(timeout=60))
        return answer["result"]

    def value(self, expression):
        found = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return found["result"].get("value")

    def resize(self, width, height, mobile=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextmanager
def chromium(folder):
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    words = program, *FLAGS, *as_root, f"--user-data-dir={folder}", "about:blank"
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process, asyncio.Runner() as runner:
        try:
            port_file = folder / "DevToolsActivePort"
            wait_until(lambda: port_file.exists() and "\n" in port_file.read_text())
            session, connection = runner.run(_connect(port_file.read_text().split()[0]))
            try:
                yield Page(runner.run, connection)
            finally:
                runner.run(session.close())
        finally:
            process.terminate()


async def _connect(port):
    session = aiohttp.ClientSession()
    async with session.put(f"http://127.0.0.1:{port}/json/new") as response:
        address = (await response.json())["webSocketDebuggerUrl"]
    return session, await session.ws_connect(address, max_msg_size=0)
