import sys
import time

import cv2
import numpy as np
import pytest

from evlive.cameras import camera
from evlive.cli import running
from evlive.serve.server import Server
from tests.support.commands import finish, python, wait_until
from tests.support.davis import Hardware
from tests.support.files import bicubic, filmed, frames_in
from tests.support.serving import Served


def test_a_recording_loops_for_a_browser_until_sigterm(take):
    with Served(take, "--model", "bicubic", "--scale", 2, "--start", 0.1) as served:
        wait_until(lambda: served.status()["frames_in"] > 8)
        with served.get("/frame.png") as response:
            image = cv2.imdecode(np.frombuffer(response.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        with served.get("/stream.mjpg"):  # a client does not keep it from ending
            served.process.terminate()
            status, said = served.end()
    assert any(np.array_equal(image, bicubic(each.image, 2)) for each in frames_in(filmed())[3:])
    assert status == 0 and said.startswith("served ") and len(said.splitlines()) == 1


def test_it_ends_by_itself_and_imports_neither_qt_nor_dds(take):
    code = (
        "import sys; from evlive.cli.main import main; main(sys.argv[1:]);"
        "assert not {'PyQt6', 'cyclonedds'} & set(sys.modules)"
    )
    words = "serve", take, "--model", "bicubic", "--no-loop", "--duration", 0.1
    done = finish(python("-c", code, *words)).ok()
    assert done.out.startswith("http://127.0.0.1:") and "3 images from 3 frames" in done.err


def test_a_rate_that_is_too_high_gives_way_to_newer_frames(app, take, monkeypatch):
    times_us = []

    def deliver_slowly(_, result):
        times_us.append(result.time_us)
        time.sleep(0.02)

    monkeypatch.setattr(Server, "_deliver", deliver_slowly)
    app("serve", take, "--model", "bicubic", "--no-loop", "--fps", 250, "--duration", 0.2).ok()
    assert np.diff(times_us).min() == 4000 < np.diff(times_us).max()


def test_it_goes_on_when_an_unplugged_camera_is_back(app, desk, monkeypatch):
    desk.append(hardware := Hardware())
    monkeypatch.setattr(camera, "RECONNECT_SECONDS", 0.01)
    delivered = []

    def deliver(_, result):
        delivered.append(hardware.settings)  # each opening of the camera makes new ones
        if delivered[-1] is not delivered[0]:
            raise KeyboardInterrupt
        if len(delivered) == 1:
            hardware.plugged = False

    def tell(line):
        hardware.plugged |= "is unplugged" in line
        running.tell(line)

    monkeypatch.setattr(Server, "_deliver", deliver)
    monkeypatch.setattr("evlive.cli.serve.tell", tell)
    said = app("serve", "--model", "bicubic", "--duration", 60).ok().err
    assert "is unplugged" in said and "is back" in said and delivered[-1] is not delivered[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.bag --ros2-input /davis", "one source"),
        ("--camera simulated --ros2-input /davis", "one source"),
        ("--ros2-input a//b", "namespace"),
        ("--ros2-input /davis --frame-interval 40", "camera settings"),
        ("--camera simulated --start 1", "for a recording"),
        ("a.bag --two-way", "export"),
        ("a.bag --best", "export"),
        ("a.bag --http 65536", "port"),
        ("a.bag --ros2 --host 127.0.0.1", "--http"),
        ("a.bag --ros2-network", "--ros2-input"),
    ],
)
def test_a_wrong_call_is_refused(app, words, cause):
    app("serve", *words.split()).refused(cause, status=2)


def test_what_is_missing_is_named(app, take, monkeypatch):
    assert not app("serve", "nothing.aedat4").out
    app("serve").refused("DAVIS")
    monkeypatch.setitem(sys.modules, "cyclonedds", None)
    app("serve", take, "--ros2").refused("pip install", "[ros2]")


def test_a_wrong_domain_is_refused(app, take, monkeypatch):
    pytest.importorskip("cyclonedds")
    monkeypatch.setenv("ROS_DOMAIN_ID", "233")
    app("serve", take, "--ros2").refused("ROS_DOMAIN_ID", "232")
