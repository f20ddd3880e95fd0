import json
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

import evlive
from evlive.engine.hdr import reconstruction
from evlive.engine.hdr.clipping import BlackLevelFinder, SaturationFinder
from evlive.engine.hdr.inputs import EventPlanes
from evlive.engine.hdr.stage import SHIPPED, HdrStage
from evlive.engine.hdr.tone import ToneMapper
from evlive.engine.sensor.contrast import LOG_INTENSITY, Contrast
from evlive.models.catalogue import shipped_models
from evlive.packets import Frame, join_events
from evlive.simulator.filming import Shutter
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.lighting import FlickeringScene, Lamp, ScaledScene
from tests.support.files import SIZE, filmed, frames_in, pngs, sweep, texture, write
from tests.support.hdr import (
    CAMERA,
    FRAMES,
    SHADOW,
    WINDOW,
    detail,
    filled,
    likeness,
    windows_of,
    with_images,
)


@cache
def lit(gain, seed=0):
    scene = ScaledScene(sweep(1.5, seed=seed), gain)
    return scene, filmed(scene, FRAMES, 4000, **CAMERA)


@pytest.mark.parametrize("gain", [WINDOW, SHADOW])
@pytest.mark.parametrize("model", ["bicubic", "edi", "evtexture++", "efsr-net"])
def test_every_model_shows_what_the_frames_clip(gain, model, tmp_path):
    scene, packets = lit(gain)
    results = list(evlive.upscale(write(tmp_path / "a.aedat4", packets), model, hdr=True))
    frames = frames_in(packets)
    assert likeness(frames[-1].image, scene) < 0.3 and likeness(results[-1].image, scene) > 0.8
    for result, frame in zip(results, frames, strict=True):
        assert np.array_equal(result.original.image, frame.image)


def test_it_works_in_colour_and_between_frames_and_on_any_size(tmp_path):
    size = 50, 30
    scene = sweep(1.5, size, gain=3)
    tint = np.array([0.6, 1, 1.2])
    packets = with_images(
        filmed(scene, 10, 4000, size),
        lambda image: np.where(image[..., None] > 200, 255, image[..., None] * tint).astype("u1"),
    )
    path = write(tmp_path / "a.aedat4", packets, size)
    results = list(evlive.upscale(path, "bicubic", scale=2, fps=50, hdr=True))
    before, between, after = [
        each for each in results if each.time_us >= results[0].time_us + 280_000
    ][:3]
    assert between.between and between.image.shape == (60, 100, 3)
    assert (between.image == 255).mean() < 0.1 < (between.original.image == 255).mean()
    assert between.image.mean() == pytest.approx(
        (before.image.mean() + after.image.mean()) / 2, 0.02
    )
    shown, measured = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA).astype(float)
        for each in (after.image, after.original.image)
    )
    has_colour = measured[..., 0] < 255
    ratios = [each[has_colour, 2].sum() / each[has_colour, 0].sum() for each in (shown, measured)]
    assert ratios[1] > 1.9 and ratios[0] == pytest.approx(ratios[1], rel=0.25)


def test_a_scene_with_nothing_clipped_is_left_alone(take):
    plain, wide = (
        [each.image for each in evlive.upscale(take, "bicubic", hdr=hdr)] for hdr in (False, True)
    )
    assert np.array_equal(plain, wide)


@pytest.mark.parametrize("gain", [WINDOW, SHADOW])
def test_where_nothing_ever_moved_nothing_is_invented(gain):
    packets = filmed(sweep(0, gain=gain), 30, 4000, background_hz=5, hot_fraction=0.003)
    assert np.array_equal(filled(windows_of(packets)), [each.image for each in frames_in(packets)])


@pytest.mark.parametrize("gain", [WINDOW, SHADOW])
def test_what_was_seen_stays_when_the_camera_stops(gain):
    layer = Layer(gain * texture(), 4, lambda time: (1.2 * min(time, 15), min(time, 15), 0, 0))
    scene = LayeredScene([layer], SIZE)
    rough = {"background_hz": 4, "read_noise": 2.5, "hot_fraction": 0.002}
    images = filled(windows_of(filmed(scene, 400, 4000, **CAMERA | rough)))
    assert likeness(images[-1], scene, 15) > max(likeness(images[15], scene, 15) - 0.04, 0.7)
    assert np.abs(images[-1] - images[40].astype(float)).mean() < 1


