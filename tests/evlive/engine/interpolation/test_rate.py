import tracemalloc
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evlive
from evlive.calibration_files.lens import Lens
from evlive.calibration_files.use import Calibration
from evlive.config import Config
from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.bicubic import BicubicMethod
from evlive.errors import EvliveError
from evlive.packets import Frame, Notice
from tests.support import files
from tests.support.files import EPOCH_US, SIZE

filmed = cache(files.filmed)


def run(packets, fps, **options):
    """Return the results, and what was told."""
    told = []
    engine = Engine(SIZE, BicubicMethod(2), EngineOptions(Config(fps=fps), **options), told.append)
    return list(engine.run(packets)), told


def times(results):
    return [each.time_us - EPOCH_US for each in results]


def shifted(packets, by_us):
    def shift(packet):
        if isinstance(packet, Frame):
            return replace(packet, timestamp_us=packet.timestamp_us + by_us)
        events = packet.copy()
        events["timestamp"] += by_us
        return events

    return list(map(shift, packets))


@settings(max_examples=12)
@given(st.floats(3, 160))
def test_results_come_at_the_rate_from_the_first_middle_to_the_last(fps):
    results, told = run(filmed(frames=4), fps)
    step_us = 1e6 / fps
    assert np.allclose(times(results), step_us * np.arange(len(results)), rtol=0, atol=1.5)
    assert 120_000 - step_us < times(results)[-1] <= 120_000
    assert all(abs(each.time_us - each.original.middle_us) <= 20_000 for each in results)
    assert told == []


def test_measured_frames_stay_as_they_are_and_drawn_ones_are_marked():
    results = run(filmed(frames=3), 100)[0]
    assert [(each.between, each.exposure_us) for each in results[:5]] == [
        (False, 10_000),
        *[(True, 0)] * 3,
        (False, 10_000),
    ]
    for ours, plain in zip(results[::4], run(filmed(frames=3), None)[0], strict=True):
        assert np.array_equal(ours.image, plain.image)


def test_a_range_starts_and_ends_on_its_own_frames(take):
    results = list(evlive.upscale(take, "bicubic", 2, start=0.08, duration=0.1, fps=50))
    assert times(results) == [80_000, 100_000, 120_000, 140_000, 160_000]


def test_a_pushed_stream_is_one_frame_late_and_equals_its_file(take):
    upscaler = evlive.Upscaler(SIZE, "bicubic", 2, fps=75)
    pushed = []
    for packet in evlive.read(take):
        if isinstance(packet, Frame) and packet.number == 3:
            assert times(pushed)[-1] == 80_000
        for result in upscaler.push(packet):
            pushed.append(replace(result, image=result.image.copy()))
            result.image[:] = 0  # it is the caller's to draw on
    pushed += upscaler.flush()
    for ours, whole in zip(pushed, evlive.upscale(take, "bicubic", 2, fps=75), strict=True):
        assert ours.time_us == whole.time_us
        assert np.array_equal(ours.image, whole.image)


@pytest.mark.parametrize("fps", [0, -25, 10_001, float("nan"), float("inf")])
def test_a_rate_beyond_the_limits_is_refused_before_any_packet(fps):
    with pytest.raises(EvliveError, match="fps must be between"):
        evlive.Upscaler(SIZE, "bicubic", fps=fps)


def test_memory_does_not_grow_with_the_rate(monkeypatch):
    # The peaks of two threads would coincide only by chance.
    monkeypatch.setattr("evlive.engine.interpolation.interval.THREADS", 1)

    def peak(fps):
        engine = Engine(SIZE, BicubicMethod(4), EngineOptions(Config(fps=fps)))
        tracemalloc.start()
        count = sum(1 for _ in engine.run(filmed(frames=2)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == fps // 25 + 1
        return most

    peak(50)  # loads the network
    assert peak(5000) < 1.2 * peak(250)


@pytest.mark.parametrize(
    ("jump_us", "notices"),
    [
        (1_500_000, []),
        (3_600_000_000, []),
        (-5_000_000, []),
        (7_000, [Notice("clock reset", "")]),
    ],
    ids=["pause", "hour", "step back", "reset"],
)
def test_nothing_is_drawn_across_a_break_in_time(jump_us, notices):
    packets = filmed(frames=4)
    results, told = run([*packets[:4], *notices, *shifted(packets[4:], jump_us)], 50)
    assert times(results) == [0, 20_000, 40_000, *(jump_us + k for k in (80_000, 100_000, 120_000))]
    assert sum("nothing is interpolated across" in line for line in told) == 1


@pytest.mark.parametrize("with_events", [True, False])
def test_nothing_is_drawn_across_a_splice(with_events):
    packets = filmed(frames=2) + files.filmed(files.sweep(seed=1), frames=2, first=2)
    results, told = run(packets if with_events else files.frames_in(packets), 50)
    assert times(results) == [0, 20_000, 40_000, 80_000, 100_000, 120_000]
    assert any("scene cut" in line for line in told)


def test_the_fall_back_on_optical_flow_is_told_once():
    results, told = run(files.frames_in(filmed(frames=4)), 50)
    assert len(results) == 7
    assert sum("optical flow" in line for line in told) == 1


def with_repeats(packets, *numbers):
    frames = files.frames_in(packets)
    for number in numbers:
        frames[number] = replace(frames[number], image=frames[number - 1].image.copy())
    remaining = iter(frames)
    return [next(remaining) if isinstance(each, Frame) else each for each in packets]


@pytest.mark.parametrize("numbers", [(1,), (2,), (2, 3)])
def test_a_repeated_frame_is_told_and_left_out(numbers):
    packets = filmed(frames=5)
    results, told = run(with_repeats(packets, *numbers), 100)
    copies = [files.frames_in(packets)[each] for each in numbers]
    expected = run([each for each in packets if not any(each is copy for copy in copies)], 100)[0]
    assert sum("repeat the one before" in line for line in told) == 1
    assert times(results) == list(range(0, 160_001, 10_000))
    for ours, theirs in zip(results, expected, strict=True):
        assert ours.between == theirs.between and np.array_equal(ours.image, theirs.image)


def test_without_a_rate_a_repeated_frame_stays_and_nothing_is_interpolated_beside_it():
    engine = Engine(SIZE, BicubicMethod(2))
    steps = list(engine.steps(with_repeats(filmed(frames=5), 2)))
    intervals = [engine.between(*pair) for pair in pairwise(steps)]
    assert [each.can_interpolate for each in intervals] == [True, False, False, True]
    assert "repeat the one before" in intervals[1].message


def test_a_rendered_scene_that_stands_still_repeats_no_frame():
    results, told = run(with_repeats(files.frames_in(filmed(frames=4)), 1, 2, 3), 25)
    assert [each.between for each in results] == [False] * 4
    assert not any("repeat" in line for line in told)


def test_drawn_frames_are_undistorted_as_measured_ones_are():
    lens = Lens(files.CAMERA, SIZE, (50, 50), (32, 24), "radial-tangential", (-0.2, 0, 0, 0))
    calibration = Calibration(lens, undistort=True)
    bent = run(filmed(frames=2), 50)[0][1]
    straight = run(filmed(frames=2), 50, calibration=calibration)[0][1]
    assert np.array_equal(straight.image, calibration.rectified(bent.image, bent.original))
    assert not np.array_equal(straight.image, bent.image)
