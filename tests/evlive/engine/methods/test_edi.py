from dataclasses import replace

import numpy as np
import pytest

from evlive.config import Config
from evlive.engine.engine import Engine
from evlive.engine.methods.loading import load_method
from evlive.engine.sensor.contrast import Contrast
from evlive.engine.sensor.integral import relative_intensity
from evlive.engine.tensors.voxels import Columns
from evlive.packets import Frame, make_events
from tests.support.files import SIZE, bicubic, filmed, frames_in, psnr, sweep, truth_of


def results_of(packets, scale=4):
    return list(Engine(SIZE, load_method(Config("edi", scale))).run(packets))


def test_a_pixel_follows_the_double_integral():
    """It doubles in brightness, in steps too small to matter, for the last quarter."""
    frame = Frame(np.zeros((1, 1), np.uint8), 0, 160_000)
    events = Columns.of(make_events(np.linspace(119_000, 123_000, 200), 0, 0, 1), 0, (1, 1))
    step = np.log(2) / 200
    intensity = relative_intensity(events, frame, Contrast(step, step), lambda grid: grid, 4)
    assert intensity.ravel() == pytest.approx(np.array([1, 1, 1, 2]) / 1.25, rel=0.01)


def test_a_colour_frame_is_deblurred_as_its_grey_is():
    packets = filmed(sweep(8), 4, exposure_us=30_000)
    coloured = [
        replace(each, image=np.dstack([each.image] * 3)) if isinstance(each, Frame) else each
        for each in packets
    ]
    assert np.array_equal(results_of(coloured)[-1].image[..., 1], results_of(packets)[-1].image)


def test_it_undoes_motion_blur():
    scene = sweep(8)
    last = results_of(filmed(scene, 4, exposure_us=30_000))[-1]
    ground_truth = truth_of(scene, 3)
    assert psnr(last.image, ground_truth) > psnr(bicubic(last.original.image), ground_truth) + 1


def test_without_events_it_is_bicubic():
    for result in results_of(frames_in(filmed(frames=2)), scale=2):
        assert np.array_equal(result.image, bicubic(result.original.image, 2))
