from functools import cache

import cv2
import numpy as np
import pytest

from evlive.config import Config
from evlive.engine.cleaning.flicker import find_flicker
from evlive.engine.engine import Engine
from evlive.engine.inputs import network_inputs
from evlive.engine.methods.loading import load_method
from evlive.engine.tensors.voxels import Columns
from evlive.engine.windows import Windower
from evlive.models.recipe import EventRecipe
from evlive.packets import Frame, events_between
from evlive.simulator.filming import Shutter
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.lighting import FlickeringScene, Lamp
from tests.support.files import SIZE, events_in, filmed, frames_in, sweep, texture

LEFT = (np.indices(SIZE[::-1])[1] < 26).astype(np.float32)
LAMPS = {
    "none": [],
    "100 Hz": [Lamp(0.3)],
    "deep, 120 Hz": [Lamp(0.8, 120, 1)],
    "50 Hz": [Lamp(0.5, 50, 1)],
    "330 Hz": [Lamp(0.5, 330)],
    "part of the scene": [Lamp(0.5, reach=LEFT)],
    "two phases": [Lamp(0.5, reach=LEFT), Lamp(0.5, phase=2.1, reach=1 - LEFT)],
}
FLICKERING = list(LAMPS)[1:]

method = cache(lambda model: load_method(Config(model)))


@cache
def under(name, exposure_us=10_000):
    scene = sweep(4, gain=0.55)
    for lamp in LAMPS[name]:
        scene = FlickeringScene(scene, lamp, Shutter(40_000, exposure_us))
    return filmed(scene, 3, exposure_us)


def encoded(packets, cleaning=("flicker",)):
    recipe = EventRecipe(voxel_bins=5, exposure_bins=True, flow="fast", cleaning=cleaning)
    return list(network_inputs(packets, recipe, SIZE))


def likeness(step, other):
    """Of the two halves of the exposure, smoothed, since single events differ by chance."""
    halves = (each.tensors["exposure"].reshape(2, 3, -1, SIZE[0]).sum(1) for each in (step, other))
    return np.corrcoef([cv2.blur(np.vstack(each), (3, 3)).ravel() for each in halves])[0, 1]


@pytest.mark.parametrize("name", FLICKERING)
def test_the_lamps_events_go_from_the_first_frame(name):
    for cleaned, raw in zip(encoded(under(name)), encoded(under(name), ()), strict=True):
        ours, theirs = (step.tensors["exposure"][..., 2:24] for step in (cleaned, raw))
        swing_left, swing = (np.abs(each.mean(axis=(1, 2))).max() for each in (ours, theirs))
        assert swing_left < 0.006 and swing_left < swing / 4


@pytest.mark.parametrize("name", ["100 Hz", "part of the scene"])
def test_the_motions_events_stay(name):
    steady = encoded(under("none"))[-1]
    cleaned, raw = encoded(under(name))[-1], encoded(under(name), ())[-1]
    assert likeness(cleaned, steady) > max(likeness(raw, steady) + 0.1, 0.6)


@pytest.mark.parametrize("hertz", [0, 8, 30])
def test_motion_and_vibration_are_no_flicker(hertz):
    def motion(time):
        return 3 * time + 1.5 * np.sin(2 * np.pi * hertz * time / 25), time, 0, 0

    packets = filmed(LayeredScene([Layer(texture(), 4, motion)], SIZE), 3)
    for cleaned, raw in zip(encoded(packets), encoded(packets, ()), strict=True):
        assert likeness(cleaned, raw) > 0.98


def test_less_than_a_cycle_is_enough():
    packets = under("deep, 120 Hz", 3000)
    frame = frames_in(packets)[0]
    events = events_between(events_in(packets), frame.timestamp_us, frame.end_us)
    (window,) = Windower().run([events, frame])
    assert find_flicker(Columns.of(window.events, window.start_us, SIZE))


def test_frames_that_pulse_are_no_scene_cut():
    steps = encoded(under("deep, 120 Hz", 2000))
    levels = [step.window.frame.image.mean() for step in steps]
    assert max(levels) > 2 * min(levels)
    assert [step.restart for step in steps] == [True, False, False]
    flow = np.median(steps[-1].tensors["flow"], axis=(1, 2))
    assert flow == pytest.approx([4 * 0.83, 4 * 0.56], abs=0.15)


@pytest.mark.parametrize("model", ["evtexture++", "efsr-net"])
@pytest.mark.parametrize("exposure_us", [3000, 10_000])
@pytest.mark.parametrize("name", ["100 Hz", "deep, 120 Hz", "part of the scene"])
def test_the_picture_keeps_the_frames_brightness(model, exposure_us, name):
    packets = under(name, exposure_us)
    results = list(Engine(SIZE, method(model)).run(packets))
    assert len(results) == sum(isinstance(each, Frame) for each in packets)
    for result in results:
        lit, measured = result.image[:, :96].mean(), result.original.image[:, :24].mean()
        assert lit == pytest.approx(measured, rel=0.03)
