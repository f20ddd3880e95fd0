"""The shipped weights keep their promises. docs/models.md has the full figures."""

import cv2
import numpy as np
import pytest

import evlive
from evlive.models.catalogue import shipped_models
from evlive.packets import Frame
from evlive.simulator.layers import Layer, LayeredScene
from tests.support.files import (
    SIZE,
    bicubic,
    filmed,
    frames_in,
    psnr,
    shared,
    sweep,
    texture,
    truth_of,
    write,
)

every_model = pytest.mark.parametrize(
    "model", shipped_models(), ids=lambda model: model.folder.name
)


def gains(path, truths, **options):
    found = []
    for frame, ground_truth in zip(evlive.upscale(path, **options), truths, strict=True):
        ground_truth = cv2.resize(
            ground_truth, frame.image.shape[::-1], interpolation=cv2.INTER_AREA
        )
        plain = bicubic(frame.original.image, len(frame.image) // len(frame.original.image))
        found.append(psnr(frame.image, ground_truth) - psnr(plain, ground_truth))
    return np.array(found)


@every_model
def test_events_undo_blur_and_their_absence_does_no_harm(model, tmp_path):
    scene = sweep(6)
    packets, truths = filmed(scene, 6, 24_000), [truth_of(scene, k) for k in range(6)]
    with_events, without = (
        gains(write(tmp_path / f"{k}.aedat4", each), truths, model=model.folder).mean()
        for k, each in enumerate([packets, frames_in(packets)])
    )
    assert with_events > without + 1 and without > 0


@pytest.mark.parametrize("size", ["live", "base"])
def test_x8_is_nearer_the_truth_than_x4_enlarged(size, tmp_path):
    layer = Layer(texture(), 8, lambda time: (0.83 * time, 0.56 * time, 0, 0))
    scene = LayeredScene([layer], SIZE)
    path = write(tmp_path / "a.aedat4", filmed(scene, 8))
    x4, x8 = (
        [
            psnr(bicubic(each.image, 8 // scale), truth_of(scene, k))
            for k, each in enumerate(evlive.upscale(path, scale=scale, size=size))
        ]
        for scale in (4, 8)
    )
    assert np.mean(x8) > np.mean(x4)


@every_model
@pytest.mark.parametrize("period", [2.3, 2.8, 5])
def test_striped_cloth_is_not_overdrawn(model, period, tmp_path):
    y, x = np.indices(texture().shape)
    cloth = 0.45 + 0.2 * np.tanh(3 * np.sin(2 * np.pi * (x + 0.1 * y) / (4 * period)))
    picture = np.where((x // 140 + y // 140) % 2, cloth, texture()).astype(np.float32)
    scene = LayeredScene([Layer(picture, 4, lambda time: (1.1 * time, 0.6 * time, 0, 0))], SIZE)
    path = write(tmp_path / "a.aedat4", filmed(scene, 12, 6000))
    assert gains(path, [truth_of(scene, k) for k in range(12)], model=model.folder).min() > 0.5


PATTERNS = {
    "fence": lambda x, y: x % 24 < 8,
    "railings": lambda x, y: x % 18 < 6,
    "blinds": lambda x, y: y % 16 < 4,
    "grating": lambda x, y: (x % 28 < 6) | (y % 28 < 6),
    "chessboard": lambda x, y: (x // 14 + y // 14) % 2,
    "dots": lambda x, y: (x % 22 < 8) & (y % 22 < 8),
}


@pytest.mark.parametrize(
    "model", [each for each in shipped_models() if each.card.state], ids=lambda m: m.folder.name
)
@pytest.mark.parametrize("speed", [0, 6])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_hard_pattern_along_the_pixels_does_not_stay_overdrawn(model, pattern, speed, tmp_path):
    """Optical flow cannot tell these still from moved by one period."""
    y, x = np.indices(texture().shape)
    picture = 0.2 + 0.5 * cv2.GaussianBlur(PATTERNS[pattern](x, y).astype(np.float32), (0, 0), 1)
    scene = LayeredScene([Layer(picture, 4, lambda time: (speed * time, 0, 0, 0))], SIZE)
    path = write(tmp_path / "a.aedat4", filmed(scene, 12, 6000))
    assert gains(path, [truth_of(scene, k) for k in range(12)], model=model.folder)[-1] > -1


@every_model
def test_a_long_exposure_comes_out_sharp(model, tmp_path):
    size = 96, 72
    scene = sweep(20, size)
    path = write(tmp_path / "a.aedat4", filmed(scene, 4, 32_000, size), size)
    assert gains(path, [truth_of(scene, k) for k in range(4)], model=model.folder).min() > 7


def test_dropping_every_second_frame_stays_above_bicubic(tmp_path):
    scene = sweep(3)
    packets = [
        each
        for index, each in enumerate(filmed(scene, 12))
        if not (isinstance(each, Frame) and index % 4)
    ]
    assert (
        gains(
            write(tmp_path / "a.aedat4", packets), [truth_of(scene, k) for k in range(0, 12, 2)]
        ).min()
        > 0
    )


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    scene = sweep(0)
    packets = filmed(scene, 1500, read_noise=1.5, background_hz=1)
    return write(tmp_path_factory.mktemp("still") / "a.aedat4", packets), [
        truth_of(scene, 0)
    ] * 1500


@pytest.fixture(scope="module", params=[(1, 0), (0, 1)], ids=["pan", "tilt"])
def level_pan(request, tmp_path_factory):
    def motion(time):
        return *np.multiply(request.param, 14 * np.sin(time / 20)), 0, 0

    scene = LayeredScene([Layer(texture(), 4, motion)], SIZE)
    path = write(tmp_path_factory.mktemp("pan") / "a.aedat4", filmed(scene, 200, 2000))
    return path, [truth_of(scene, k) for k in range(200)]


@every_model
def test_a_still_scene_does_not_drift(model, still):
    found = gains(*still, model=model.folder)
    assert found[-60:].mean() > 0
    assert abs(found[-60:].mean() - found[:60].mean()) < 0.1


@every_model
@pytest.mark.parametrize(("scale", "sharpen"), [(4, 0), (4, 1), (2, None)])
def test_a_long_level_pan_grows_no_stripes(model, scale, sharpen, level_pan):
    scale = model.nearest_to(scale).card.scale
    found = gains(*level_pan, model=model.folder, scale=scale, sharpen=sharpen)
    assert found.min() > 0
    assert found[100:].mean() > found[:20].mean() - 0.5


@every_model
def test_a_scene_cut_leaves_no_ghost(model, tmp_path):
    after = filmed(sweep(seed=1), 3, first=8)
    cut, fresh = (
        list(evlive.upscale(write(tmp_path / f"{k}.aedat4", each), model.folder))
        for k, each in enumerate([filmed(sweep(), 8) + after, after])
    )
    assert psnr(cut[-1].image, fresh[-1].image) > 45


@pytest.mark.parametrize("model", ["evtexture++", "efsr-net"])
@pytest.mark.parametrize(("name", "count"), [("cradle", 13), ("street", 4)])
def test_real_recordings_reduce_to_their_input(name, count, model):
    frames = list(evlive.upscale(shared(f"recordings/{name}.aedat4"), model, 4))
    assert [each.image.shape for each in frames] == [(1040, 1384)] * count
    assert (
        min(
            psnr(
                cv2.resize(each.image, (346, 260), interpolation=cv2.INTER_AREA),
                each.original.image,
                0,
            )
            for each in frames
        )
        >= 36
    )
