import pytest

from evlive.viewer.ticks import clock_text, time_ticks


@pytest.mark.parametrize(
    ("seconds", "labels"),
    [
        (0, ["0 s"]),
        (0.12, ["0 s", "0.05 s", "0.1 s"]),
        (3.16, ["0 s", "1 s", "2 s", "3 s"]),
        (100, ["0:00", "0:30", "1:00", "1:30"]),
        (100_000, ["0:00", "7:00:00", "14:00:00", "21:00:00"]),
    ],
)
def test_ticks_are_round(seconds, labels):
    assert list(time_ticks(seconds, 4).values()) == labels


def test_a_time_rounds_up_into_the_next_minute():
    assert clock_text(59.9996) == "1:00.000"
