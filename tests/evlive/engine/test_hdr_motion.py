"""What `--hdr` shows behind edges and objects, and under motion that is hardly there."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from evlive.engine.hdr.stage import HdrStage
from evlive.engine.sensor.contrast import Contrast
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.lighting import ScaledScene
from tests.support.files import filmed, frames_in, sweep, texture
from tests.support.hdr import CAMERA, SHADOW, WINDOW, filled, likeness, windows_of, with_images

SIZE = 192, 144
PAN_FRAMES = 14
ROUGH = {"on_threshold": 0.25, "off_threshold": 0.33, "threshold_spread": 0.25, "leak_hz": 0.2}


def wall(light, creep=0.0):
    def motion(time):
        travel = min(time, PAN_FRAMES) + creep * time
        return 1.3 * travel, travel, 0, 0

    return Layer(light, 4, motion)


def ball(light, stop=np.inf):
    """It comes into view after the pan, and has crossed it by frame 64."""
    y, x = np.indices((1024, 4096))
    disc = cv2.GaussianBlur((np.hypot(x - 2048, y - 512) < 64).astype(np.float32), (0, 0), 1)
    surface = light * (0.5 + cv2.resize(texture(1), (1024, 1024)))
    return Layer(np.tile(surface, 4), 4, lambda time: (5 * min(time, stop) - 200, 0, 0, 0), disc)


def shown(scene, frames, **camera):
    return filled(windows_of(filmed(scene, frames, 4000, SIZE, **CAMERA | camera)))


@pytest.mark.parametrize("gain, light", [(WINDOW, 0.3), (SHADOW, 0.5)])
def test_what_was_seen_comes_back_behind_a_passing_object(gain, light):
    images = shown(LayeredScene([wall(gain * texture()), ball(light)], SIZE), 70)
    before, after = (each[52:92].astype(float).ravel() for each in (images[16], images[-1]))
    assert before.std() > 8 and np.corrcoef(before, after)[0, 1] > 0.85


def test_it_comes_back_at_the_new_exposure():
    scene = LayeredScene([wall(WINDOW * texture()), ball(0.3)], SIZE)
    packets = filmed(scene, 70, 4000, SIZE, **CAMERA)
    packets[70::2] = [replace(each, exposure_us=8000) for each in packets[70::2]]
    stage, levels = HdrStage(None), []
    for window in windows_of(packets):
        stage.filled(window)
        levels.append(stage._scene.level[:40].mean() if stage._scene else 0)
    assert levels[-1] - levels[16] == pytest.approx(np.log(2), abs=0.1)


def test_an_object_that_stops_is_not_taken_for_a_track():
    scene = LayeredScene([wall(WINDOW * texture()), ball(2.5, stop=40)], SIZE)
    image, inside = shown(scene, 60)[-1], np.s_[62:82, 86:106]
    assert (
        np.corrcoef(image[inside].ravel(), np.log(scene.irradiance(59))[inside].ravel())[0, 1] > 0.6
    )


def still(light):
    return Layer(light.astype(np.float32), 4, lambda time: (0, 0, 0, 0))


@pytest.mark.parametrize("light", [0.3, 2])
def test_a_dark_object_before_a_window_leaves_no_track(light):
    y = np.indices((1024, 1024))[0]
    room = np.where(np.abs(y - 512) < 180, 8, cv2.resize(texture(), (1024, 1024)))
    image = shown(LayeredScene([still(room), ball(light)], SIZE), 50, threshold_spread=0.2)[-1]
    beside, behind = image[32:40].mean(), image[52:92, 100:170]
    assert image[64:80, 43:59].mean() < beside - 40
    assert np.abs(behind - beside).mean() < 3


def test_a_late_vote_on_the_brightness_does_not_flash():
    windows = windows_of(
        filmed(LayeredScene([still(np.full((64, 64), 3)), ball(0.5)], SIZE), 46, 4000, SIZE)
    )
    # Thresholds that are suddenly far off make the window seem much brighter.
    windows[40:] = [replace(each, contrast=Contrast(0.9, 0.9)) for each in windows[40:]]
    stage, levels = HdrStage(None), []
    for window in windows:
        stage.filled(window)
        levels.append(stage._scene.level[:20].mean() if stage._scene else 0)
    assert levels[39] > 0.5 and np.abs(np.diff(levels[39:])).max() < 0.04


def test_an_object_away_from_the_white_sky_changes_nothing():
    y = np.indices((1024, 1024))[0]
    sky = np.exp((330 - y) / 120) + 0.3 * cv2.resize(texture(), (1024, 1024)) * (y > 400)
    packets = filmed(LayeredScene([still(sky), ball(0.05)], SIZE), 40, 4000, SIZE)
    frames = [each.image for each in frames_in(packets)]
    assert (frames[-1] == 255).mean() > 0.1
    assert np.array_equal(filled(windows_of(packets)), frames)


def test_a_pan_leaves_no_band_behind_a_dark_edge_and_no_ragged_line():
    room = np.full((1024, 1024), 6, np.float32)
    room[400:560, 700:780] = 1
    cv2.line(room, (180, 420), (580, 320), 3, 5)
    y, x = np.indices((256, 320))
    room[440:696, 200:520] = np.where((x // 32 + y // 32) % 2, 2, 9)
    layer = Layer(cv2.GaussianBlur(room, (0, 0), 1.5), 4, lambda time: (0, 1.1 * (time - 29), 0, 0))
    image = shown(LayeredScene([layer], SIZE), 30, **ROUGH | {"background_hz": 0.2})[-1]
    image = image.astype(float)
    behind, beside = image[86:112, 135:172], image[50:80, 165:180]
    columns = np.arange(20, 106)
    rows = np.rint(48.6 - (columns - 12.6) / 4).astype(int)
    across = image[rows + np.arange(-3, 4)[:, None], columns]
    darkness = (across[[0, -1]].mean(axis=0) - across).sum(axis=0)
    assert image[55:75, 147:159].mean() < beside.mean() - 100
    assert np.ptp(behind) < 22 and np.ptp(beside) < 8
    assert darkness.std() < 0.17 * darkness.mean()


@pytest.mark.parametrize("noise_hz, least", [(0.2, 0.75), (2, 0.55)])
def test_the_picture_follows_a_pan_of_a_pixel_a_second(noise_hz, least):
    soft = cv2.GaussianBlur(texture(), (0, 0), 2) ** 0.5
    scene = LayeredScene([wall(WINDOW * soft, creep=0.025)], SIZE)
    image = shown(scene, 130, background_hz=noise_hz)[-1]
    assert likeness(image, scene, 129) > least


def test_lone_dark_pixels_in_white_are_not_shown_as_specks():
    scene = ScaledScene(sweep(1.5, SIZE), 2 * WINDOW)
    is_dusty = np.random.default_rng(0).random(SIZE[::-1]) < 0.003
    packets = filmed(scene, 16, 4000, SIZE, **CAMERA)
    dusty = with_images(packets, lambda image: np.where(is_dusty, np.uint8(200), image))
    clean, specked = (filled(windows_of(each))[-1].astype(float) for each in (packets, dusty))
    assert (clean - specked)[is_dusty].mean() < 15
