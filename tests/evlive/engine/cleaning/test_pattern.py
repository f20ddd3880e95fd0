import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import data

from evlive.engine.cleaning.pattern import PatternRemover
from evlive.playback import WARM_UP_FRAMES
from tests.support.files import texture

SIZE = 96, 80
SHAPE = SIZE[::-1]
RNG = np.random.default_rng(0)
CHIPS = {
    "pixels": RNG.normal(0, 2, SHAPE),
    "columns": RNG.normal(0, 1.5, SIZE[0]),
    "odd and even columns": np.resize([2.0, -2.0], SIZE[0]),
    "rows": RNG.normal(0, 1.5, (SIZE[1], 1)),
}


def views(photo, speed=0, count=16, level=0.8):
    cuts = (photo[k * speed :, k * speed :][:320, :384].astype(np.float32) for k in range(count))
    return [10 + level * cv2.resize(cut, SIZE, interpolation=cv2.INTER_AREA) for cut in cuts]


def last_pattern(scenes, chip=0, first=0):
    rng = np.random.default_rng(1)
    frames = [np.rint(each + chip + rng.normal(0, 1, SHAPE)).clip(0, 255) for each in scenes]
    remover = PatternRemover(SIZE)
    return [remover.update(frame.astype(np.uint8)) for frame in frames[first:]][-1]


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("speed", [0, 7])
@pytest.mark.parametrize("name", CHIPS)
def test_a_pattern_is_learned(name, speed):
    chip = CHIPS[name]
    found = last_pattern(views(data.camera(), speed, level=0.4), chip)
    assert rms(found - chip) ** 2 < (0.5 if speed else 0.6) * rms(chip) ** 2


@pytest.mark.parametrize("level", [0.1, 0.8])
@pytest.mark.parametrize("photo", [data.camera, data.grass, data.gravel, data.brick])
def test_a_still_scenes_detail_survives(photo, level):
    assert rms(last_pattern(views(photo(), level=level))) < 0.5


def test_a_tilt_over_upright_edges_is_not_taken_for_columns():
    scenes = [
        cv2.resize(255 * texture()[top:, :384][:320], SIZE, interpolation=cv2.INTER_AREA)
        for top in np.rint(96 + 56 * np.sin(np.arange(89) / 20)).astype(int)
    ]
    assert rms(last_pattern(scenes).mean(0)) < 0.5


def test_a_faint_line_through_the_whole_picture_survives():
    scene = np.full(SHAPE, 100.0)
    scene[:, 40] += 12
    scene[30] -= 12
    found = last_pattern([scene] * 16, CHIPS["columns"] / 2 + CHIPS["pixels"] / 2)
    assert abs(found[:, 40].mean()) < 3 and abs(found[30].mean()) < 3


@pytest.mark.parametrize(("speed", "removed"), [(0, 0), (7, 30)])
def test_a_lone_bright_pixel_is_the_chips_only_once_the_camera_has_moved(speed, removed):
    chip = np.zeros(SHAPE)
    chip[5, 90] = 30
    found = last_pattern(views(data.camera(), speed), chip)
    assert found[5, 90] == pytest.approx(removed, abs=2)


def test_no_pattern_is_printed_into_clipped_areas():
    scenes = views(data.camera(), 7)
    scenes[-1][:, :48] = 400
    found = last_pattern(scenes, CHIPS["pixels"] + CHIPS["columns"])
    assert np.abs(found[:, :36]).max() < 0.01 < 1 < rms(found[:, 60:])


def test_a_seek_learns_about_the_same():
    scenes = views(data.camera(), 2, count=60)
    chip = CHIPS["pixels"] + CHIPS["columns"]
    late = last_pattern(scenes, chip, first=len(scenes) - WARM_UP_FRAMES - 1)
    assert rms(late - last_pattern(scenes, chip)) < 1


@settings(max_examples=40, derandomize=True, deadline=None)
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=20)), st.booleans())
def test_any_frame_gives_a_small_finite_pattern(image, inverts):
    remover = PatternRemover(image.shape[::-1])
    for frame in image, 255 - image if inverts else image:
        found = remover.update(frame)
        assert found.dtype == np.float32 and found.shape == image.shape
        assert np.abs(found).max() < 40


@pytest.mark.parametrize("speed", [0.7, 2.5, 4.3])
@pytest.mark.parametrize("axis", [0, 1])
def test_bars_that_pass_leave_no_pattern(speed, axis):
    fine = np.indices((4 * SHAPE[0], 4 * SHAPE[1]))[axis] / 4
    remover, rng = PatternRemover(SIZE), np.random.default_rng(0)
    for k in range(20):
        bars = np.float32(40 + 150 * ((fine + speed * k) // 6 % 2))
        frame = cv2.resize(bars, SIZE, interpolation=cv2.INTER_AREA) + rng.normal(0, 1.5, SHAPE)
        assert remover.update(frame.astype(np.uint8)).mean(axis=1 - axis).std() < 0.4
