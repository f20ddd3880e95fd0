"""What a tracker in the caller's own loop needs: results in time, intrinsics and the IMU."""

import numpy as np
import pytest

import evlive
from evlive.calibration_files.lens import Lens
from evlive.calibration_files.writing import as_dv
from evlive.recordings.units import imu_readings
from tests.support.files import CAMERA, EPOCH_US, SIZE, filmed, frames_in, write


@pytest.mark.parametrize(("max_wait", "frames_late"), [(0, 0), (0.1, 3), (0.12, 3), (None, 8)])
def test_max_wait_limits_how_late_results_come_without_events(max_wait, frames_late):
    upscaler = evlive.Upscaler(SIZE, "bicubic", max_wait=max_wait)
    counts = [len(upscaler.push(frame)) for frame in frames_in(filmed())]
    assert counts == [0] * frames_late + [1] * (8 - frames_late)
    assert len(upscaler.flush()) == frames_late


def test_events_that_come_within_max_wait_are_used():
    def images(**keywords):
        upscaler = evlive.Upscaler(SIZE, "edi", **keywords)
        results = [each for packet in filmed() for each in upscaler.push(packet)]
        return [each.image for each in results + upscaler.flush()]

    assert np.array_equal(images(max_wait=0.1), images())
    assert not np.array_equal(images(max_wait=0), images())


@pytest.mark.parametrize("max_wait", [-1, "0.1", float("nan")])
def test_a_wrong_max_wait_is_refused(max_wait):
    with pytest.raises(evlive.EvliveError, match="max_wait"):
        evlive.Upscaler(SIZE, "bicubic", max_wait=max_wait)


def test_a_result_has_the_intrinsics_of_its_image(take, tmp_path):
    lens = tmp_path / "lens.json"
    lens.write_text(as_dv(Lens(CAMERA, SIZE, (50, 51), (32, 24), "equidistant", (-0.2, 0, 0, 0))))
    assert next(evlive.upscale(take, "bicubic")).intrinsics is None
    for undistort, first_coefficient in (False, -0.2), (True, 0):
        results = evlive.upscale(take, "bicubic", 2, calibration=lens, undistort=undistort)
        intrinsics = next(results).intrinsics
        assert intrinsics.matrix.tolist() == [[100, 0, 64.5], [0, 102, 48.5], [0, 0, 1]]
        assert (intrinsics.size, intrinsics.coefficients[0]) == ((128, 96), first_coefficient)


def test_read_gives_the_imu_on_request_in_si_units(tmp_path):
    times = EPOCH_US + 1000 * np.arange(200)
    samples = imu_readings(times, np.tile([0, 0, 1], (200, 1)), np.tile([180, 0, 0], (200, 1)))
    take = write(tmp_path / "take.aedat4", [samples, *filmed()])
    assert not any(isinstance(each, evlive.Imu) for each in evlive.read(take))
    packets = list(evlive.read(take, imu=True))
    batches = [each for each in packets if isinstance(each, evlive.Imu)]
    assert np.concatenate([each.times_us for each in batches]).tolist() == times.tolist()
    assert np.allclose(batches[0].acceleration, (0, 0, 9.80665))
    assert np.allclose(batches[0].angular_velocity, (np.pi, 0, 0))
    upscaler = evlive.Upscaler(SIZE, "bicubic")
    assert sum(len(upscaler.push(each)) for each in packets) + len(upscaler.flush()) == 8
