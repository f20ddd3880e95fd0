"""The camera from end to end: through the real dv-processing, where a mock of libusb exists."""

import json
import os
import re

import numpy as np
import pytest

from tests.support.commands import finish, python
from tests.support.files import read
from tests.support.usb import build_mock

STAND_IN = "import tests.support.usb; tests.support.usb.plug_in_stand_in()\n"
APP = "import runpy; runpy.run_path('app.py', run_name='__main__')"
OPEN = """
import json, time
import numpy as np
from evlive.cameras.choice import open_camera
from evlive.cameras.settings import CameraSettings
from evlive.packets import Frame, Notice
from tests.support.usb import make_happen
camera = open_camera(None)
"""


@pytest.fixture(scope="module")
def plugged(tmp_path_factory):
    """Runs code with one camera plugged in. Keywords are the mock's variables."""
    mock = build_mock(tmp_path_factory.mktemp("usb"))

    def run(code, *arguments, **variables):
        environment = os.environ | {f"MOCK_{name}": str(each) for name, each in variables.items()}
        if mock:
            environment["LD_PRELOAD"] = str(mock)
        outcome = finish(
            python("-c", code if mock else STAND_IN + code, *arguments, env=environment)
        )
        outcome.err = re.sub(r"(?m)^mock: .*\n", "", outcome.err)
        return outcome

    return run


@pytest.fixture
def record(plugged, tmp_path):
    def run(seconds, *options, **variables):
        path = tmp_path / "a.aedat4"
        return plugged(APP, "record", "-o", path, "--duration", seconds, *options, **variables)

    return run


@pytest.mark.parametrize(("chip", "size"), [(5, (346, 260)), (2, (240, 180))])
def test_a_healthy_camera_is_recorded_without_a_remark(record, tmp_path, chip, size):
    said = record(0.6, CHIP=chip).ok().err
    frames, events, damage = read(tmp_path / "a.aedat4")
    assert len(said.splitlines()) == 2 and not damage
    assert {each.size for each in frames} == {size}
    assert len(frames) > 3 and np.diff(events["timestamp"]).max() < 10_000


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("CLAIMED", ["00000391 is busy", "close the program"]),
        ("DENY", ["no permission", 'GROUP="video", MODE="0660"', "usermod -aG video"]),
        ("FW", ["firmware", "Flashy"]),
    ],
)
def test_each_reason_not_to_open_has_its_own_advice(record, tmp_path, fault, words):
    record(1, "--camera", "00000391", **{fault: 1}).refused(*words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("chip", "filter_ms"), [(5, 0), (2, None)])
def test_a_fresh_camera_tells_its_settings_and_takes_new_ones(plugged, chip, filter_ms):
    code = """
print(json.dumps(camera.current_settings().given()))
camera.configure(CameraSettings(exposure_ms=3, frame_interval_ms=50, biases={"On": (4, 9)}))
print(json.dumps(camera.current_settings().given()))
"""
    fresh, changed = map(json.loads, plugged(OPEN + code, CHIP=chip).ok().out.splitlines())
    assert fresh["auto_exposure"] and fresh["frame_interval_ms"] == 0
    assert fresh.get("activity_filter_ms") == filter_ms
    assert not changed["auto_exposure"] and changed["biases"]["On"] == [4, 9]
    assert (changed["exposure_ms"], changed["frame_interval_ms"]) == (3, 50)


def test_events_that_the_driver_overwrote_in_a_stall_are_told(plugged):
    code = """
batches = []
for packet in camera.packets():
    if isinstance(packet, Notice):
        print(packet.text)
    elif isinstance(packet, np.ndarray):
        batches.append(packet["timestamp"])
        if len(batches) == 3:
            time.sleep(3)
        elif len(batches) == 20:
            break
print("hole", np.diff(np.concatenate(batches)).max() / 1e6)
"""
    said = plugged(OPEN + code).ok().out
    hole = float(re.search(r"hole ([\d.]+)", said)[1])
    told = re.findall(r"([\d.]+) s of events are lost", said)
    assert hole > 0.3 and float(told[0]) == pytest.approx(hole, abs=0.1)


def test_what_came_while_a_model_loaded_is_neither_shown_nor_counted(plugged):
    code = """
def first_us():
    return next(each.timestamp_us for each in camera.packets() if isinstance(each, Frame))
before_us = first_us()
time.sleep(0.6)
print(first_us() - before_us)
"""
    assert int(plugged(OPEN + code).ok().out) > 400_000


def test_the_stream_goes_on_across_a_clock_reset_and_an_unplugging(plugged):
    code = """
packets = camera.packets()
def following(kind):
    return next(each for each in packets if isinstance(each, kind))
camera.configure(CameraSettings(exposure_ms=7))
for mishap in "RESET", "UNPLUG", "REPLUG":
    if mishap != "REPLUG":
        following(Frame)
    make_happen(mishap)
    print(following(Notice).kind)
following(Frame)
print(camera.current_settings().exposure_ms)
"""
    never = 1e9  # set from the start, as adding a variable is not safe beside the driver's threads
    said = plugged(OPEN + code, RESET=never, UNPLUG=never, REPLUG=never).ok().out
    assert said.splitlines() == ["clock reset", "unplugged", "reconnected", "7.0"]
