import cv2
import numpy as np
import pytest

from evlive.simulator.footage import FootageScene
from evlive.simulator.sensor import Sensor, SensorProfile
from tests.support.files import SIZE, events_in, filmed, frames_in, psnr, sweep, truth_of

IDEAL = {
    "threshold_spread": 0,
    "threshold_jitter": 0,
    "dark_level": 0,
    "lag_us": 0,
    "refractory_us": 0,
    "background_hz": 0,
    "hot_fraction": 0,
}


def ramp(start, end, **faults):
    sensor = Sensor(SensorProfile(**IDEAL | faults), SIZE, np.random.default_rng(0))
    sensor.start(0, np.full(SIZE[::-1], start, np.float32))
    for time in 10_000, 20_000:
        sensor.advance(time, np.full(SIZE[::-1], end, np.float32))
    return sensor.drain()


def test_each_threshold_of_change_gives_one_event():
    pixels = SIZE[0] * SIZE[1]
    up, down = ramp(0.01, 0.9), ramp(0.9, 0.01)
    assert up["polarity"].all() and not down["polarity"].any()
    assert len(up) / pixels == pytest.approx(np.log(90) / 0.22, abs=0.7)
    assert len(down) / pixels == pytest.approx(np.log(90) / 0.25, abs=0.7)


def test_lag_delays_and_refractory_time_loses_events():
    ideal = ramp(0.01, 0.9)
    assert ramp(0.01, 0.9, lag_us=800)["timestamp"].mean() - ideal[
        "timestamp"
    ].mean() == pytest.approx(800, abs=100)
    assert len(ramp(0.01, 0.9, refractory_us=900)) < 0.6 * len(ideal)


def test_a_still_scene_gives_only_the_faults():
    def count(**faults):
        return len(events_in(filmed(sweep(0), 25, **IDEAL | faults)))

    assert count() == 0
    assert count(background_hz=1) == pytest.approx(SIZE[0] * SIZE[1], rel=0.1)
    assert count(burst_fraction=0.01) == pytest.approx(0.5 * SIZE[0] * SIZE[1], rel=0.1)
    assert count(hot_fraction=0.01, hot_hz=100) == pytest.approx(SIZE[0] * SIZE[1], rel=0.25)


def test_a_leak_fires_on_events_in_steady_light_and_hides_a_slow_dimming():
    steady = ramp(0.5, 0.5, leak_hz=150)
    assert steady["polarity"].all()
    assert len(steady) / (SIZE[0] * SIZE[1]) == pytest.approx(150 * 0.02, abs=0.7)
    assert not ramp(0.5, 0.3)["polarity"].any() and len(ramp(0.5, 0.3)) > SIZE[0] * SIZE[1]
    assert ramp(0.5, 0.3, leak_hz=200)["polarity"].all()


def test_a_frame_is_the_truth_averaged_over_pixels_and_exposure():
    scene = sweep(6)
    reduced = cv2.resize(truth_of(scene, 1), SIZE, interpolation=cv2.INTER_AREA)
    sharp, blurred = (
        frames_in(filmed(scene, 2, exposure, read_noise=0))[1] for exposure in (0, 30_000)
    )
    assert psnr(sharp.image, reduced) > 48
    assert psnr(blurred.image, reduced) < 30


def test_footage_is_interpolated_along_its_motion():
    scene = sweep(2)
    between = FootageScene([scene.ground_truth(0), scene.ground_truth(1)], 4)
    assert psnr(truth_of(between, 0.5), truth_of(scene, 0.5), 16) > 35
