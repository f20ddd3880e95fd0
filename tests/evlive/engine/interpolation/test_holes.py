import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evlive.engine.interpolation.holes import find_hole

PERIOD_US = 40_000
seeds = st.integers(0, 2**32)


def steady(rng, count):
    return np.sort(rng.integers(0, PERIOD_US + 3000, count))


@given(seeds, st.integers(300, 5000), st.integers(0, 2000))
def test_noise_and_the_shutters_bursts_have_no_hole(seed, noise, burst):
    rng = np.random.default_rng(seed)
    bursts = [rng.integers(at_us, at_us + 100, burst) for at_us in (3000, 37_000)]
    times_us = np.sort(np.concatenate([steady(rng, noise), *bursts]))
    assert find_hole(times_us, 0, PERIOD_US) is None


@given(seeds, st.integers(-10_000, 30_000), st.integers(15_000, 33_000))
def test_a_dropped_message_is_found_wherever_it_lay(seed, start_us, length_us):
    times_us = steady(np.random.default_rng(seed), 20_000)
    kept = times_us[(times_us < start_us) | (times_us >= start_us + length_us)]
    expected = np.clip([start_us, start_us + length_us], 0, PERIOD_US) / PERIOD_US
    assert find_hole(kept, 0, PERIOD_US) == pytest.approx(expected, abs=0.002)
