import numpy as np
import pytest

from evlive.clock import ResetDetector, split_at_reset
from evlive.engine.windows import Windower
from evlive.packets import Frame, Notice, make_events

IMAGE = np.zeros((4, 4), np.uint8)


def events_ms(*times):
    return make_events(1000 * np.array(times), 1, 1, 1)


@pytest.mark.parametrize(
    ("times", "lengths"),
    [
        ([900, 901, 600, 601], [2, 2]),
        ([900, 1000, 790, 990], [4]),  # the second of them is not far back
        ([900, 901, 750, 751], [4]),  # late, and no more
        ([900, 901, 5, 902, 903], [5]),
        ([900, 901, 9000, 902, 903], [5]),
        ([0, 1, 499, 500, 2, 3, 497, 498], [8]),  # ON, and then OFF
        ([900, 901, 600, 601, 300, 301], [6]),
    ],
)
def test_a_packet_is_split_only_at_a_reset(times, lengths):
    assert [len(each) for each in split_at_reset(events_ms(*times))] == lengths


@pytest.mark.parametrize("order", ["abAB", "abBA", "aAbB", "baAB", "baBA"])
def test_each_frame_gets_the_events_of_its_own_clock_in_any_order(order):
    packets = {
        "a": events_ms(900, 901),
        "b": Frame(IMAGE, 900_000, 5000),
        "A": events_ms(400, 402),
        "B": Frame(IMAGE, 400_000, 5000),
    }
    said = []
    windows = Windower(report=said.append).run(packets[each] for each in order)
    assert [each.events["timestamp"].tolist() for each in windows] == [
        [900_000, 901_000],
        [400_000, 402_000],
    ]
    assert len(said) == 1 and "reset" in said[0]


def test_events_wait_only_briefly_for_frames_that_never_follow():
    detector = ResetDetector()
    detector.push(events_ms(9000))
    given = [each for time in range(0, 400, 10) for each in detector.push(events_ms(time))]
    assert isinstance(given[0], Notice) and len(given) == 41
