import cv2
import numpy as np
import pytest

from evlive.config import Config
from evlive.engine.engine import Engine
from evlive.engine.inputs import network_inputs
from evlive.engine.methods.loading import load_method
from evlive.models.recipe import EventRecipe
from evlive.packets import Frame
from evlive.playback import play
from evlive.recordings.recording import Recording
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.optics import Optics
from tests.support.files import SIZE, filmed, frames_in, psnr, texture, write

RECIPE = EventRecipe(exposure_bins=True, sharpen=True)


def through_lens(blur, speed=1, exposure_us=5000):
    def motion(time):
        return speed * time, speed * time, 0, 0

    layer = Layer(texture(), 4, motion, optics=Optics(blur))
    return filmed(LayeredScene([layer], SIZE), 6, exposure_us)


def chosen(packets):
    return [step.tensors["sharpen"].item() for step in network_inputs(packets, RECIPE, SIZE)]


@pytest.mark.parametrize(("blur", "expected"), [(0, 0), (0.7, 1)])
def test_sharpening_follows_the_lens_from_the_second_frame(blur, expected):
    assert chosen(through_lens(blur)) == pytest.approx([0] + [expected] * 5, abs=0.1)


def test_the_blur_of_motion_is_not_the_lenss():
    assert max(chosen(through_lens(0, speed=5, exposure_us=30_000))) < 0.15


def test_withholding_the_events_changes_nothing():
    for packets in through_lens(0.45), through_lens(0, speed=5, exposure_us=30_000):
        assert chosen(frames_in(packets)) == chosen(packets)


def drifting(picture, velocity=(1, 0.3)):
    layer = Layer(picture.astype(np.float32), 4, lambda time: (*np.multiply(velocity, time), 0, 0))
    return filmed(LayeredScene([layer], SIZE), 10, 5000)


def test_strong_edges_that_are_out_of_focus_are_not_the_lenss():
    y, x = np.indices(texture().shape)
    bold = cv2.GaussianBlur(np.float32((x // 30 + y // 30) % 2), (0, 0), 4)
    assert max(chosen(drifting(np.where(y % 192 < 80, bold, 0.3 + 0.4 * texture())))) == 0


@pytest.mark.parametrize("phase", range(4))
@pytest.mark.parametrize("axis", [0, 1])
def test_sharp_bars_are_sharp_wherever_their_edges_fall(phase, axis):
    bars = 0.2 + 0.6 * ((np.indices((480, 480))[axis] + phase) // 20 % 2)
    assert max(chosen(drifting(bars, (1, 1)))) == 0


@pytest.mark.parametrize("level", [0, 100])
def test_a_blank_picture_says_nothing(level):
    assert chosen([Frame(np.full(SIZE[::-1], level, np.uint8), 0)]) == pytest.approx([0])


def test_the_method_shows_the_value_in_use():
    method = load_method(Config())
    list(Engine(SIZE, method).run(through_lens(0.7)))
    assert method.sharpen == pytest.approx(1, abs=0.05)


def test_a_range_gives_about_the_pictures_of_a_whole_run(tmp_path):
    """The lens is half soft and the chip has a pattern, so all that is learned matters."""
    layer = Layer(0.5 * texture(), 4, lambda time: (time, 0.3 * time, 0, 0), optics=Optics(0.4))
    packets = filmed(LayeredScene([layer], SIZE), 42, 5000, pattern_noise=2, column_noise=1)
    method = load_method(Config())
    with Recording(write(tmp_path / "take.aedat4", packets)) as recording:
        *_, whole = play(recording, method)
        sharpen = method.sharpen
        (ranged,) = play(recording, method, numbers=range(41, 42))
    assert method.sharpen == pytest.approx(sharpen, abs=0.1) and 0.1 < sharpen < 0.9
    assert psnr(ranged.image, whole.image) > 45
