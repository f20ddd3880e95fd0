import numpy as np
import pytest

from evlive.packets import join_events, make_events
from trainer.data.noise_filter import BackgroundActivityFilter


@pytest.mark.parametrize("seed", range(5))
def test_it_keeps_the_events_that_follow_a_neighbours_however_they_are_packed(seed):
    rng = np.random.default_rng(seed)
    count, span_us = 400, int(rng.integers(50, 500))
    times_us = 1_700_000_000_000_000 + np.sort(rng.integers(10_000, size=count))
    x, y = rng.integers(9, size=(2, count))
    events = make_events(times_us, x, y, rng.random(count) < 0.5)

    ages_us = times_us[:, None] - times_us
    touches = np.maximum(np.abs(x[:, None] - x), np.abs(y[:, None] - y)) == 1
    expected = events[(touches & (ages_us > 0) & (ages_us <= span_us)).any(axis=1)]
    packets = np.split(events, np.sort(rng.integers(count, size=30)))
    kept = join_events(list(map(BackgroundActivityFilter(span_us), packets)))
    assert 0 < len(expected) < count and np.array_equal(kept, expected)
