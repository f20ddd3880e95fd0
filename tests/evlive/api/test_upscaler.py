import tracemalloc
from dataclasses import replace
from datetime import timedelta
from functools import cache

import dv_processing as dv
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evlive
from evlive import EvliveError
from evlive.packets import join_events
from tests.support.files import (
    EPOCH_US,
    SIZE,
    events_in,
    filmed,
    frames_in,
    random_events,
    shared,
    sweep,
    write,
)
from tests.support.streams import in_random_packets, in_time_order

IMAGE = np.full(SIZE[::-1], 90, np.uint8)
KEYWORDS = {
    "evtexture++": {},
    "efsr-net": {"model": "efsr-net", "scale": 2},
    "fps": {"fps": 60, "contrast": (0.23, 0.26)},  # bare frames bring no fitted thresholds along
    "two-way": {"two_way": True},
}


def pushed(upscaler, packets):
    upscaler.reset()
    return [result for packet in packets for result in upscaler.push(packet)] + upscaler.flush()


def assert_same(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for one, other in zip(ours, theirs, strict=True):
        assert (one.time_us, one.exposure_us) == (other.time_us, other.exposure_us)
        assert np.array_equal(one.image, other.image)


@cache
def upscaler_for(name="evtexture++"):
    return evlive.Upscaler(SIZE, **KEYWORDS[name])


@cache
def results_of(path, name="evtexture++"):
    return list(evlive.upscale(path, **KEYWORDS[name]))


@pytest.fixture
def plain():
    return evlive.Upscaler(SIZE, "bicubic")


@pytest.mark.parametrize("name", KEYWORDS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_a_pushed_stream_equals_its_file(take, name, seed):
    packets = list(evlive.read(take))
    frames = [evlive.Frame(f.image, f.timestamp_us, f.exposure_us) for f in frames_in(packets)]
    stream = in_random_packets(frames, events_in(packets), np.random.default_rng(seed))
    assert_same(pushed(upscaler_for(name), stream), results_of(take, name))


@pytest.mark.parametrize(("overlap", "held_back"), [(False, 0), (True, 1)])
def test_a_result_comes_as_soon_as_its_events_are_in_unless_it_may_overlap(
    take, overlap, held_back
):
    upscaler = evlive.Upscaler(SIZE, overlap=overlap)
    packets = [*evlive.read(take), evlive.events([EPOCH_US + 10**6], [0], [0], [1])]
    results = [result for packet in packets for result in upscaler.push(packet)]
    assert len(results) == 8 - held_back
    assert_same(results + upscaler.flush(), results_of(take))


def test_a_file_that_needs_correcting_is_equalled_from_its_first_frame(tmp_path, caplog):
    packets = filmed(sweep(6), 10, 24_000)
    events = join_events([events_in(packets)])
    events["polarity"] ^= 1
    frames = [evlive.Frame(each.image, each.timestamp_us) for each in frames_in(packets)]
    path = write(tmp_path / "a.aedat4", in_time_order(frames, events))
    ours = pushed(upscaler_for(), evlive.read(path))
    assert caplog.text.count("polarity is inverted") == 1
    assert_same(ours, results_of(path))


def test_what_is_learned_does_not_depend_on_the_packets():
    packets = filmed(sweep(6), 10, 24_000)
    events = join_events([events_in(packets)])
    events["timestamp"] += 11_000
    streams = (
        in_random_packets(frames_in(packets), events, np.random.default_rng(k)) for k in (0, 1)
    )
    assert_same(*(pushed(upscaler_for(), stream) for stream in streams))


@pytest.mark.parametrize("name", ["cradle", "monitor"])
def test_a_real_recording_is_equalled(name):
    path = shared(f"recordings/{name}.aedat4")
    packets = list(evlive.read(path))
    upscaler = evlive.Upscaler(frames_in(packets)[0].size)
    assert_same(pushed(upscaler, packets), results_of(path))


def test_read_gives_every_frame_and_event(take):
    packets = list(evlive.read(take))
    assert np.array_equal(events_in(packets), events_in(filmed()))
    assert len(frames_in(packets)) == 8
    assert all(isinstance(each, evlive.Frame | np.ndarray) for each in packets)


def test_dv_processings_objects_are_packets(take):
    file = dv.io.MonoCameraRecording(str(take))
    packets = [*iter(file.getNextEventBatch, None), dv.EventStore(), *iter(file.getNextFrame, None)]
    assert_same(pushed(upscaler_for(), packets), results_of(take))


def test_a_reset_of_the_clock_inside_a_packet_starts_afresh(take):
    packets = list(evlive.read(take))
    frames, events = frames_in(packets), events_in(packets)
    earlier = join_events([events])
    earlier["timestamp"] -= 60_000_000
    again = [replace(each, timestamp_us=each.timestamp_us - 60_000_000) for each in frames]
    results = pushed(upscaler_for(), [*frames, join_events([events, earlier]), *again])
    assert np.array_equal([each.image for each in results[8:]], [r.image for r in results[:8]])
    assert_same(results[:8], results_of(take))


COLUMNS = {
    "lists": lambda t, x, y, p: (t.tolist(), x.tolist(), y.tolist(), p.tolist()),
    "floats": lambda t, x, y, p: (t.astype(float), x / 1, y.astype("f4"), 2.0 * p - 1),
    "unsigned": lambda t, x, y, p: (t.astype("u8"), x.astype("u1"), y.astype(">u2"), p > 0),
    "tall": lambda t, x, y, p: (t[:, None], x[:, None], y[:, None], p[:, None]),
    "datetimes": lambda t, x, y, p: ((t * 1000).astype("M8[ns]"), x, y, p),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_columns_of_any_type_make_the_same_packet(kind):
    events = random_events(50, EPOCH_US, EPOCH_US + 1000)
    columns = COLUMNS[kind](*(events[name] for name in events.dtype.names))
    assert np.array_equal(evlive.events(*columns), events)


def test_unsorted_events_and_other_records_are_converted(take):
    packets = list(evlive.read(take))
    events = events_in(packets)
    # Events of one instant have no order of their own, so they keep theirs.
    records = np.rec.fromarrays(
        [events[name] for name in events.dtype.names], names=["t", "x", "y", "p"]
    )[np.argsort(events["timestamp"] * 7919 % 1009, kind="stable")]
    assert_same(pushed(upscaler_for(), [records, *frames_in(packets)]), results_of(take))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (([1, 2], [1], [1, 2], [0, 1]), "one length, not 2, 1, 2, 2"),
        (([0.001, 0.002], [1, 1], [1, 2], [0, 1]), "seconds"),
        (([1.7e9 + 0.001, 1.7e9 + 0.002], [1, 1], [1, 2], [0, 1]), "seconds"),
        (([EPOCH_US * 1000], [1], [1], [1]), "nanoseconds"),
        ((np.float32([EPOCH_US]), [1], [1], [1]), "float32"),
        (([np.nan], [1], [1], [1]), "not finite"),
        (([1], [64], [1], [1]), "off the 64x48 sensor, at x = 64"),
        (([1], [1], [-1], [1]), "at y = -1"),
        (([1], [65537], [1], [1]), "off the sensor"),
        (([1], [1.5], [1], [1]), "whole pixels"),
        (([1], [1], [1], [255]), "polarity"),
        ((["1"], [1], [1], [1]), "dtype <U1"),
        ((np.ones((2, 2)), [1], [1], [1]), "one column"),
    ],
)
def test_wrong_events_are_refused_with_the_cause(plain, columns, cause):
    with pytest.raises(EvliveError, match=cause):
        plain.push(evlive.events(*columns))


@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        (evlive.Frame(IMAGE / 255, 0), "uint8.*not float64"),
        (evlive.Frame(IMAGE.astype("u2"), 0), "bits="),
        (evlive.Frame(IMAGE.T, 0), "48x64, but the sensor is 64x48"),
        (evlive.Frame(IMAGE[:40], 0), "64x40, but the sensor is 64x48"),
        (evlive.Frame(np.stack([IMAGE] * 3), 0), "shape"),
        (evlive.Frame(None, 0), "shape"),
        (evlive.Frame(IMAGE, None), "timestamp_us must be a number"),
        (evlive.Frame(IMAGE, 0, 0.02), "exposure_us must be microseconds"),
        (evlive.Frame(IMAGE, EPOCH_US * 1000), "nanoseconds"),
        (IMAGE, "no packet"),
        (np.zeros((5, 4)), "no packet"),
        (None, "NoneType is no packet"),
    ],
)
def test_a_wrong_packet_is_refused_and_the_stream_goes_on(plain, packet, cause):
    with pytest.raises(EvliveError, match=cause):
        plain.push(packet)
    assert len(plain.push(evlive.Frame(IMAGE, 0)) + plain.flush()) == 1


