import math
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from evlive.calibration_files.sensor import read_sensor
from evlive.packets import Frame
from evlive.simulator.filming import Shutter, film
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.lighting import FlickeringScene, Lamp
from evlive.simulator.sensor import Sensor, SensorProfile
from tests.support.files import filmed, shared, sweep, texture, write

SIZE = 96, 72


def waved(path, profile, offset_us, speed, exposure_us):
    """The camera stands still for 15 frames, and is then moved in circles."""

    def motion(time):
        angle = speed * max(time - 15, 0) / 20
        return 20 * math.cos(angle), 20 * math.sin(angle), 0, 0

    scene = LayeredScene([Layer(cv2.resize(texture(), None, fx=2, fy=2), 4, motion)], SIZE)
    sensor = Sensor(profile, SIZE, np.random.default_rng(1))
    packets = islice(film(scene, sensor, Shutter(exposure_us=exposure_us)), 130)
    write(
        path,
        (
            replace(each, timestamp_us=each.timestamp_us - offset_us)
            if isinstance(each, Frame)
            else each
            for each in packets
        ),
        SIZE,
    )
    return {(int(pixel % SIZE[0]), int(pixel // SIZE[0])) for pixel in sensor.hot_pixels}


@pytest.mark.parametrize(
    ("on", "off", "offset_us", "speed", "exposure_us", "dark_level"),
    [
        (0.22, 0.25, 0, 3, 4000, 0.03),
        (0.15, 0.2, 2500, 2, 10_000, 0.005),
        (0.35, 0.28, -3200, 5, 6000, 0.06),
    ],
)
def test_a_simulated_sensor_is_measured(
    calibrate, tmp_path, on, off, offset_us, speed, exposure_us, dark_level
):
    profile = SensorProfile(
        on, off, dark_level=dark_level, background_hz=0.5, hot_fraction=2e-3, read_noise=1.5
    )
    planted = waved(tmp_path / "a.aedat4", profile, offset_us, speed, exposure_us)
    calibrate("sensor", tmp_path / "a.aedat4", "-o", tmp_path / "sensor.json").ok()
    found = read_sensor(tmp_path / "sensor.json")
    assert (found.on_threshold, found.off_threshold) == pytest.approx((on, off), rel=0.1)
    assert found.offset_us == pytest.approx(offset_us + profile.lag_us, abs=500)
    assert planted <= set(found.hot_pixels) and len(found.hot_pixels) <= len(planted) + 2
    assert (found.background_hz, found.frame_noise) == pytest.approx((0.5, 1.5), rel=0.25)
    assert cv2.imread(str(tmp_path / "sensor.png")).std() > 5


def test_without_motion_there_is_a_reason_and_no_number(calibrate, tmp_path):
    said = (
        calibrate(
            "sensor", write(tmp_path / "a.aedat4", filmed(sweep(0), 40)), "-o", tmp_path / "s.json"
        )
        .ok()
        .out
    )
    found = read_sensor(tmp_path / "s.json")
    assert (found.on_threshold, found.off_threshold, found.offset_us) == (None, None, None)
    assert "moving the camera" in said and found.frame_noise == pytest.approx(1.2, rel=0.1)


def test_a_short_recording_is_refused(calibrate, take, tmp_path):
    calibrate("sensor", take, "-o", tmp_path / "s.json").refused("too short")


def test_the_real_recordings_give_plausible_thresholds_or_a_reason(calibrate, tmp_path):
    calibrate("sensor", shared("recordings/street.aedat4"), "-o", tmp_path / "s.json").refused(
        "too short"
    )
    calibrate("sensor", shared("recordings/cradle.aedat4"), "-o", tmp_path / "s.json").ok()
    found = read_sensor(tmp_path / "s.json")
    assert found.unknown.get("on_threshold") or 0.1 < found.on_threshold < 0.7


@pytest.mark.parametrize("fault", ["flicker", "inverted", "blurred"])
def test_a_sensor_is_measured_under_ordinary_faults(calibrate, tmp_path, fault):
    shutter = Shutter(41_667, 30_000 if fault == "blurred" else 10_000)
    scene = sweep(5, SIZE)
    if fault == "flicker":
        scene = FlickeringScene(scene, Lamp(0.35), shutter)
    profile = SensorProfile(0.18, 0.26)
    packets = list(
        islice(film(scene, Sensor(profile, SIZE, np.random.default_rng(1)), shutter), 40)
    )
    for events in (each for each in packets if not isinstance(each, Frame)):
        events["polarity"] ^= fault == "inverted"
    said = calibrate(
        "sensor", write(tmp_path / "a.aedat4", packets, SIZE), "-o", tmp_path / "s.json"
    )
    assert ("polarity is inverted" in said.ok().err) == (fault == "inverted")
    found = read_sensor(tmp_path / "s.json")
    assert (found.on_threshold, found.off_threshold) == pytest.approx((0.18, 0.26), rel=0.15)
    assert found.offset_us == pytest.approx(profile.lag_us, abs=1000)


def test_a_blurred_real_recording_is_measured(calibrate, tmp_path):
    calibrate("sensor", shared("recordings/shake.aedat4"), "-o", tmp_path / "s.json").ok()
    found = read_sensor(tmp_path / "s.json")
    assert 0.15 < found.on_threshold < 0.35 and 0.15 < found.off_threshold < 0.35
