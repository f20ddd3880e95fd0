import json
import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

import evlive
from evlive.config import Config
from evlive.engine.timing.fit import OFFSET_STEPS, _simplest_peak
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Windower
from evlive.packets import Frame, events_inside, join_events
from evlive.recordings.recording import Recording
from evlive.sampled_timing import settled_timing
from evlive.simulator.layers import Layer, LayeredScene
from tests.support.files import (
    SIZE,
    events_in,
    filmed,
    frames_in,
    pngs,
    psnr,
    shared,
    sweep,
    texture,
    truth_of,
    write,
)
from tests.support.streams import in_time_order

EXPOSURE_US = 24_000


@cache
def clip(speed=6.0, seed=0, **faults):
    packets = filmed(sweep(speed, seed=seed), 10, EXPOSURE_US, **faults)
    return frames_in(packets), events_in(packets)


def spoiled(late_us=0, inverted=False, flip="", stamp=None, speed=6.0):
    frames, events = clip(speed)
    events = join_events([events])
    events["timestamp"] += late_us
    events["polarity"] ^= inverted
    for axis in flip:
        events[axis] = SIZE["xy".index(axis)] - 1 - events[axis]
    if stamp:
        frames = [Frame(each.image, getattr(each, stamp)) for each in frames]
    return in_time_order(frames, events)


def sampled(packets, tmp_path, known=None):
    reported = []
    with Recording(write(tmp_path / "a.aedat4", packets)) as recording:
        return settled_timing(recording, known or Timing(), reported.append), reported


def learned(packets, _, known=None):
    reported = []
    windower = Windower(SIZE, timing=known or Timing(), report=reported.append, capacity=10**6)
    list(windower.run(packets))
    return windower.timing, reported


both_ways = pytest.mark.parametrize("measure", [sampled, learned])


@both_ways
@pytest.mark.parametrize("speed", [0.0, 0.3, 1.0, 6.0])
def test_a_clean_stream_is_left_alone_at_any_speed(measure, speed, tmp_path):
    timing, reported = measure(spoiled(speed=speed), tmp_path)
    assert (timing.describe(), reported) == ([], [])


@both_ways
@pytest.mark.parametrize("late_us", [-40_000, -7000, 10_000, 22_000])
def test_an_offset_is_measured_and_reported_once(measure, late_us, tmp_path):
    timing, (message,) = measure(spoiled(late_us), tmp_path)
    assert timing.offset_us == pytest.approx(late_us, abs=1500)
    assert "--event-offset" in message and ("late" if late_us > 0 else "early") in message


@both_ways
def test_a_pixels_own_lag_is_no_offset(measure, tmp_path):
    timing, messages = measure(spoiled(3000), tmp_path)
    assert (timing.offset_us, messages) == (0, [])
    assert timing.lag_us == pytest.approx(2500, abs=700)  # the usual lag is left in


@both_ways
@pytest.mark.parametrize("frames_a_cycle", [1, 2, 2.2, 4])
def test_under_periodic_motion_the_files_own_word_stands(measure, frames_a_cycle, tmp_path):
    def motion(time):
        swing = 3 * np.sin(2 * np.pi * time / frames_a_cycle + 1)
        return swing, 0.4 * swing, 0, 0

    packets = filmed(LayeredScene([Layer(texture(), 4, motion)], SIZE), 12, 6000)
    timing, messages = measure(in_time_order(frames_in(packets), events_in(packets)), tmp_path)
    assert (timing.describe(), messages) == ([], [])


