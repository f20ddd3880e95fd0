from dataclasses import replace

import cv2
import numpy as np
import pytest

import evlive
from evlive.errors import EvliveError
from evlive.packets import Frame
from evlive.recordings.pixels import detect_bayer
from tests.support import bags
from tests.support.files import SIZE, frames_in, pngs, shared, write
from tests.support.formats import assert_is, everything, take, write_aedat3, write_event_utils

TINT = {"r": 1.0, "g": 0.7, "b": 0.4}


def with_images(change):
    return [
        replace(each, image=change(each.image)) if isinstance(each, Frame) else each
        for each in take()
    ]


def mosaic(pattern, tint=TINT):
    cell = np.reshape([tint[colour] for colour in pattern], (2, 2))
    return lambda image: (image * np.tile(cell, np.floor_divide(image.shape, 2))).astype(np.uint8)


def assert_orange(image):
    blue, green, red = image.reshape(-1, 3).mean(0)
    assert (green / red, blue / red) == pytest.approx((0.7, 0.4), abs=0.02)


@pytest.mark.parametrize(("factor", "bits"), [(4, 10), (16, 12), (256, 16)])
def test_outlier_pixels_do_not_decide_the_depth(tmp_path, factor, bits):
    deep = with_images(lambda image: image.astype(np.uint16) * factor)
    frames_in(deep)[0].image[0, :2] = 65535
    frames, _, _, log = everything(write(tmp_path / "a.aedat4", deep))
    expected = [each.image.copy() for each in frames_in(take())]
    expected[0][0, :2] = 255
    assert np.array_equal([each.image for each in frames], expected)
    assert f"use {bits} bits; --bits" in log


def test_a_dark_start_does_not_decide_the_depth(tmp_path):
    deep = with_images(lambda image: image.astype(np.uint16) * 3)
    frames_in(deep)[-1].image[:] *= 5
    assert "use 12 bits" in everything(write(tmp_path / "a.aedat4", deep))[3]


def test_bits_overrides_the_detection(app, tmp_path):
    path = write(tmp_path / "a.aedat4", with_images(lambda image: image.astype(np.uint16)))
    original = frames_in(take())[0].image
    assert (next(evlive.upscale(path, "bicubic", bits=8)).original.image == original).all()
    outcome = app("export", path, "-o", tmp_path / "out", "--model", "bicubic", "--bits", "8")
    assert "--bits" not in outcome.ok().err
    assert pngs(tmp_path / "out")[0].mean() == pytest.approx(original.mean(), abs=1)
    assert "use 10 bits" in app("info", path).ok().out


@pytest.mark.parametrize("wrong", [{"bits": 7}, {"bits": 0}, {"bayer": "rgb"}])
def test_an_impossible_option_is_refused(take, wrong):
    with pytest.raises(EvliveError, match=f"{next(iter(wrong))} must be"):
        next(evlive.upscale(take, "bicubic", **wrong))


@pytest.mark.parametrize("pattern", ["rggb", "gbrg"])
def test_a_mosaic_is_found_and_comes_out_in_colour(tmp_path, pattern):
    path = write(tmp_path / "a.aedat4", with_images(mosaic(pattern)))
    assert f"pattern {pattern}; --bayer" in everything(path)[3]
    assert_orange(next(evlive.upscale(path, "bicubic")).image)
    assert everything(path, bayer="none")[0][0].image.ndim == 2


def test_a_mosaic_of_a_grey_scene_is_found_by_its_brighter_greens():
    tinted = with_images(mosaic("rggb", {"r": 0.8, "g": 1, "b": 0.8}))
    assert detect_bayer(frames_in(tinted)) == "rggb"


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "grbg", "gbrg"])
def test_a_pattern_that_the_user_or_the_file_states_is_taken(app, tmp_path, pattern):
    raw = with_images(mosaic(pattern))
    options = "-o", tmp_path / "out", "--model", "bicubic", "--bayer", pattern.upper()
    app("export", write(tmp_path / "a.aedat4", raw), *options).ok()
    assert_orange(pngs(tmp_path / "out")[0])
    messages = bags.Driver(False, SIZE, image=f"bayer_{pattern}8").messages(raw)
    code = 1 + ["rggb", "grbg", "gbrg", "bggr"].index(pattern)
    for path in (
        bags.write_ros1(tmp_path / "a.bag", messages),
        write_aedat3(tmp_path / "a.aedat", raw, SIZE, colour_filter=code),
    ):
        frames, _, _, log = everything(path)
        assert_orange(frames[0].image)
        assert not log


def test_a_crop_at_an_odd_place_keeps_its_colours(tmp_path):
    cropped = [
        replace(each, image=each.image[1:, 3:], position=(3, 1))
        for each in frames_in(with_images(mosaic("rggb")))
    ]
    assert_orange(everything(write(tmp_path / "a.aedat4", cropped))[0][0].image)


def test_grey_frames_are_never_taken_for_a_mosaic():
    frames = [Frame(cv2.imread(path, 0), 0) for path in shared("recordings/aps-frames").iterdir()]
    noise = np.random.default_rng(0).poisson(2, (260, 346)).astype(np.uint8)
    striped = frames[0].image // 2 + np.arange(346, dtype=np.uint8) % 2 * 20
    for frame in *frames, Frame(noise, 0), Frame(striped, 0), Frame(0 * noise, 0):
        assert detect_bayer([frame]) == "none"


@pytest.mark.parametrize(
    "stored",
    [
        lambda image: image / 255,
        lambda image: (image / 255).astype(np.float16),
        lambda image: image / 127.5 - 1,
        np.float32,
        lambda image: image * np.float32(4),
        lambda image: image * np.float32(257),
        np.int64,
        np.int16,
        lambda image: image.astype(np.int8),
        lambda image: image.astype(">u2") * 16,
    ],
)
def test_frames_of_any_type_get_one_scale_however_dark_one_is(tmp_path, stored):
    packets = with_images(np.copy)
    for number in 0, 3:
        frames_in(packets)[number].image[:] //= 128
    changed = [replace(p, image=stored(p.image)) if isinstance(p, Frame) else p for p in packets]
    found = everything(write_event_utils(tmp_path / "a.h5", changed, SIZE))
    assert_is(found, packets, False, False)
