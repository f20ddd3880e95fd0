import re
import shutil
import socket
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from evlive.cameras.capture import CaptureCounts
from evlive.packets import Frame, Result
from evlive.serve import web
from evlive.serve.status import Status
from tests.support.browser import chromium
from tests.support.commands import wait_until
from tests.support.serving import Served, fetch

NOISE = np.random.default_rng(0).integers(256, size=(600, 800), dtype=np.uint8)


@pytest.fixture
def server():
    with web.WebServer("127.0.0.1", 0, Status(CaptureCounts())) as server:
        yield server


def address(server, path):
    return server.url.replace("/?", f"{path}?")


def show(server, image):
    server.show(Result(image, 0, 0, Frame(image[::4, ::4], 0)))


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)


def next_picture(stream):
    while not (line := stream.readline()).startswith(b"Content-Length"):
        assert line
    stream.readline()
    return decoded(stream.read(int(line.split()[1])))


def status_of(url):
    try:
        with fetch(url) as response:
            return response.status
    except HTTPError as error:
        return error.code


def test_every_path_needs_the_token(server):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{22}", server.url)
    show(server, NOISE)
    for path in "/", "/frame.png", "/stream.mjpg", "/status.json", "/update", "/other":
        url = address(server, path)
        assert status_of(url) == (404 if path == "/other" else 200)
        bare = url.partition("?")[0]
        assert {status_of(each) for each in (bare, url[:-1], f"{bare}?token=%C3%A9")} == {403}


def test_a_frame_is_the_newest_result_to_the_bit(server, monkeypatch):
    monkeypatch.setattr(web, "FIRST_RESULT_SECONDS", 0.01)
    assert status_of(address(server, "/frame.png")) == 503
    colour = np.dstack([NOISE, NOISE // 2, NOISE // 3])
    for image in NOISE, colour:
        show(server, image)
    with fetch(address(server, "/frame.png")) as response:
        assert np.array_equal(decoded(response.read()), colour)


def test_a_stalled_client_holds_up_no_other_and_then_skips_to_the_newest(server):
    url = address(server, "/stream.mjpg")
    with fetch(url) as stalled, fetch(url) as reading:
        for number in range(60):
            image = NOISE.copy()
            image[:16, :16] = 4 * number
            show(server, image)
            assert next_picture(reading)[0, 0] == 4 * number
        seen = [next_picture(stalled)[0, 0]]
        while seen[-1] != 4 * number:
            seen.append(next_picture(stalled)[0, 0])
    assert len(seen) < 6


def test_clients_are_limited_and_those_that_leave_or_stall_make_room(server, monkeypatch):
    page, stream = server.url, address(server, "/stream.mjpg")
    with ExitStack() as held:
        clients = [held.enter_context(fetch(stream)) for _ in range(web.MAX_CLIENTS)]
        assert status_of(page) == 503
        clients.pop().close()
        wait_until(lambda: status_of(page) == 200)
        held.enter_context(fetch(stream))
        assert status_of(page) == 503
        monkeypatch.setattr(web, "STALL_SECONDS", 0.05)
        wait_until(lambda: show(server, NOISE) or status_of(page) == 200)


def test_a_malformed_request_is_refused_quietly(server, caplog):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as client:
        client.sendall(b"GET / HTTP/1.1\r\nno header\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert not caplog.records


def test_a_url_names_any_kind_of_address():
    assert web.authority("::1", 80) == "[::1]:80"
    assert web.authority("0.0.0.0", 80) == f"{socket.gethostname()}:80"


def test_a_port_in_use_is_refused(server, app, take):
    port = urlsplit(server.url).port
    app("serve", take, "--http", port).refused(f"port {port}", "in use", "--http")


def test_the_page_in_a_browser(take, tmp_path):
    name = "<b>take &amp; a name that is far too long to fit on one line of a phone.aedat4"
    recording = shutil.copy(take, tmp_path / name)
    with open(recording, "r+b") as file:  # noqa: PTH123 (it is cut, so that there is a message)
        file.truncate(take.stat().st_size * 3 // 4)
    with Served(recording, "--model", "bicubic") as served, chromium(tmp_path / "home") as page:

        def text(name):
            return page.value(f"document.getElementById('{name}')?.textContent") or ""

        def boxes():
            return [
                page.value(f"element('{name}').getBoundingClientRect().toJSON()")
                for name in ("input", "result")
            ]

        def picture():
            return page.value("element('result').toDataURL()")

        page.resize(1280, 720)
        page.call("Page.navigate", url=served.url)
        wait_until(lambda: text("result-size") == "256\u00d7192" and " ms" in text("latency"))
        assert text("input-size") == "64\u00d748" and float(text("rate").split()[0]) > 0
        assert text("source") == name and f"{name}: " in text("messages")
        first = picture()
        wait_until(lambda: picture() != first)
        left, right = boxes()
        assert left["top"] == right["top"] and left["right"] < right["left"]
        page.resize(375, 667, mobile=True)
        upper, lower = boxes()
        assert upper["bottom"] < lower["top"] and lower["width"] > 330
        assert page.value("document.documentElement.scrollWidth") == 375
        loaded = page.value("performance.getEntriesByType('resource').map((each) => each.name)")
        assert {urlsplit(each).netloc for each in loaded} == {urlsplit(served.url).netloc}
        served.process.terminate()
        assert served.end()[0] == 0
        wait_until(lambda: "does not answer" in text("state"))
