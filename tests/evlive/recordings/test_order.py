"""Swapped packets and outlier times cost no valid event, and are reported once."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evlive.packets import Frame, join_events, pick_events
from evlive.recordings import sorted_copy
from evlive.recordings.columns import arrays, text
from evlive.recordings.recording import Recording
from tests.support.files import EPOCH_US, SIZE, events_in, frames_in, random_events, write
from tests.support.formats import WRITERS, everything, imu_in, take

BLANK = np.zeros(SIZE[::-1], np.uint8)


def steady(packets=12, span_us=40_000, count=300):
    """Packets of events in which no two have one time, and a frame for each."""
    starts = EPOCH_US + span_us * np.arange(packets)
    batches = [random_events(count, seed=seed) for seed in range(packets)]
    for start, batch in zip(starts, batches, strict=True):
        batch["timestamp"] = start + np.linspace(0, span_us, count, endpoint=False)
    return batches, [Frame(BLANK, int(start) + span_us - 1000, 1000) for start in starts]


@pytest.mark.parametrize("span_us", [1000, 40_000, 3_000_000])
@pytest.mark.parametrize("pair", [(0, 1), (4, 5), (2, 9), (10, 11)])
def test_swapped_packets_lose_nothing_and_info_finds_them(app, tmp_path, pair, span_us):
    batches, frames = steady(span_us=span_us)
    expected = join_events(batches).tolist()
    batches[pair[0]], batches[pair[1]] = batches[pair[1]], batches[pair[0]]
    path = write(tmp_path / "a.aedat4", batches + frames)
    _, events, _, log = everything(path)
    assert events.tolist() == expected
    assert log.count("out of order") == 1 and "left out" not in log
    assert "packets of events that were out of order" in app("info", path).ok().out


@settings(max_examples=80)
@given(
    st.sets(st.integers(1, 10), min_size=1, max_size=3),
    st.sampled_from([slice(0, 3), slice(-3, None), slice(100, 103)]),
    st.sampled_from([2**40, -(2**40), -EPOCH_US, 2**62, 5_000_000, -300_000]),
)
def test_outlier_times_cost_only_their_own_events(tmp_path_factory, packets, where, shift):
    batches, frames = steady()
    expected = join_events(
        [np.delete(each, where) if n in packets else each for n, each in enumerate(batches)]
    )
    for number in packets:
        batches[number]["timestamp"][where] += shift
    path = write(tmp_path_factory.mktemp("outliers") / "a.aedat4", batches + frames)
    _, events, _, log = everything(path)
    assert events.tolist() == expected.tolist()
    assert log.startswith(f"left out {3 * len(packets)} events") and "|" not in log


@pytest.mark.parametrize(("packet", "where", "shift"), [(0, 0, -(2**40)), (-1, -1, 2**40)])
def test_an_outlier_time_at_the_end_of_a_file_is_found(app, tmp_path, packet, where, shift):
    batches, frames = steady()
    batches[packet]["timestamp"][where] += shift
    log = app("info", write(tmp_path / "a.aedat4", batches + frames)).ok().out
    assert "3,599 events" in log and "left out 1 events" in log and ": 0.48 s" in log


def test_a_packet_that_is_an_outlier_or_repeated_as_a_whole_is_skipped(tmp_path):
    batches, frames = steady()
    expected = join_events(batches[:3] + batches[4:]).tolist()
    batches[3]["timestamp"] += 2**40
    _, events, _, log = everything(write(tmp_path / "a.aedat4", batches[:8] + batches[7:] + frames))
    assert events.tolist() == expected and log.count("skipped a damaged packet") == 2


def test_events_shuffled_inside_their_packets_are_sorted(tmp_path):
    batches, frames = steady()
    shuffled = [each[np.random.default_rng(0).permutation(len(each))] for each in batches]
    _, events, _, log = everything(write(tmp_path / "a.aedat4", shuffled + frames))
    assert events.tolist() == join_events(batches).tolist() and log.startswith("sorted")


def test_swapped_frames_are_sorted_and_a_stray_one_is_skipped(tmp_path):
    batches, frames = steady()
    stored = [*frames[:2], frames[3], frames[2], *frames[4:]]
    stored[8] = replace(frames[8], timestamp_us=frames[5].timestamp_us + 1)
    found, events, _, log = everything(write(tmp_path / "a.aedat4", batches + stored))
    assert [each.timestamp_us for each in found] == [
        each.timestamp_us for each in frames[:8] + frames[9:]
    ]
    assert len(events) == 3600 and "reset" not in log


@pytest.mark.parametrize("name", ["aedat2", "aedat3", "bag", "event_utils", "text"])
def test_a_reset_of_the_clock_inside_a_block_keeps_both_sides(tmp_path, name):
    before, after = take(4, start_us=1_100_000), take(4, start_us=1_000_000)
    path = WRITERS[name](tmp_path / "take", before + after, SIZE)
    frames, events, _, log = everything(path)
    assert len(frames) == 8 and log == "the clock was reset while recording"
    assert events.tolist() == events_in(before + after).tolist()
    with Recording(path) as recording:
        sought = list(recording.packets(7, 8))
    assert frames_in(sought)[0].middle_us == frames_in(after)[3].middle_us
    assert set(events_in(sought).tolist()) <= set(events_in(after).tolist())


def test_the_readings_of_a_range_reach_to_the_neighbouring_frames(tmp_path):
    with Recording(write(tmp_path / "a.aedat4", take())) as recording:
        times = np.concatenate(
            [each.records["timestamp"] for each in recording.readings(range(2, 4))]
        )
    starts = [each.timestamp_us for each in frames_in(take())]
    assert times.tolist() == list(range(starts[1], starts[4], 4000))


def by_polarity_in_windows(span_us):
    return lambda events: np.lexsort((events["polarity"], events["timestamp"] // span_us))


STORED_ORDERS = {
    "by polarity": lambda events: np.argsort(events["polarity"], kind="stable"),
    "by polarity for each frame": by_polarity_in_windows(40_000),
    "by polarity in longer windows": by_polarity_in_windows(90_000),
    "by half of the sensor": lambda events: np.argsort(events["x"] > 30, kind="stable"),
    "by row": lambda events: np.argsort(events["y"], kind="stable"),
    "by pixel": lambda events: np.lexsort((events["y"], events["x"])),
    "backwards": lambda events: np.arange(len(events))[::-1],
    "shuffled": lambda events: np.random.default_rng(0).permutation(len(events)),
}


@pytest.mark.parametrize("way", STORED_ORDERS)
@pytest.mark.parametrize(
    ("name", "block_rows"), [("text", 400), ("text", 10**5), ("evreal", 1500), ("aedat4", 700)]
)
def test_events_may_be_stored_in_any_order(tmp_path, monkeypatch, name, block_rows, way):
    monkeypatch.setattr(text, "BLOCK_BYTES", 22 * block_rows)
    monkeypatch.setattr(arrays, "BLOCK_ROWS", block_rows)
    monkeypatch.setattr(sorted_copy, "RUN_RECORDS", 2000)
    monkeypatch.setattr(sorted_copy, "STRIDE", 16)
    monkeypatch.setattr(sorted_copy, "STRIDES_IN_A_PACKET", 50)
    expected = events_in(take(8))
    stored = pick_events(expected, STORED_ORDERS[way](expected))
    batches = np.split(stored, range(block_rows, len(stored), block_rows))
    _, events, _, log = everything(
        WRITERS[name](tmp_path / "a", batches + frames_in(take(8)), SIZE)
    )
    assert sorted(events.tolist()) == sorted(expected.tolist())
    assert (np.diff(events["timestamp"]) >= 0).all()
    assert "sorted" in log and "left out" not in log


def test_info_counts_all_events_and_samples_that_are_out_of_order(app, tmp_path):
    folder = WRITERS["text"](tmp_path / "take", take(8), SIZE)
    for name in "events.txt", "imu.txt":
        lines = (folder / name).read_text().splitlines(True)
        (folder / name).write_text("".join(lines[::2] + lines[1::2]))
    log = app("info", folder).ok().out
    assert f"{len(events_in(take(8))):,} events" in log and "80 IMU samples" in log
    assert everything(folder)[2]["timestamp"].tolist() == imu_in(take(8))["timestamp"].tolist()


def test_events_from_before_a_reset_that_no_frame_saw_are_not_mixed_in(tmp_path):
    batches, frames = steady(30)
    stale = random_events(300, EPOCH_US + 800_000, EPOCH_US + 900_000)
    _, events, _, log = everything(write(tmp_path / "a.aedat4", [stale, *batches, *frames]))
    assert events.tolist() == join_events(batches).tolist() and "only one is used" in log


@pytest.mark.parametrize(
    "rows",
    [
        sorted(range(11), key=str),
        sorted(range(24), key=str),
        range(12)[::-1],
        np.random.default_rng(0).permutation(12),
    ],
)
def test_frames_may_be_listed_in_any_order(tmp_path, rows):
    batches, frames = steady(len(rows))
    path = WRITERS["text"](tmp_path / "take", batches + [frames[row] for row in rows], SIZE)
    found, events, _, log = everything(path)
    assert [each.middle_us for each in found] == [each.middle_us for each in frames]
    assert len(events) == 300 * len(rows) and log.startswith("sorted") and "|" not in log
