"""Most of these refine a stand-in for a network, so that they hold for any weights."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
import pytest

import evlive
from evlive.config import Config
from evlive.engine.deblur import ExposurePaths
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.methods.loading import load_method
from evlive.engine.methods.refined import KEYFRAME_EVERY, MAX_THREADS, QUEUED, RefinedMethod
from evlive.engine.motion.paths import Paths
from evlive.engine.refinement.diffusion import without_ripples
from evlive.engine.refinement.sequence import REACH, LinkedResult, Neighbourhood
from evlive.engine.windows import Window, Windower
from evlive.packets import NO_EVENTS, Frame
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.optics import Optics
from tests.support.files import (
    SIZE,
    filmed,
    frames_in,
    pngs,
    psnr,
    sweep,
    texture,
    truth_of,
    write,
)

COUNT = 2 * REACH + 1


class Softened(Method):
    """Gives the truth without its finest detail."""

    def __init__(self, truths, scale=4, paths=None):
        self.paths = paths or [None] * len(truths)
        super().__init__("softened", scale)
        self.supports.add("sharpen")
        self.results = [resized(cv2.GaussianBlur(each, (0, 0), 1.2), scale) for each in truths]

    def push(self, window):
        k = window.frame.number
        return [UpscaledFrame(window, self.results[k].copy(), window.first, self.paths[k])]


def resized(image, scale):
    method = cv2.INTER_AREA if scale < 4 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=scale / 4, fy=scale / 4, interpolation=method)


def clip(scene, count=COUNT, exposure_us=4000, **faults):
    frames = frames_in(filmed(scene, count, exposure_us, **faults))
    return frames, [truth_of(scene, k) for k in range(count)]


@cache
def pan():
    return clip(sweep())


def windows_of(frames):
    for k, frame in enumerate(frames):
        yield Window(replace(frame, number=k), frame.middle_us - 40_000, NO_EVENTS, first=not k)


def before_and_after(frames, truths, scale=4, wanted=None, sharpen=0, paths=None):
    network = Softened(truths, scale, paths)
    method = RefinedMethod(network)
    method.sharpen = sharpen
    method.wanted = wanted or method.wanted
    results = [each for window in windows_of(frames) for each in method.push(window)]
    return network.results, [each.image for each in (*results, *method.flush())]


def middle_of(frames, truths, scale=4, **options):
    """Return the middle frame's result, that result refined, and its truth."""
    k = len(frames) // 2
    before, after = before_and_after(frames, truths, scale, range(k, k + 1), **options)
    return before[k], after[k], resized(truths[k], scale)


def gain(frames, truths, **options):
    before, after, ground_truth = middle_of(frames, truths, **options)
    return psnr(after, ground_truth) - psnr(before, ground_truth)


def through(optics):
    layer = Layer(texture(), 4, lambda time: (0.83 * time, 0.56 * time, 0, 0), optics=optics)
    return LayeredScene([layer], SIZE)


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_the_frames_around_a_result_restore_its_detail(scale):
    assert gain(*pan(), scale=scale) > 2


def test_blurred_frames_help_too():
    assert gain(*clip(sweep(4), 9, exposure_us=28_000)) > 0.5


def test_keyframes_and_the_frames_between_them_gain_alike():
    frames, truths = pan()
    before, after = before_and_after(frames, truths)
    gains = [psnr(new, t) - psnr(old, t) for old, new, t in zip(before, after, truths, strict=True)]
    assert min(gains) > 2 and np.abs(np.diff(gains)).max() < 1


def trembling(time):
    return 0.83 * time + 1.5 * np.sin(2 * np.pi * time), 0.56 * time, 0, 0


def exposure_paths(motion, k, exposed):
    times = k + exposed * ((np.arange(7) + 0.5) / 7 - 0.5)
    offsets = np.float32([np.subtract(motion(time), motion(k))[:2] for time in times])
    return ExposurePaths(np.s_[0 : SIZE[1], 0 : SIZE[0]], Paths(offsets[:, None, None]))


