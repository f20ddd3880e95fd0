import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evlive.engine.ring import EventRing
from evlive.packets import make_events

times = st.integers(-5, 200)


@given(
    st.integers(1, 20),
    st.lists(st.lists(st.integers(0, 3), max_size=30), max_size=6),
    times,
    times,
    st.integers(0, 25),
)
def test_the_ring_behaves_as_the_tail_of_a_list(capacity, batches, start, end, count):
    ring, pushed = EventRing(capacity), []
    for steps in batches:
        stamps = (pushed[-1][0] if pushed else 0) + np.cumsum(steps, dtype=int)
        events = make_events(stamps, len(pushed) + np.arange(len(steps)), 0, 1)
        ring.push(events)
        pushed += events.tolist()
    held, lost = pushed[-capacity:], pushed[:-capacity]
    assert len(ring) == len(held)
    assert ring.between(start, end).tolist() == [each for each in held if start <= each[0] < end]
    assert ring.newest_us == (held[-1][0] if held else None)
    assert ring.lost_until_us == (lost[-1][0] if lost else None)
    last = [each[0] for each in held if each[0] < end][-count:] if count else []
    assert ring.time_of_nth_before(end, count) == (last[0] if last else end)


def test_a_window_is_not_overwritten_by_later_events():
    ring = EventRing(4)
    ring.push(make_events([1, 2, 3], 0, 0, 1))
    window = ring.between(0, 9)
    ring.push(make_events([4, 5, 6, 7], 0, 0, 1))
    assert window["timestamp"].tolist() == [1, 2, 3]