def test_noise_does_not_pass_for_motion():
    size = 128, 96
    windows = windows_of(filmed(sweep(0, size), 300, 4000, size, background_hz=6))
    planes = EventPlanes(windows[0].frame)
    assert not any(planes.update(each)["moving"].any() for each in windows)


def test_an_object_before_a_still_camera_changes_nothing_beside_its_path():
    size = 160, 112
    y, x = np.indices((512, 1024))
    disc = (np.hypot(x - 512, y - 256) < 24).astype(np.float32)
    wall = Layer(np.full((64, 64), 4, np.float32), 4, lambda time: (0, 0, 0, 0))
    ball = Layer(10 * np.ones_like(disc), 4, lambda time: (3 * time - 30, 0, 0, 0), disc)
    packets = filmed(LayeredScene([wall, ball], size), 20, 4000, size, background_hz=0)
    image = filled(windows_of(packets))[-1].astype(float)
    wall_level, path = image[0, 0], np.s_[44:68]
    assert image[56, 53] > wall_level + 30
    assert np.abs(image[52:60, 70:95] - wall_level).mean() < 12
    assert np.ptp(np.delete(image, path, axis=0)) == 0


@pytest.mark.parametrize("pause_us", [0, 3_000_000])
def test_it_goes_at_a_cut_and_after_a_pause(pause_us):
    def half_lit(seed, speed):
        light = np.where(np.indices((512, 512))[0] < 256, WINDOW, 1).astype(np.float32)
        layer = Layer(light * texture(seed), 4, lambda time: (speed * time, 0, 0, 0))
        return LayeredScene([layer], SIZE)

    later = [
        replace(each, timestamp_us=each.timestamp_us + pause_us)
        if isinstance(each, Frame)
        else each
        for each in filmed(half_lit(1, 0), 3, 4000, first=10)
    ]
    for events in later[1::2]:
        events["timestamp"] += pause_us
    images = filled(windows_of(filmed(half_lit(0, 2), 10, 4000) + later))
    assert images[9][:20].std() > 8
    assert np.array_equal(images[10:], [each.image for each in frames_in(later)])


@pytest.mark.parametrize("speed", [1.5, 9])
def test_motion_is_no_cut(speed):
    stage, size = HdrStage(None), (50, 30)
    windows = windows_of(filmed(sweep(speed, size, gain=3), 10, 4000, size))
    assert all([stage.filled(each).same_scene for each in windows][2:])


def test_a_chip_that_saturates_early_is_found_but_a_white_wall_is_not():
    rows = 238 + np.random.default_rng(0).integers(-3, 4, (SIZE[1], 1)).astype(np.uint8)
    scene, packets = lit(WINDOW)
    windows = windows_of(with_images(packets, lambda image: np.minimum(image, rows)))
    assert list(map(SaturationFinder().update, windows))[3] == pytest.approx(236, abs=2)
    assert likeness(filled(windows)[-1], scene) > 0.8

    wall = Layer(np.where(texture() < 0.2, texture(), 0.93), 4, lambda time: (2 * time, 0, 0, 0))
    windows = windows_of(filmed(LayeredScene([wall], SIZE), FRAMES, 4000, background_hz=3))
    assert set(map(SaturationFinder().update, windows)) == {255}


@pytest.mark.parametrize("black", [6, 25])
def test_a_raised_black_level_is_found_and_its_shadows_are_filled(black):
    scene = lit(SHADOW)[0]
    windows = windows_of(filmed(scene, FRAMES, 4000, black_level=black / 255, **CAMERA))
    assert list(map(BlackLevelFinder().update, windows))[3] == pytest.approx(black, abs=1)
    image = filled(windows)[-1]
    assert likeness(image, scene) > 0.85 and image.min() >= black - 1


@pytest.mark.parametrize("gain, speed", [(1 / 15, 1.5), (1 / 6, 3), (1 / 6, 0)])
def test_a_dark_scene_is_no_raised_black_level(gain, speed):
    packets = filmed(sweep(speed, gain=gain), FRAMES, 4000, dark_level=0.001, background_hz=5)
    assert set(map(BlackLevelFinder().update, windows_of(packets))) == {0}


def test_a_stream_does_not_stall_to_compile_at_its_first_clipped_frame(monkeypatch):
    reconstruction.compiled_network.cache_clear()
    upscaler = evlive.Upscaler(SIZE, "bicubic", hdr=True)
    monkeypatch.delattr(reconstruction, "compiled_for_speed")
    results = [result for packet in lit(WINDOW)[1] for result in upscaler.push(packet)]
    assert results[-1].image.std() > 8