def test_the_deblurring_stages_paths_serve_where_the_flow_misses_a_tremor():
    scene = LayeredScene([Layer(texture(), 4, trembling)], SIZE)
    scene.speed = lambda time: 12  # its peak, so that the whole exposure is rendered finely
    shaken = clip(scene, 9, exposure_us=20_000)
    paths = [exposure_paths(trembling, k, 0.5) for k in range(9)]
    assert gain(*shaken, paths=paths) > max(gain(*shaken), 0) + 2


def test_paths_that_fit_no_better_than_the_flow_are_ignored():
    paths = [exposure_paths(trembling, k, 0.5) for k in range(COUNT)]
    assert gain(*pan(), paths=paths) == gain(*pan())


@pytest.mark.parametrize(("speed", "exposure_us"), [(1, 4000), (10, 32_000)])
def test_a_network_passes_on_its_paths_only_under_blur(speed, exposure_us):
    method = load_method(Config())
    windows = Windower().run(filmed(sweep(speed), 3, exposure_us))
    last = [each for window in windows for each in method.push(window)][-1]
    assert (last.paths is not None) == (speed > 1)


def test_ripples_beside_an_edge_go_and_the_edge_stays():
    x = np.tile(np.arange(64, dtype=np.float32), (32, 1))
    edge = 120 + 80 * np.tanh((x - 31.5) / 1.2)
    ripples = 5 * np.sin(x * np.pi / 2) * np.exp(-np.square((x - 31.5) / 8))
    misfit = np.full((4, 8), 3, np.float32)
    left = without_ripples(edge, ripples, misfit)
    assert left[:, 36:40].std() < 0.4 * ripples[:, 36:40].std()
    assert np.diff(edge + left).max() > 0.7 * np.diff(edge).max()
    assert np.abs(without_ripples(edge, 0 * edge, misfit)).max() < 0.1


def test_frames_that_are_more_blurred_than_their_flow_says_are_left_out():
    frames, truths = pan()
    shaken = [replace(each, image=cv2.blur(each.image, (5, 1))) for each in frames]
    assert gain(shaken, truths) > -0.3


def test_a_change_of_exposure_is_no_error():
    frames, truths = pan()
    dimmed = [
        replace(each, image=cv2.convertScaleAbs(each.image, alpha=1 - 0.2 * (k % 2)))
        for k, each in enumerate(frames)
    ]
    assert gain(dimmed, truths) > gain(frames, truths) - 0.5


def test_what_passes_through_other_frames_leaves_no_ghost():
    frames, truths = pan()
    crossed = [replace(each, image=each.image.copy()) for each in frames]
    for k in *range(REACH - 3, REACH), REACH + 1:
        crossed[k].image[16:30, 20:40] = 15
    before, after, ground_truth = (each[64:120, 80:160] for each in middle_of(crossed, truths))
    assert psnr(after, ground_truth, 0) > psnr(before, ground_truth, 0) + 1


def test_clipped_pixels_do_not_darken_a_highlight():
    frames, truths = clip(sweep(gain=1.15))
    clipped = [replace(each, image=np.minimum(each.image, 210)) for each in frames]
    before, after, ground_truth = middle_of(clipped, truths)
    bright = ground_truth > 225
    assert bright.mean() > 0.01 and after[bright].mean() > before[bright].mean() - 0.5


def test_what_was_filled_in_is_no_measurement():
    frames, truths = (each[:3] for each in pan())
    white = replace(frames[0], image=np.full_like(frames[0].image, 255))
    network = Softened(truths)
    method = RefinedMethod(network)
    assert not any(method.push(replace(each, published=white)) for each in windows_of(frames))
    assert np.array_equal([each.image for each in method.flush()], network.results)


@pytest.mark.parametrize("speed", [0, 1])
def test_the_chips_pattern_is_not_printed_into_a_flat_area(speed):
    picture = texture().copy()
    picture[196:316, 196:380] = 0.5
    scene = LayeredScene([Layer(picture, 4, lambda t: (speed * t * 0.6, 0, 0, 0))], SIZE)
    frames, truths = clip(scene, pattern_noise=3, column_noise=2)
    _, after, _ = middle_of(frames, truths)
    assert frames[REACH].image[16:32, 22:42].std() > 3 and after[64:128, 88:168].std() < 0.6