@pytest.mark.parametrize(("plain_delay", "shifted_delay", "shift"), [(0, 15, 0), (15, 0, 1)])
def test_a_shift_that_only_cancels_a_delay_is_no_correction(plain_delay, shifted_delay, shift):
    """As in an overexposed, steady pan, the shift fits somewhat better."""
    columns = np.arange(OFFSET_STEPS) - OFFSET_STEPS // 2
    peaks = [0.81, 0.89] * np.exp(-(((columns[:, None] - [plain_delay, shifted_delay]) / 9) ** 2))
    assert _simplest_peak(np.array([peaks, -peaks])) == (False, OFFSET_STEPS // 2, shift)


def shifted(right, down):
    frames, events = clip()
    return in_time_order(frames, events_inside(events, (-right, -down), SIZE))


@both_ways
@pytest.mark.parametrize("shift", [(2, 0), (0, -1), (-3, 2)])
def test_events_beside_the_edges_are_moved_and_not_taken_for_late(measure, shift, tmp_path):
    timing, (message,) = measure(shifted(*shift), tmp_path)
    assert (timing.shift, timing.offset_us) == (shift, 0) and "pixels" in message


def stamped_on_arrival(seed=0):
    frames, events = clip()
    delays_us = np.random.default_rng(seed).integers(20_000, 36_000, len(frames)).tolist()
    pairs = zip(frames, delays_us, strict=True)
    late = [replace(frame, timestamp_us=frame.timestamp_us + delay) for frame, delay in pairs]
    return in_time_order(late, events)


@both_ways
def test_stamps_that_are_each_late_by_another_amount_are_named(measure, tmp_path):
    timing, messages = measure(stamped_on_arrival(), tmp_path)
    assert timing.jitter_us and "on arrival" in messages[-1]
    assert -36_000 < timing.offset_us < -20_000


@both_ways
def test_frames_that_really_come_unevenly_have_no_jitter(measure, tmp_path):
    frames, events = clip(3.0)
    uneven = [frames[k] for k in (0, 1, 3, 4, 6, 7, 9)]
    assert measure(in_time_order(uneven, events), tmp_path)[1] == []


@pytest.mark.parametrize(
    "packets",
    [partial(stamped_on_arrival, 0), partial(stamped_on_arrival, 1), partial(shifted, 2, 0)],
)
def test_misplaced_events_still_help_every_frame(packets, tmp_path):
    path, scene = write(tmp_path / "a.aedat4", packets()), sweep(6.0)
    with_events, without = (
        np.array([psnr(each.image, truth_of(scene, k)) for k, each in enumerate(results)])
        for results in (evlive.upscale(path, use_events=use) for use in (True, False))
    )
    assert (with_events - without).min() > -0.5 and (with_events - without).mean() > 1


@both_ways
@pytest.mark.parametrize("speed", [0.5, 6.0])
def test_inverted_polarity_is_found(measure, speed, tmp_path):
    timing, (message,) = measure(spoiled(inverted=True, speed=speed), tmp_path)
    assert timing.describe() == ["polarity inverted"] and "--polarity" in message


@both_ways
@pytest.mark.parametrize("flip", ["x", "y", "xy"])
def test_mirrored_events_are_found(measure, flip, tmp_path):
    timing, (message,) = measure(spoiled(flip=flip), tmp_path)
    assert timing.flip == flip and "--event-flip" in message


@both_ways
@pytest.mark.parametrize("stamp", ["middle_us", "timestamp_us"])
def test_an_unstated_exposure_and_what_its_stamp_means_are_measured(measure, stamp, tmp_path):
    timing, reported = measure(spoiled(stamp=stamp), tmp_path)
    assert timing.exposure_us == pytest.approx(EXPOSURE_US, rel=0.15)
    assert (timing.stamped_at_start, timing.offset_us) == (stamp == "timestamp_us", 0)
    assert "--exposure" in reported[0]


@both_ways
def test_a_slow_scene_gives_no_exposure(measure, tmp_path):
    assert measure(spoiled(stamp="middle_us", speed=0.5), tmp_path)[0].describe() == []


@both_ways
def test_another_cameras_events_are_withheld(measure, tmp_path):
    timing, (message,) = measure(in_time_order(clip()[0], clip(seed=1)[1]), tmp_path)
    assert timing.withheld and "only the frames are used" in message


@both_ways
@pytest.mark.parametrize("kept", [slice(3, 6), slice(7, None)])
def test_events_that_cover_only_some_frames_are_judged_there(measure, kept, tmp_path):
    packets = spoiled(inverted=True)
    events = events_in([each for each in packets if not isinstance(each, Frame)][kept])
    timing, _ = measure(in_time_order(frames_in(packets), events), tmp_path)
    assert not timing.withheld
    assert timing.inverted or (measure, kept.start) == (learned, 7)  # the stream ends too soon


@both_ways
def test_a_noisy_still_scene_is_no_evidence_of_anything(measure, tmp_path):
    packets = in_time_order(*clip(0.0, read_noise=6, background_hz=10))
    assert measure(packets, tmp_path)[1] == []


@both_ways
def test_what_the_user_states_wins(measure, tmp_path):
    known = Timing.stated(Config(event_offset=0, polarity="normal"))
    timing, reported = measure(spoiled(10_000, inverted=True), tmp_path, known)
    assert (timing.describe(), reported) == ([], [])


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    def exported(app, packets, *options):
        folder = tmp_path_factory.mktemp("timing")
        said = app("export", write(folder / "a.aedat4", packets), "-o", folder / "out", *options)
        return np.hstack(pngs(folder / "out")[1:-1]), said.ok().err

    return exported


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ({"late_us": 3_600_000_000}, ["--event-offset", "3600000"]),
        ({"late_us": -7000}, ["--event-offset", "-7"]),
        ({"inverted": True, "flip": "y"}, ["--polarity", "inverted", "--event-flip", "y"]),
        ({"stamp": "middle_us"}, ["--exposure", "24"]),
    ],
)
def test_each_option_undoes_its_fault_without_a_word(app, export, fault, options):
    clean, _ = export(app, spoiled())
    stated, said = export(app, spoiled(**fault), *options)
    assert np.array_equal(stated, clean) and len(said.splitlines()) == 1


