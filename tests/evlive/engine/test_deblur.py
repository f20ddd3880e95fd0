from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evlive.engine.inputs import network_inputs
from evlive.engine.motion.paths import track
from evlive.engine.sensor.contrast import Contrast
from evlive.engine.timing.timing import AS_GIVEN
from evlive.models.recipe import ALL_CLEANING, DEBLURRING_GAIN, EventRecipe
from evlive.packets import Frame, make_events
from evlive.simulator.layers import Layer, LayeredScene
from tests.support.files import filmed, frames_in, sweep, texture

SIZE = 96, 72
EXPOSURE_US = 32_000
RECIPE = EventRecipe(exposure_bins=True, flow="fast", cleaning=ALL_CLEANING, deblurring=True)
TIMING = replace(AS_GIVEN, contrast=Contrast(0.22, 0.25))


def psnr(image, ground_truth, border=8):
    inner = np.s_[border : -border or None, border : -border or None]
    return 10 * np.log10(255**2 / np.mean((image[inner] - ground_truth[inner]) ** 2))


def last_step(packets, size=SIZE, timing=TIMING):
    *_, step = network_inputs(packets, RECIPE, size, timing, capacity=10**6)
    return step


def gain(scene, timing=TIMING, **faults):
    packets = filmed(scene, 2, EXPOSURE_US, SIZE, **faults)
    ground_truth = 255 * scene.irradiance(1)
    sharp = 255 * last_step(packets, timing=timing).tensors["frame"][0]
    return psnr(sharp, ground_truth) - psnr(frames_in(packets)[-1].image, ground_truth)


@pytest.mark.parametrize("blur", [5, 12, 24])
def test_a_long_blur_is_undone(blur):
    assert gain(sweep(blur / 0.8, SIZE)) > 8


def test_merging_along_the_paths_beats_the_double_integral():
    scene = sweep(15, SIZE)
    noisy = filmed(scene, 2, EXPOSURE_US, SIZE, threshold_spread=0.2, background_hz=5)
    tensors = last_step(noisy).tensors
    sharp, ground_truth = 255 * tensors["frame"][0], 255 * scene.irradiance(1)
    integral = sharp + 255 * tensors["deblurring"][1] / DEBLURRING_GAIN
    assert psnr(sharp, ground_truth) > psnr(integral, ground_truth) + 3


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_wrong_thresholds_still_help(factor):
    timing = replace(TIMING, contrast=Contrast(0.22 * factor, 0.25 * factor))
    assert gain(sweep(15, SIZE), timing) > 6


def test_a_lag_that_is_left_in_the_events_hardly_moves_the_result():
    scene = sweep(20, SIZE)
    sharp = last_step(filmed(scene, 2, EXPOSURE_US, SIZE, lag_us=3000)).tensors["frame"][0]
    times = np.linspace(0.9, 1.1, 41)
    best = max(times, key=lambda time: psnr(255 * sharp, 255 * scene.irradiance(time)))
    assert abs(best - 1) * 40_000 < 1200  # of the 2 ms by which the lag is unusual


def test_events_that_are_some_milliseconds_off_are_lined_up_in_each_frame():
    scene = sweep(15, SIZE)
    assert gain(scene, replace(TIMING, offset_us=4000)) > gain(scene) - 2


def test_an_object_is_deblurred_and_the_still_scene_around_it_is_left_alone():
    disc = cv2.circle(np.zeros((1024, 1024), np.float32), (512, 512), 88, 1, -1)
    thing = Layer(np.tile(texture(1), (2, 2)), 4, lambda time: (12 * time + 50, 0, 0, 0), disc)
    size = 224, 64
    scene = LayeredScene([Layer(texture(), 4, lambda time: (0, 0, 0, 0)), thing], size)
    packets = filmed(scene, 2, EXPOSURE_US, size)
    tensors = last_step(packets, size).tensors
    near = np.s_[12:52, 30:70]
    ground_truth, measured = 255 * scene.irradiance(1)[near], frames_in(packets)[-1].image[near]
    assert (
        psnr(255 * tensors["frame"][0][near], ground_truth, 0) > psnr(measured, ground_truth, 0) + 3
    )
    assert not tensors["deblurring"][..., 130:].any()