def test_a_small_aperture_is_measured_as_smaller_and_never_as_more_than_a_pixel():
    def aperture(frames, truths):
        linked = [LinkedResult(*pair) for pair in zip(frames, truths, strict=True)]
        assert all(late.follow(early) for early, late in pairwise(linked))
        return Neighbourhood(linked, REACH).measured_spread(False).aperture

    assert aperture(*clip(through(Optics(aperture=0.5)))) < 0.8 < aperture(*pan()) <= 1


def test_a_soft_lens_is_in_the_model_where_the_network_sharpens():
    soft = clip(through(Optics(blur=0.5, sharpen=1)))
    assert gain(*soft, sharpen=1) > gain(*soft, sharpen=0) + 4


def test_nothing_crosses_a_cut_and_a_lone_frame_stands():
    scenes = [clip(sweep(seed=k), n) for k, n in ((0, 4), (1, 1), (2, 3))]
    frames, truths = ([each for scene in scenes for each in scene[part]] for part in (0, 1))
    frames = [replace(each, timestamp_us=40_000 * k) for k, each in enumerate(frames)]
    before, after = before_and_after(frames, truths)
    assert np.array_equal(after[:4], before_and_after(*scenes[0])[1])
    assert np.array_equal(after[4], before[4])


@pytest.mark.parametrize("size", [(1, 1), (40, 3), (17, 19), (33, 16)])
@pytest.mark.parametrize("level", [0, 90, 255])
def test_blank_frames_of_any_size_stay_blank(size, level):
    frames = [Frame(np.full(size, level, np.uint8), 40_000 * k) for k in range(3)]
    truths = [np.full((4 * size[0], 4 * size[1]), level, np.uint8)] * 3
    assert np.array_equal(before_and_after(frames, truths)[1], truths)


def test_colour_is_kept_and_brightness_refined():
    def tinted(image):
        return cv2.add(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), (20, 0, -8, 0))

    frames, truths = pan()
    frames = [replace(each, image=tinted(each.image)) for each in frames]
    before, after, ground_truth = middle_of(frames, list(map(tinted, truths)))
    assert psnr(after, ground_truth) > psnr(before, ground_truth) + 2
    assert np.median(after.astype(int) - after[..., 1:2], axis=(0, 1)).tolist() == [20, 0, -8]


def test_it_holds_few_frames_back_and_gives_them_one_at_a_time():
    frames, truths = clip(sweep(), 52)
    method = RefinedMethod(Softened(truths))
    method.wanted = range(0)
    given = [len(method.push(window)) for window in windows_of(frames)]
    assert set(given[2 * REACH + KEYFRAME_EVERY * MAX_THREADS + QUEUED :]) == {1}
    assert sum(given) + len(list(method.flush())) == len(frames)


def test_best_beats_both_directions_of_the_largest_network(tmp_path):
    scene = sweep()
    path = write(tmp_path / "pan.aedat4", filmed(scene, 10, 4000))
    best, plain = (
        [psnr(each.image, truth_of(scene, k)) for k, each in enumerate(evlive.upscale(path, name))]
        for name in ("evtexture++:best", "evtexture++:base:two-way")
    )
    assert np.mean(best) > np.mean(plain) + 0.3 and min(np.subtract(best, plain)) > -0.1
    assert "base" in load_method(Config(best=True)).name


def test_export_takes_a_range_and_a_rate(app, take, tmp_path):
    options = "--best", "--size", "live", "--start", 0.07, "--duration", 0.1
    app("export", take, "-o", tmp_path / "part", *options).ok()
    whole = [each.image for each in evlive.upscale(take, best=True, size="live")]
    part = pngs(tmp_path / "part")
    assert 1 < len(part) < 4 and np.array_equal(part, whole[2 : 2 + len(part)])
    app("export", take, "-o", tmp_path / "slow", *options, "--fps", 100).ok()
    assert len(pngs(tmp_path / "slow")) == 4 * len(part) - 3


def test_it_needs_a_network_and_a_recording(app, take, tmp_path):
    app("export", take, "-o", tmp_path / "out", "--best", "--model", "edi").refused("--best")
    app("--camera", "simulated", "--best").refused("--best", "for a recording", status=2)
    with pytest.raises(evlive.EvliveError, match="best needs later frames"):
        next(evlive.upscale(camera="simulated", best=True))
