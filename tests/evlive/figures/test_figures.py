import shutil

import numpy as np
import pytest

from evlive.errors import EvliveError
from evlive.figures import text
from evlive.figures.crop import Crop
from evlive.figures.labels import draw_label
from evlive.figures.strip import Panel, overview, strip
from evlive.figures.text import lettering
from evlive.figures.tone_curve import ToneCurve

RAMP = np.tile(np.arange(256, dtype=np.uint8), (64, 1))


def test_levels_lift_a_dark_frame_and_leave_a_good_one():
    lifted = ToneCurve.fitted([RAMP // 5]).applied(RAMP // 5)
    assert lifted.min() == 0 and lifted.max() == 255 and 120 < np.median(lifted) < 135
    assert np.abs(ToneCurve.fitted([RAMP]).applied(RAMP).astype(int) - RAMP).max() <= 1


@pytest.mark.parametrize("level", [0, 1, 31, 128, 255])
def test_levels_fit_a_flat_frame(level):
    table = ToneCurve.fitted([np.full((4, 4, 3), level, np.uint8)]).table
    assert table[0] == 0 and table[255] == 255 and (np.diff(table.astype(int)) >= 0).all()


def test_a_crop_shows_the_same_scene_at_every_scale():
    crop, large = Crop(10, 5, 20, 8), RAMP.repeat(4, 0).repeat(4, 1)
    assert np.array_equal(crop.of(large, (256, 64))[::4, ::4], RAMP[5:13, 10:30])
    with pytest.raises(EvliveError, match="256x64"):
        Crop(250, 0, 7, 7).of(RAMP, (256, 64))


def test_no_character_of_a_label_is_a_command():
    assert np.array_equal(lettering("a\nb\0c\te\u0301", 20), lettering("a b c \xe9", 20))
    widths = [lettering("%s{0}$x$<b>\\n"[:end], 20).shape[1] for end in range(14)]
    assert (np.diff(widths) > 0).all()


@pytest.fixture
def no_fonts(monkeypatch):
    monkeypatch.setattr(text, "_installed_font", lambda _: None)


def test_without_fonts_latin_is_drawn_and_the_rest_is_refused_not_garbled(no_fonts):
    assert lettering("Größe Жук", 20).max() == 255
    with pytest.raises(EvliveError, match="no installed font can draw 双三次"):
        lettering("Bicubic 双三次", 20)


@pytest.mark.skipif(not shutil.which("fc-match"), reason="needs fontconfig and a font")
def test_other_scripts_come_from_the_installed_fonts():
    assert len({lettering(each, 20).tobytes() for each in "ΩΔλ?"}) == 4


@pytest.mark.parametrize("shape", [(260, 346), (40, 60, 3), (4, 4)])
def test_a_label_stays_in_its_picture_however_long(shape):
    image = np.full(shape, 128, np.uint8)
    draw_label(image, "a long name " * 4)
    assert (image[len(image) // 2 + 10 :] == 128).all() and (image[:, -1] == 128).all()
    assert len(image) == 4 or image.min() < 64


def test_a_strip_keeps_each_panels_pixels_and_captions_it():
    raw = RAMP[:30, :240:6]
    fine = np.random.default_rng(0).integers(256, size=(120, 160), dtype=np.uint8)
    picture = strip([Panel("Raw", raw), Panel("", fine)])
    assert np.array_equal(picture[:360:12, :480:12], raw)
    assert np.array_equal(picture[:360:3, -480::3], fine)
    assert picture[360:, :480].min() == 0 and picture[360:, 480:].min() == 255
    marked = strip([overview("Frame", RAMP, Crop(10, 5, 40, 30), (256, 64)), Panel("Raw", raw)])
    assert (marked[..., 2].astype(int) - marked[..., 0]).max() > 100
