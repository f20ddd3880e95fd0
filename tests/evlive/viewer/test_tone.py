import numpy as np

from evlive.figures.tone_curve import ToneCurve
from evlive.viewer.tone import DisplayTone, levels_for


def ramp(brightest):
    return np.tile(np.linspace(0, brightest, 400).astype(np.uint8), (4, 1))


def test_a_bright_source_is_left_alone_and_levels_fade_in_without_a_jump():
    assert levels_for([ramp(230)]) == ToneCurve()
    whites = [levels_for([ramp(each)]).white for each in range(40, 256)]
    assert whites[0] <= 40 and np.abs(np.diff(whites)).max() < 6


def test_any_gain_and_gamma_go_with_any_source():
    for brightest in 0, 3, 255:
        for gamma in 0.5, 3:
            table = DisplayTone(gain=32, gamma=gamma).levels(levels_for([ramp(brightest)])).table
            assert (table[0], table[-1]) == (0, 255)
