import numpy as np
import pytest

from evlive.config import Config
from evlive.engine.engine import Engine
from evlive.engine.methods.edi import deblurred
from evlive.engine.methods.loading import load_method
from evlive.engine.tensors import voxels
from evlive.packets import Frame, make_events
from tests.support.files import SIZE, bicubic, filmed, frames_in, psnr, sweep, truth_of


def results_of(packets, scale=4):
    return list(Engine(SIZE, load_method(Config("edi", scale))).run(packets))


@pytest.mark.parametrize("colours", [(), (3,)])
def test_a_pixel_follows_the_double_integral(colours):
    frame = Frame(np.full((1, 1, *colours), 120, np.uint8), 0, 16_000)
    events = voxels.Columns.of(make_events([2000, 10_000, 14_000], 0, 0, [0, 1, 1]), 0, (1, 1))
    mean = (2 * np.exp(0.3) + 8 + 4 * np.exp(0.3) + 2 * np.exp(0.6)) / 16
    sharp = deblurred(frame.image, voxels.exposure_grid(events, frame, 18), 0.3)
    assert sharp.shape == frame.image.shape
    assert (sharp == round((120 + 10.2) / mean - 10.2)).all()


def test_it_undoes_motion_blur():
    scene = sweep(8)
    last = results_of(filmed(scene, 4, exposure_us=30_000))[-1]
    truth = truth_of(scene, 3)
    assert psnr(last.image, truth) > psnr(bicubic(last.original.image), truth) + 1


def test_without_events_it_is_bicubic():
    for result in results_of(frames_in(filmed(frames=2)), scale=2):
        assert np.array_equal(result.image, bicubic(result.original.image, 2))
