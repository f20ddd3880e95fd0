from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from evlive.bench.plain import TorchEncoder
from evlive.engine.tensors import voxels
from evlive.engine.tensors.encoder import Encoder
from evlive.engine.windows import Window, Windower
from evlive.models.recipe import ALL_CLEANING, EventRecipe
from evlive.packets import NO_EVENTS, Frame, join_events, make_events, pick_events
from tests.support.files import EPOCH_US, SIZE, filmed, random_events, sweep

FULL = EventRecipe(voxel_bins=5, stack_channels=3, exposure_bins=True, flow="fast")
CLEANED = replace(FULL, sharpen=True, cleaning=ALL_CLEANING)
PAPER = EventRecipe(3, 32, 5, "percentile")
GREY = np.full(SIZE[::-1], 100, np.uint8)


def encode_all(packets, recipe=FULL, kind=Encoder):
    encoder = kind(recipe)
    return [encoder.encode(window) for window in Windower().run(packets)]


def test_voxels_follow_the_papers_equation():
    events = random_events(3000, EPOCH_US, EPOCH_US + 40_000)
    expected = np.zeros((5, *SIZE[::-1]))
    for time, x, y, polarity in events.tolist():
        expected[:, y, x] += (2 * polarity - 1) * np.maximum(
            0, 1 - np.abs(np.arange(5) - (time - EPOCH_US) / 10_000)
        )
    grid = voxels.voxel_grid(
        voxels.Columns.of(events, EPOCH_US, SIZE), EPOCH_US, EPOCH_US + 40_000, 5
    )
    np.testing.assert_allclose(grid, expected, atol=1e-5)


def test_stacks_hold_the_newest_events_by_count():
    stack = voxels.count_stack(
        voxels.Columns.of(make_events(range(7), range(7), 0, 1), 0, SIZE), 3, 2
    )
    assert [np.flatnonzero(plane).tolist() for plane in stack] == [[1, 2], [3, 4], [5, 6]]


def test_the_percentile_clips_both_signs_and_does_not_lift_noise():
    assert voxels.normalise_by_percentile(np.array([0, 0.5, -0.5], np.float32)).max() == 0.25
    busy = voxels.normalise_by_percentile(np.array([4] * 200 + [90, -90], np.float32))
    assert (busy[0], busy.max(), busy.min()) == (1, 1, -1)


@pytest.mark.parametrize("recipe", [FULL, CLEANED, PAPER])
@pytest.mark.parametrize("exposure", [0, 1, 5000])
@pytest.mark.parametrize(
    "events", [NO_EVENTS, make_events([100], 1, 1, 1), make_events([100] * 900, 1, 1, 0)]
)
def test_degenerate_windows_give_finite_tensors(recipe, exposure, events):
    encoder = Encoder(recipe)
    for _ in range(2):
        tensors = encoder.encode(Window(Frame(GREY, 100, exposure), 100, events)).tensors
        assert {name: each.shape for name, each in tensors.items()} == recipe.shapes(SIZE)
        assert all(
            np.isfinite(each).all() and each.dtype == np.float32 for each in tensors.values()
        )


@pytest.mark.parametrize("speed", [0.4, 5])
def test_flow_is_exact_to_a_tenth_of_a_pixel(speed):
    flow = encode_all(filmed(sweep(speed), 2, 2000))[1].tensors["flow"][:, 5:-5, 5:-5]
    assert np.median(np.hypot(flow[0] - 0.83 * speed, flow[1] - 0.56 * speed)) < 0.1


def test_a_scene_cut_restarts():
    packets = filmed(sweep(), 3) + filmed(sweep(seed=1), 2, first=3)
    assert [step.restart for step in encode_all(packets)] == [True, False, False, True, False]


def test_events_are_scaled_alike_whatever_the_threshold():
    def strength(threshold):
        steps = encode_all(filmed(sweep(3), 8, on_threshold=threshold, off_threshold=threshold))
        return np.abs(steps[-1].tensors["voxels"].sum(axis=0)).mean()

    assert strength(0.1) == pytest.approx(strength(0.3), rel=0.3)


def test_hot_pixels_are_found_and_known_ones_masked():
    stamps = np.arange(0, 40_000, 1000)
    events = join_events(
        [
            make_events(stamps, 9, 7, 1),
            make_events([20_000], 30, 30, 1),
            make_events([20_000], 40, 20, 1),
        ]
    )
    window = Window(Frame(GREY, 0, 40_000), 0, pick_events(events, events["timestamp"].argsort()))
    tensors = Encoder(FULL, hot_pixels=[(40, 20)]).encode(window).tensors
    for name in "voxels", "stack", "exposure":
        assert np.argwhere(np.abs(tensors[name]).sum(axis=0)).tolist() == [[30, 30]]


def test_the_benchmarks_plain_way_makes_the_same_tensors():
    packets = filmed(sweep(3), 3)
    ours, plain = (encode_all(packets, kind=kind)[-1].tensors for kind in (Encoder, TorchEncoder))
    for name in ours:
        np.testing.assert_allclose(plain[name], ours[name], atol=1e-4)


def test_a_helper_thread_changes_nothing():
    alone, helped = Encoder(CLEANED), Encoder(CLEANED)
    with ThreadPoolExecutor(1) as helper:
        for window in Windower().run(filmed(sweep(3), 3, pattern_noise=2)):
            np.testing.assert_equal(
                helped.encode(window, helper).tensors, alone.encode(window).tensors
            )


@pytest.mark.parametrize("recipe", [FULL, CLEANED])
def test_only_a_recipe_that_asks_has_the_pattern_taken_from_its_frame(recipe):
    step = encode_all(filmed(sweep(4, gain=0.3), 5, pattern_noise=3), recipe)[-1]
    untouched = np.allclose(255 * step.tensors["frame"][0], step.window.frame.image, atol=1e-3)
    assert untouched == (not recipe.cleaning)
