"""Missing events and clocks that disagree are reported by their real cause."""

from dataclasses import replace

import numpy as np
import pytest

from evlive.packets import Frame, Readings, events_between
from tests.support.bags import Driver, write_ros1
from tests.support.files import SIZE, events_in, frames_in
from tests.support.formats import WRITERS, everything, imu_in, moved, take

COUNT = 20


def long_take():
    return take(COUNT, start_us=10_000_000)


def without_events(start, stop):
    """Between the middles of these two frames."""
    start_us, stop_us = (frames_in(long_take())[0].middle_us + 40_000 * n for n in (start, stop))
    events = events_in(long_take())
    parts = events_between(events, 0, start_us), events_between(events, stop_us, np.inf)
    return [*filter(len, parts), *frames_in(long_take())]


@pytest.mark.parametrize("name", ["aedat4", "mcap", "event_utils", "text"])
@pytest.mark.parametrize(
    ("missing", "line"),
    [
        ((3, 99), "the events end early: the last 16 frames, from 0.16 s, have none"),
        ((-9, 5), "the events start late: the first 5 frames, up to 0.16 s, have none"),
        ((4, 14), "the events are missing for 9 frames, from 0.20 s to 0.52 s"),
        ((18, 99), ""),
    ],
)
def test_frames_without_events_are_counted(tmp_path, name, missing, line):
    assert everything(WRITERS[name](tmp_path / "take", without_events(*missing), SIZE))[3] == line


def test_events_that_are_only_shifted_are_not_missing(tmp_path):
    packets = [*moved([events_in(long_take())], 200_000), *frames_in(long_take())]
    assert not everything(WRITERS["aedat4"](tmp_path / "take", packets, SIZE))[3]


def at_rate(packets, rate, kinds):
    def scaled(time_us):
        return 15_000_000 + np.rint(rate * (time_us - 10_000_000)).astype(np.int64)

    for packet in packets:
        if not isinstance(packet, kinds):
            yield packet
        elif isinstance(packet, Frame):
            middle_us = int(scaled(packet.middle_us))
            yield replace(packet, timestamp_us=middle_us - packet.exposure_us // 2)
        else:
            records = (packet.records if isinstance(packet, Readings) else packet).copy()
            records["timestamp"] = scaled(records["timestamp"])
            yield Readings(records) if isinstance(packet, Readings) else records


def bag_at_rate(path, rate, kinds):
    """The messages are received at their true times."""
    driver = Driver(False, SIZE)
    pairs = zip(
        driver.messages(long_take()),
        driver.messages(at_rate(long_take(), rate, kinds)),
        strict=True,
    )
    return write_ros1(path, [(*true[:3], wrong[3]) for true, wrong in pairs], chunk_bytes=50_000)


@pytest.mark.parametrize("kinds", [(Frame, Readings), Readings, np.ndarray])
def test_a_clock_that_runs_twice_as_fast_in_a_bag_is_corrected(tmp_path, kinds):
    frames, events, imu, log = everything(bag_at_rate(tmp_path / "a.bag", 2, kinds))
    assert "twice as fast" in log and "missing" not in log
    expected = frames_in(long_take())
    assert [each.middle_us for each in frames] == [each.middle_us for each in expected]
    assert events.tolist() == events_in(long_take()).tolist()
    assert imu["timestamp"].tolist() == imu_in(long_take())["timestamp"].tolist()


@pytest.mark.parametrize(("name", "cause"), [("bag", "1.4 times as fast"), ("text", "twice as")])
def test_clocks_that_diverge_get_no_advice_to_shift_them(app, tmp_path, name, cause):
    if name == "bag":
        path = bag_at_rate(tmp_path / "take", 1.4, Frame)
    else:
        path = WRITERS[name](tmp_path / "take", list(at_rate(long_take(), 2, Frame)), SIZE)
    log = app("export", path, "-o", tmp_path / "out", "--model", "edi", "--scale", "2").ok().err
    assert cause in log and "--event-offset" not in log


def test_a_backlog_of_events_is_no_fault_of_the_clock(tmp_path):
    messages = list(Driver(False, SIZE).messages(long_take()))
    start_ns = messages[0][2]
    delayed = [
        (topic, kind, time_ns + (time_ns - start_ns) * (topic == "/dvs/events"), data)
        for topic, kind, time_ns, data in messages
    ]
    assert not everything(write_ros1(tmp_path / "a.bag", delayed))[3]
