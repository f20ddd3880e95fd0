import numpy as np

from evlive.engine.windows import MAX_AGE_US, WindowCutter, cut_windows
from evlive.packets import Frame, Notice, make_events

IMAGE = np.zeros((4, 4), np.uint8)


def events_at(*times):
    return make_events(times, 1, 1, 1)


def times_of(window):
    return window.events["timestamp"].tolist()


def test_a_window_runs_from_the_previous_middle_to_its_own_end():
    packets = [
        Frame(IMAGE, 100, 20),
        Frame(IMAGE, 200, 20),
        events_at(99, 100, 109, 110, 119, 219, 220),
    ]
    first, second = cut_windows(packets)
    assert (first.first, times_of(first)) == (True, [100, 109, 110, 119])
    assert (second.first, second.start_us, times_of(second)) == (False, 110, [110, 119, 219])


def test_a_frame_waits_for_events_that_come_after_it():
    (window,) = cut_windows([events_at(101), Frame(IMAGE, 100, 20), events_at(115), events_at(130)])
    assert times_of(window) == [101, 115]


def test_a_count_reaches_further_back_but_is_bounded_in_age():
    now = 10 * MAX_AGE_US
    packets = [events_at(5, now - 900, now - 800, now - 700), Frame(IMAGE, now)]
    assert times_of(next(cut_windows(packets, count=2))) == [now - 800, now - 700]
    assert times_of(next(cut_windows(packets, count=9))) == [now - 900, now - 800, now - 700]


def test_a_reset_clock_starts_over():
    packets = [
        events_at(900),
        Frame(IMAGE, 890, 20),
        Notice("clock reset", ""),
        events_at(5, 50),
        Frame(IMAGE, 0, 20),
    ]
    assert [(each.first, times_of(each)) for each in cut_windows(packets)] == [
        (True, [900]),
        (True, [5]),
    ]


def test_events_follow_a_cropped_frame():
    packets = [make_events([1, 2, 3], [1, 3, 7], [3, 4, 4], 1), Frame(IMAGE, 0, 9, (2, 3))]
    (window,) = cut_windows(packets, cutter=WindowCutter((10, 10)))
    assert window.events.tolist() == [(2, 1, 1, 1)]


def test_an_offset_moves_the_events_but_not_the_callers_array():
    late = events_at(125)
    (window,) = cut_windows([late, Frame(IMAGE, 100, 20)], cutter=WindowCutter(offset_us=10))
    assert (times_of(window), late["timestamp"][0]) == ([115], 125)


def test_an_overflow_is_flagged():
    (window,) = cut_windows(
        [events_at(1, 2, 3), Frame(IMAGE, 0, 9)], cutter=WindowCutter(capacity=2)
    )
    assert window.overflowed and times_of(window) == [2, 3]
