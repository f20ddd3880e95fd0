import json
from dataclasses import astuple, replace

import numpy as np
import pytest

import evlive
from evlive.calibration_files.sensor import SensorCalibration
from evlive.config import Config
from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Windower
from evlive.errors import EvliveError
from evlive.packets import Frame
from evlive.recordings.recording import Recording
from evlive.sampled_timing import settled_timing
from tests.support.files import filmed, sweep, write

SIZE = 96, 72


def clip(speed=5, exposure_us=10_000, on=0.35, off=0.28):
    return filmed(sweep(speed, SIZE), 6, exposure_us, SIZE, on_threshold=on, off_threshold=off)


def sampled(packets, tmp_path, known=None):
    with Recording(write(tmp_path / "a.aedat4", packets, SIZE)) as recording:
        return settled_timing(recording, known or Timing()).contrast


def learned(packets, _, known=None):
    *_, window = Windower(SIZE, timing=known or Timing(), capacity=10**6).run(packets)
    return window.contrast


both_ways = pytest.mark.parametrize("measure", [sampled, learned])


@both_ways
@pytest.mark.parametrize(("speed", "exposure_us"), [(2, 2000), (8, 30_000), (25, 34_000)])
@pytest.mark.parametrize(("on", "off"), [(0.15, 0.2), (0.42, 0.33)])
def test_the_thresholds_are_found_under_any_blur(measure, speed, exposure_us, on, off, tmp_path):
    found = measure(clip(speed, exposure_us, on, off), tmp_path)
    assert astuple(found) == pytest.approx((on, off), rel=0.2)


def test_a_very_sensitive_camera_is_not_taken_for_a_usual_one(tmp_path):
    found = sampled(clip(8, 30_000, on=0.025, off=0.03), tmp_path)
    assert astuple(found) == pytest.approx((0.025, 0.03), rel=0.3)


def test_an_automatic_exposure_does_not_mislead_the_fit(tmp_path):
    packets = [
        replace(each, image=(each.image * (0.85 if index % 4 else 1)).astype(np.uint8))
        if isinstance(each, Frame)
        else each
        for index, each in enumerate(clip())
    ]
    assert astuple(sampled(packets, tmp_path)) == pytest.approx((0.35, 0.28), rel=0.15)


@both_ways
def test_a_still_scene_keeps_the_sensor_files_thresholds_and_motion_corrects_them(
    measure, tmp_path
):
    known = Timing.stated(Config(), SensorCalibration("DAVIS", SIZE, 0.2, 0.18))
    assert measure(clip(speed=0), tmp_path, known) == Contrast(0.2, 0.18)
    (tmp_path / "a.aedat4").unlink(missing_ok=True)
    assert astuple(measure(clip(), tmp_path, known)) == pytest.approx((0.35, 0.28), rel=0.15)


@both_ways
def test_without_evidence_the_usual_thresholds_stand(measure, tmp_path):
    assert measure(clip(speed=0), tmp_path) == USUAL_CONTRAST


@both_ways
@pytest.mark.parametrize(("stated", "expected"), [(0.5, (0.5, 0.5)), ((0.1, 0.6), (0.1, 0.6))])
def test_stated_thresholds_win(measure, stated, expected, tmp_path):
    known = Timing.stated(Config(contrast=stated), SensorCalibration("DAVIS", SIZE, 0.2, 0.18))
    assert astuple(measure(clip(), tmp_path, known)) == expected


@pytest.mark.parametrize("stated", [0, 3, -0.2, float("nan"), (0.2, 0.2, 0.2), (), "high"])
def test_impossible_thresholds_are_refused(stated):
    with pytest.raises(EvliveError, match="one threshold or two"):
        Config(contrast=stated)


def test_the_option_reaches_the_picture_and_info_shows_the_fit(app, tmp_path):
    path = write(tmp_path / "a.aedat4", clip(8, 30_000), SIZE)
    ((timing,),) = (each["timing"] for each in json.loads(app("info", path, "--json").ok().out))
    found = Contrast(**timing["contrast"])
    assert f"contrast thresholds: {found}" in app("info", path).ok().out
    measured, same, other = (
        next(evlive.upscale(path, "edi", contrast=each)).image
        for each in (None, astuple(found), 0.1)
    )
    assert np.array_equal(measured, same) and not np.array_equal(measured, other)
    app("export", path, "-o", tmp_path / "out", "--model", "edi", "--contrast", "0.3,0.2").ok()