def test_a_change_of_exposure_keeps_what_was_seen():
    scene, packets = lit(WINDOW)
    windows = windows_of(packets)
    stage = HdrStage(None)
    seen = [stage.filled(each).frame.image for each in windows][-1]
    last = windows[-1].frame
    later = replace(last, timestamp_us=last.timestamp_us + 40_000, exposure_us=2 * last.exposure_us)
    window = replace(windows[-1], frame=later, start_us=last.middle_us, events=join_events([]))
    brighter = stage.filled(window).frame.image
    assert brighter.mean() > seen.mean() + 5 and likeness(brighter, scene) > 0.6


def test_unequal_thresholds_that_were_not_measured_do_not_add_up():
    packets = filmed(sweep(2, gain=WINDOW), 20, 4000, on_threshold=0.18, off_threshold=0.36)
    windows = windows_of(packets)
    planes = EventPlanes(windows[0].frame)
    change, *_, unsigned, _ = sum([planes.update(each)["events"] for each in windows][8:])
    assert abs(change.sum()) < 0.05 * unsigned.sum()


@pytest.mark.parametrize("gain, hertz", [(WINDOW, 100), (SHADOW, 120)])
def test_a_lamp_that_flickers_strongly_does_not_drown_the_scene(gain, hertz):
    scene = lit(gain)[0]
    flickering = FlickeringScene(scene, Lamp(0.5, hertz), Shutter(40_000, 4000))
    windows = windows_of(filmed(flickering, 24, 4000, threshold_spread=0.15, **CAMERA))
    assert likeness(filled(windows)[-1], scene, 23) > 0.78


def test_the_methods_get_thresholds_that_fit_the_tone_curve():
    stage = HdrStage(None)
    windows = [replace(each, contrast=Contrast(0.22, 0.25)) for each in windows_of(lit(WINDOW)[1])]
    before, after = [stage.filled(each) for each in windows][-2:]
    planes = EventPlanes(before.frame)
    counted = [planes.update(each)["events"][0] for each in (before, after)][1]
    shown = LOG_INTENSITY[after.frame.image] - LOG_INTENSITY[before.frame.image]
    assert after.contrast.mean < 0.17
    assert after.gamma == pytest.approx(0.235 / after.contrast.mean)
    assert detail(counted).std() == pytest.approx(detail(shown).std(), rel=0.5)


def test_the_tone_curve_is_monotonic_and_does_not_pulse():
    tone, rng = ToneMapper(), np.random.default_rng(0)
    level = np.linspace(-7, 3, 900, dtype=np.float32).reshape(30, 30)
    curves = []
    for swing in rng.uniform(-0.1, 0.1, 80).tolist():
        tone.follow(level + swing, 0.2, 40_000)
        curves.append(tone.grey_levels(level).ravel().astype(int))
    assert (np.diff(curves[-1]) >= 0).all() and (curves[-1][0], curves[-1][-1]) == (0, 255)
    assert np.abs(np.diff(curves[20:], axis=0)).max() <= 1


def test_without_events_it_says_that_it_can_do_nothing(app, tmp_path):
    packets = lit(WINDOW)[1]
    whole = write(tmp_path / "whole.aedat4", packets)
    bare = write(tmp_path / "bare.aedat4", frames_in(packets))
    for index, words in enumerate([(bare,), (whole, "--no-events")]):
        out = tmp_path / str(index)
        said = app("export", *words, "-o", out, "--model", "bicubic", "--hdr").ok().err
        assert said.count("--hdr can do nothing without events") == 1
        assert pngs(out)[-1].min() > 200


def test_info_mentions_it_where_much_is_clipped(app, take, tmp_path):
    packets = lit(WINDOW)[1]
    early = with_images(packets, lambda image: image.clip(max=238))
    for index, each in enumerate([packets, early, lit(SHADOW)[1]]):
        assert "--hdr" in app("info", write(tmp_path / f"{index}.aedat4", each)).ok().out
    for path in take, write(tmp_path / "bare.aedat4", frames_in(packets)):
        assert "--hdr" not in app("info", path).ok().out


def test_the_weights_are_small_and_other_folders_are_refused(app, take, tmp_path):
    assert sum(each.stat().st_size for each in SHIPPED.iterdir()) < 1_000_000
    assert json.loads((SHIPPED / "card.json").read_text())["training"]["credits"]
    for wrong in tmp_path / "missing", shipped_models()[0].folder:
        words = "--model", "bicubic", "--hdr", "--hdr-model", wrong
        app("export", take, "-o", tmp_path / "out", *words).refused(wrong.name)
