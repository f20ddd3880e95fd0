from itertools import islice

import cv2
import numpy as np
import pytest

from evlive.simulator.filming import Shutter, film
from evlive.simulator.footage import FootageScene
from evlive.simulator.layers import Bend, Layer, LayeredScene
from evlive.simulator.lighting import FlickeringScene, Lamp
from evlive.simulator.optics import Optics
from evlive.simulator.sensor import Sensor, SensorProfile

SIZE = 24, 16
PICTURE = cv2.GaussianBlur(np.random.default_rng(0).random((96, 128), np.float32), (0, 0), 2)


def standing(x=0.0, y=0.0, **more):
    return LayeredScene([Layer(PICTURE, 4, lambda time: (x, y, 0, 0), **more)], SIZE)


def reduced(ground_truth):
    return cv2.resize(ground_truth, SIZE, interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("x", [3.3, 20.0, 31.9, -31.9])
@pytest.mark.parametrize("periods", [0, 1, -3, 500])
def test_a_layer_is_mirrored_however_far_it_travels(x, periods):
    mirrored = cv2.copyMakeBorder(PICTURE, 0, 0, 256, 256, cv2.BORDER_REFLECT)
    near = LayeredScene([Layer(mirrored, 4, lambda time: (x, 0, 0, 0))], SIZE)
    far = standing(x + 64 * periods, 48 * periods)
    assert np.allclose(far.ground_truth(0), near.ground_truth(0), atol=2e-3)


@pytest.mark.parametrize("power", [1.3, 2, 3.5])
def test_a_lens_spreads_a_point_by_its_blur(power):
    point = np.zeros((41, 41), np.float32)
    point[20, 20] = 1
    spot = Optics(0.8, power).through_lens(point, 4)
    assert spot.sum() == pytest.approx(1)
    assert np.sqrt(spot.sum(0) @ (np.arange(41) - 20) ** 2) == pytest.approx(3.2, rel=0.06)


@pytest.mark.parametrize(
    "scene", [standing, lambda **more: FootageScene([PICTURE[:64, :96]] * 2, 4, **more)]
)
def test_sharpen_frees_the_truth_of_the_lens_and_leaves_the_sensor_behind_it(scene):
    kept, freed = (scene(optics=Optics(0.7, sharpen=fraction)) for fraction in (0, 1))
    assert np.array_equal(freed.ground_truth(0), scene().ground_truth(0))
    assert np.array_equal(freed.irradiance(0), kept.irradiance(0))
    assert np.allclose(reduced(kept.ground_truth(0)), kept.irradiance(0), atol=2e-3)
    assert not np.allclose(reduced(freed.ground_truth(0)), freed.irradiance(0), atol=1e-2)


def test_a_bend_moves_truth_and_sensor_alike_and_comes_round():
    scene = standing(bend=Bend(0.5 * np.random.default_rng(0).standard_normal((3, 3, 4)), 8))
    assert np.abs(scene.irradiance(2) - scene.irradiance(0)).mean() > 0.01
    assert np.abs(reduced(scene.ground_truth(2)) - scene.irradiance(2)).mean() < 0.002
    assert np.allclose(scene.ground_truth(0), scene.ground_truth(8), atol=1e-3)


def test_a_lamp_fires_events_where_it_shines_and_the_truth_is_as_bright_as_the_frame():
    shutter = Shutter(41_000, 3000)
    reach = np.float32(np.indices(SIZE[::-1])[1] < 12)
    scene = FlickeringScene(standing(), Lamp(0.5, phase=1, reach=reach), shutter)
    sensor = Sensor(SensorProfile(background_hz=0), SIZE, np.random.default_rng(0))
    *_, frame, events = islice(film(scene, sensor, shutter), 4)
    assert set(events["x"]) == set(range(12))
    assert frame.image[:, :10].mean() > 1.3 * frame.image[:, 14:].mean()
    assert frame.image.mean() == pytest.approx(255 * scene.ground_truth(1).mean(), rel=0.02)


def test_a_rough_chip_keeps_its_pattern_and_its_hot_pixels_touch():
    profile = SensorProfile(
        read_noise=0, column_noise=3, black_level=0.04, hot_fraction=0.02, hot_touching=True
    )
    sensor = Sensor(profile, SIZE, np.random.default_rng(0))
    first, second = (sensor.read_out(np.full(SIZE[::-1], 0.4, np.float32)) for _ in range(2))
    assert np.array_equal(first, second) and (first == first[0]).all()
    assert first.std() > 2 and first.mean() == pytest.approx(255 * 0.44, abs=2)
    assert set(np.diff(sensor.hot_pixels)[::2]) <= {1, SIZE[0]}