@pytest.mark.parametrize(
    ("packets", "cause"),
    [
        ([evlive.Frame(IMAGE, 0.0), evlive.Frame(IMAGE, 0.04)], "seconds"),
        ([evlive.Frame(IMAGE, EPOCH_US), random_events(9, 17 * 10**8, 17 * 10**8 + 1)], "seconds"),
        (
            [random_events(9, EPOCH_US, EPOCH_US + 9), evlive.Frame(IMAGE, EPOCH_US // 1000)],
            "milli",
        ),
    ],
)
def test_times_in_another_unit_are_refused(plain, packets, cause):
    with pytest.raises(EvliveError, match=cause):
        pushed(plain, packets)


@pytest.mark.parametrize("events_us", [None, 0, 2 * EPOCH_US])
def test_a_frame_without_its_events_is_told(plain, caplog, events_us):
    events = [] if events_us is None else [random_events(9, events_us, events_us + 9)]
    assert len(pushed(plain, [*events, evlive.Frame(IMAGE, EPOCH_US, 1000)])) == 1
    assert "without events" in caplog.text


def test_frames_are_converted_and_copied():
    upscaler = evlive.Upscaler(SIZE, "bicubic", bits=10)
    buffer = IMAGE.copy()
    upscaler.push(evlive.Frame(buffer[..., None], np.uint64(0), timedelta(milliseconds=2)))
    buffer[:] = 0
    upscaler.push(evlive.Frame(IMAGE.astype("u2") << 2, 40_000.0))
    results = upscaler.flush()
    assert [each.time_us for each in results] == [1000, 40_000]
    assert all((each.image == 90).all() for each in results)


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        ([(0, 48)], {}, "resolution"),
        (["davis346"], {}, "resolution"),
        ([SIZE], {"calibration": "missing.yaml"}, "missing.yaml: No such file"),
        ([SIZE], {"polarity": "upside"}, "normal or inverted"),
        ([SIZE], {"exposure": 20_000}, "milliseconds"),
        ([SIZE, "nothing"], {}, "no model nothing"),
    ],
)
def test_wrong_settings_are_refused(arguments, keywords, cause):
    with pytest.raises(EvliveError, match=cause):
        evlive.Upscaler(*arguments, **keywords)


def test_missing_files_raise_evlives_own_error(take):
    for generator in evlive.read("missing.bag"), evlive.upscale(take, calibration="missing.yaml"):
        with pytest.raises(EvliveError, match="missing"):
            next(generator)


def test_memory_is_bounded_when_only_events_come(plain):
    batch = random_events(200_000)
    tracemalloc.start()
    for _ in range(50):
        batch["timestamp"] += 40_000
        assert plain.push(batch) == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < batch.nbytes