def test_an_export_with_every_fault_is_nearly_the_clean_one(app, export):
    clean, _ = export(app, spoiled())
    faulty = spoiled(-9000, inverted=True, flip="x", stamp="middle_us")
    as_given = ["--event-offset", "0", "--polarity", "normal", "--event-flip", "none"]
    assert psnr(export(app, faulty)[0], clean) > psnr(export(app, faulty, *as_given)[0], clean) + 8


def test_with_another_clocks_offset_given_the_rest_is_still_measured(tmp_path):
    packets = spoiled(3_600_000_000, inverted=True)
    assert sampled(packets, tmp_path, Timing.stated(Config(event_offset=3_600_000)))[0].inverted


def test_another_clock_is_reported_with_the_offset_to_try(app, export):
    _, said = export(app, spoiled(3_600_000_000))
    assert "another clock" in said
    assert float(re.search(r"([+-]\d+) ms", said)[1]) == pytest.approx(3_600_000, abs=50)


def test_results_keep_their_stamps_when_the_exposure_is_only_measured(tmp_path):
    packets = spoiled(stamp="middle_us")
    results = evlive.upscale(write(tmp_path / "a.aedat4", packets), "bicubic")
    assert [(each.timestamp_us, each.exposure_us) for each in results] == [
        (each.timestamp_us, 0) for each in frames_in(packets)
    ]


def test_info_shows_the_timing(app, tmp_path):
    path = write(tmp_path / "a.aedat4", spoiled(10_000, inverted=True))
    assert "polarity inverted" in app("info", path).ok().out
    ((timing,),) = (each["timing"] for each in json.loads(app("info", path, "--json").ok().out))
    assert timing["offset_us"] == pytest.approx(10_000, abs=1500) and timing["inverted"]


@pytest.mark.parametrize(
    "pattern", ["recordings/*.aedat4", "benchmark/*/*/recording.aedat4", "formats/slider_depth"]
)
def test_real_recordings_and_the_benchmark_raise_no_alarm(pattern):
    paths = list(shared("").glob(pattern))
    assert paths
    for path in paths:
        with Recording(path) as recording:
            assert settled_timing(recording, Timing()).describe() == [], path


def test_the_exposure_of_a_real_blurred_recording_is_measured(tmp_path):
    with Recording(shared("recordings/shake.aedat4")) as recording:
        packets = [
            replace(each, timestamp_us=each.middle_us, exposure_us=0)
            if isinstance(each, Frame)
            else each
            for each in recording.everything()
        ]
    with Recording(write(tmp_path / "a.aedat4", packets, (240, 180))) as recording:
        assert settled_timing(recording, Timing()).exposure_us == pytest.approx(100_000, rel=0.15)


@pytest.mark.parametrize("saturation", [255, 238])
@pytest.mark.parametrize("gain", [4, 8])
def test_clipped_frames_neither_withhold_the_events_nor_mislead(saturation, gain, tmp_path):
    packets = [
        replace(each, image=each.image.clip(max=saturation)) if isinstance(each, Frame) else each
        for each in filmed(sweep(2.5, (128, 96), gain), 8, 2000, (128, 96))
    ]
    with Recording(write(tmp_path / "a.aedat4", packets, (128, 96))) as recording:
        timing = settled_timing(recording, Timing())
    assert not timing.describe()
    assert (timing.contrast.on, timing.contrast.off) == pytest.approx((0.22, 0.25), rel=0.4)


@pytest.mark.parametrize("saturation", [255, 238])
def test_a_real_recording_keeps_its_events_when_its_frames_are_nearly_white(saturation, tmp_path):
    with Recording(shared("recordings/monitor.aedat4")) as recording:
        size = recording.info.size
        packets = [
            replace(each, image=(each.image * 6.0).clip(max=saturation).astype(np.uint8))
            if isinstance(each, Frame)
            else each
            for each in recording.packets(0, 30)
            if isinstance(each, Frame | np.ndarray)
        ]
    with Recording(write(tmp_path / "a.aedat4", packets, size)) as recording:
        timing = settled_timing(recording, Timing())
    assert not timing.describe() and min(timing.contrast.on, timing.contrast.off) > 0.1