@pytest.mark.parametrize(("speed", "noise_hz"), [(0, 10), (1, 0.3), (2, 0.3)])
def test_little_blur_leaves_the_frame_as_it_is(speed, noise_hz):
    packets = filmed(sweep(speed, SIZE), 2, EXPOSURE_US, SIZE, background_hz=noise_hz)
    assert not last_step(packets).tensors["deblurring"].any()


def test_the_network_can_get_the_measured_frame_back():
    packets = filmed(sweep(15, SIZE), 2, EXPOSURE_US, SIZE)
    tensors = last_step(packets).tensors
    *_, plain = network_inputs(packets, replace(RECIPE, deblurring=False), SIZE, TIMING, 10**6)
    measured = tensors["frame"][0] + tensors["deblurring"][0] / DEBLURRING_GAIN
    assert measured == pytest.approx(plain.tensors["frame"][0], abs=1e-5)


def test_fast_motion_has_its_flow_and_is_no_scene_cut():
    step = last_step(filmed(sweep(22, SIZE), 3, EXPOSURE_US, SIZE))
    assert not step.restart
    flow = np.median(step.tensors["flow"], axis=(1, 2))
    assert flow == pytest.approx([0.83 * 22, 0.56 * 22], abs=0.7)


@pytest.mark.parametrize("seed", range(4))
def test_curved_paths_are_followed(seed):
    times = np.linspace(-1, 1, 13)
    velocity, bend = np.random.default_rng(seed).uniform(-1, 1, (2, 2)) * [[9], [4]]
    offsets = np.outer(times, velocity) + np.outer(times**2, bend)
    layer = Layer(texture(), 4, lambda index: (*-offsets[int(index)], 0, 0))
    paths = track(np.array([layer.render(index, SIZE, sharp=False)[0] for index in range(13)]))
    assert np.median(paths.offsets, axis=(1, 2)) == pytest.approx(offsets, abs=0.25)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(8, 70), st.integers(8, 70), st.integers(0, 50_000))
def test_any_events_and_any_size_give_finite_inputs(seed, width, height, exposure_us):
    """The events follow a ramp's slope, so the stage takes them for motion."""
    rng = np.random.default_rng(seed)
    image = (np.indices((height, width))[1] * 255 // width).astype(np.uint8)
    count = width * height * rng.integers(30)
    times = np.sort(rng.integers(0, exposure_us + 1, count))
    places = rng.integers(width, size=count), rng.integers(height, size=count)
    events = make_events(times, *places, rng.random(count) < rng.random())
    step = last_step([events, Frame(image, 0, exposure_us)], (width, height))
    assert all(np.isfinite(each).all() for each in step.tensors.values())
    assert step.tensors["frame"].min() > -0.1 and step.tensors["frame"].max() < 1.3


def test_speckle_is_smoothed_where_the_paths_are_lost(monkeypatch):
    disc = cv2.circle(np.zeros((1024, 1024), np.float32), (512, 512), 56, 1, -1)
    ball = Layer(np.full_like(disc, 0.05), 4, lambda time: (34 * (time - 1), 0, 0, 0), disc)
    wall = Layer(0.3 + 0.1 * texture(), 4, lambda time: (0, 0, 0, 0))
    scene, faults = LayeredScene([wall, ball], SIZE), {"threshold_spread": 0.3, "lag_us": 2000}

    def roughness():
        sharp = last_step(filmed(scene, 2, EXPOSURE_US, SIZE, **faults)).tensors["frame"][0]
        return np.abs(cv2.Laplacian(sharp - scene.irradiance(1), -1)).mean()

    smoothed = roughness()
    monkeypatch.setattr("evlive.engine.deblur._speckle", lambda *_: 0)
    assert smoothed < 0.95 * roughness()
