import numpy as np
import pytest

from evlive.engine.timing.timing import Timing
from evlive.engine.windows import MAX_AGE_US, MIN_SPAN_US, Windower
from evlive.packets import Frame, Notice, make_events

IMAGE = np.zeros((4, 4), np.uint8)


def events_at(*times):
    return make_events(times, 1, 1, 1)


def cut_windows(packets, **options):
    return Windower(**options).run(packets)


def times_of(window):
    return window.events["timestamp"].tolist()


def test_a_window_runs_from_the_previous_middle_to_its_own_end():
    packets = [
        Frame(IMAGE, 100_000, 20),
        Frame(IMAGE, 200_000, 20),
        events_at(100_000, 100_009, 100_010, 100_019, 200_019, 200_020),
    ]
    first, second = cut_windows(packets)
    assert (first.first, times_of(first)) == (True, [100_000, 100_009, 100_010, 100_019])
    assert (second.first, second.start_us) == (False, 100_010)
    assert times_of(second) == [100_010, 100_019, 200_019]


def test_a_short_window_reaches_back_far_enough_to_show_flicker():
    oldest = 100_020 - MIN_SPAN_US
    (window,) = cut_windows([events_at(oldest - 1, oldest), Frame(IMAGE, 100_000, 20)])
    assert (window.start_us, times_of(window)) == (100_000, [oldest])


def test_a_frame_waits_for_events_that_come_after_it():
    (window,) = cut_windows([events_at(101), Frame(IMAGE, 100, 20), events_at(115), events_at(130)])
    assert times_of(window) == [101, 115]


def test_a_count_reaches_further_back_but_is_bounded_in_age():
    now = 10 * MAX_AGE_US
    recent = [now - 90_000, now - 80_000, now - 70_000]
    packets = [events_at(5, *recent), Frame(IMAGE, now)]
    assert times_of(next(cut_windows(packets, event_count=2))) == recent[1:]
    assert times_of(next(cut_windows(packets, event_count=9))) == recent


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
    (window,) = cut_windows(packets, sensor=(10, 10))
    assert window.events.tolist() == [(2, 1, 1, 1)]


def test_an_offset_moves_the_events_but_not_the_callers_array():
    late = events_at(125)
    (window,) = cut_windows([late, Frame(IMAGE, 100, 20)], timing=Timing(0, 10, False))
    assert (times_of(window), late["timestamp"][0]) == ([115], 125)


def test_an_overflow_is_told():
    said = []
    packets = [events_at(1, 2, 3), Frame(IMAGE, 0, 9)]
    (window,) = cut_windows(packets, capacity=2, report=said.append)
    assert times_of(window) == [2, 3] and "more events than the buffer holds" in said[0]


def test_swapped_packets_lose_no_event():
    packets = [events_at(1, 5), events_at(20, 30), events_at(7, 25), Frame(IMAGE, 0, 40)]
    assert times_of(next(cut_windows(packets))) == [1, 5, 7, 20, 25, 30]


def test_events_that_come_too_late_are_told_once():
    said = []
    packets = [Frame(IMAGE, 0, 40), events_at(50), events_at(7), events_at(8)]
    assert times_of(*cut_windows(packets, report=said.append)) == []
    assert len(said) == 1 and "too late" in said[0]


@pytest.mark.parametrize("frame_first", [False, True])
def test_a_reset_that_nobody_announces_starts_over(frame_first):
    late = 10 * MAX_AGE_US
    again = [events_at(5, 50), Frame(IMAGE, 0, 20)]
    packets = [events_at(late), Frame(IMAGE, late, 20), *again[:: -1 if frame_first else 1]]
    windows = [(each.first, times_of(each)) for each in cut_windows(packets)]
    assert windows == [(True, [late]), (True, [5])]
