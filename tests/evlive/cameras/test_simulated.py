from itertools import islice

import cv2
import numpy as np

from evlive.cameras.settings import CameraSettings
from evlive.cameras.simulated import SIZE, SimulatedCamera
from evlive.simulator.chart import LOOP_FRAMES, SHAKE, chart_scene
from evlive.simulator.filming import Shutter, film
from evlive.simulator.sensor import Sensor, SensorProfile


def test_the_fast_passage_blurs_the_frames_within_a_real_sensors_event_rate():
    def filmed(number):
        sensor = Sensor(SensorProfile(), SIZE, np.random.default_rng(0))
        packets = film(scene, sensor, Shutter(exposure_us=30_000), first=number - 1)
        frame, events = islice(packets, 2, 4)
        return np.abs(np.diff(frame.image.astype(int))).mean(), len(events)

    scene = chart_scene(SIZE, shaken=True)
    calm_detail, _ = filmed(12)
    shaken_detail, count = filmed(SHAKE[len(SHAKE) // 2])
    assert shaken_detail < 0.7 * calm_detail
    assert count * 25 < 12e6
    assert cv2.PSNR(scene.irradiance(0), scene.irradiance(LOOP_FRAMES), 1) > 60


def test_a_short_interval_shortens_an_exposure_that_was_not_set():
    camera = SimulatedCamera((32, 24))
    camera.configure(CameraSettings(frame_interval_ms=20))
    assert camera.current_settings().exposure_ms == 15
    camera.configure(CameraSettings(exposure_ms=18))
    assert camera.current_settings().exposure_ms == 18
