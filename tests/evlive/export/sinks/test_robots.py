"""The ROS 2 bag and the EuRoC folder."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader

from evlive.packets import Frame
from tests.support.exports import (
    LENS,
    read_back,
    resting_imu,
    ros_messages,
    stamp_us,
    table,
)
from tests.support.files import (
    EPOCH_US,
    filmed,
    frames_in,
    shared,
    write,
)


@pytest.fixture
def source(tmp_path):
    """Its IMU starts after the first frame."""
    return write(
        tmp_path / "a.aedat4", [*filmed(), resting_imu(EPOCH_US + 20_000, EPOCH_US + 320_000)]
    )


def test_a_bag_has_the_imu_in_si_units_and_the_scaled_lens(quick, source, tmp_path, lens_file):
    bag = tmp_path / "a.mcap"
    quick(bag, "--calibration", lens_file, source=source).ok()
    samples = ros_messages(bag, "imu")
    assert list(map(stamp_us, samples)) == list(range(EPOCH_US + 20_000, EPOCH_US + 320_000, 1000))
    assert samples[0].linear_acceleration.y == pytest.approx(-9.81, abs=0.01)
    assert samples[0].angular_velocity.z == pytest.approx(np.pi / 2)
    assert samples[0].orientation_covariance[0] == -1
    infos = ros_messages(bag, "camera_info")
    assert list(map(stamp_us, infos)) == read_back(bag)[1]
    assert (infos[0].width, infos[0].height, infos[0].distortion_model) == (256, 192, "plumb_bob")
    assert infos[0].k == pytest.approx([200, 0, 122.7, 0, 208, 101.9, 0, 0, 1])
    assert infos[0].d == pytest.approx([*LENS.coefficients, 0])
    with AnyReader([bag]) as reader:
        assert reader.message_count == 300 + 8 + 8
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.aedat4", "a.mcap"]


def test_a_real_camera_at_rest_reads_gravity(quick, tmp_path):
    quick(tmp_path / "a.mcap", source=shared("recordings/street.aedat4")).ok()
    readings = [each.linear_acceleration for each in ros_messages(tmp_path / "a.mcap", "imu")]
    assert np.linalg.norm(
        np.mean([(each.x, each.y, each.z) for each in readings], 0)
    ) == pytest.approx(9.8, abs=0.3)


def test_colour_goes_into_a_bag_as_bgr(quick, tmp_path):
    image = np.full((48, 64, 3), (40, 90, 200), np.uint8)
    quick(tmp_path / "a.mcap", source=write(tmp_path / "a.aedat4", [Frame(image, 0, 1000)])).ok()
    (message,) = ros_messages(tmp_path / "a.mcap", "image_raw")
    assert (message.encoding, message.step, message.data[:3]) == ("bgr8", 768, bytes([40, 90, 200]))


def test_a_euroc_folder_has_what_slam_reads(quick, source, tmp_path, lens_file):
    quick(tmp_path / "out", "--format", "euroc", "--calibration", lens_file, source=source).ok()
    root = tmp_path / "out/mav0"
    header, first, *others = table(root / "imu0/data.csv")
    assert header[0].startswith("#") and len(header) == 7 and len(others) == 299
    assert int(first[0]) == 1000 * (EPOCH_US + 20_000)
    assert list(map(float, first[1:])) == pytest.approx([0, 0, np.pi / 2, 0, -9.80665, 0])
    camera = yaml.safe_load((root / "cam0/sensor.yaml").read_text())
    assert (camera["rate_hz"], camera["resolution"]) == (25, [256, 192])
    assert camera["intrinsics"] == pytest.approx([200, 208, 122.7, 101.9])
    assert camera["distortion_coefficients"] == list(LENS.coefficients)
    assert yaml.safe_load((root / "imu0/sensor.yaml").read_text())["rate_hz"] == 1000
    within_the_imu = [row[0] for row in table(root / "cam0/data.csv")[2:]]
    assert (tmp_path / "out/times.txt").read_text().split() == within_the_imu


def test_what_slam_would_miss_is_told(quick, tmp_path):
    told = quick(tmp_path, "--format", "euroc").ok().err
    assert "no IMU samples" in told and "no intrinsics" in told
    assert not (tmp_path / "mav0/imu0").exists()


def test_time_rises_across_a_reset_of_the_clock_and_the_imu_keeps_step(quick, tmp_path):
    packets = []
    for start_us in 9_000_000, 1_000_000:
        frames = enumerate(frames_in(filmed(frames=3)))
        packets += [replace(frame, timestamp_us=start_us + 40_000 * k) for k, frame in frames]
        packets.append(resting_imu(start_us, start_us + 120_000))
    bag = tmp_path / "a.mcap"
    assert "shifted" in quick(bag, source=write(tmp_path / "a.aedat4", packets)).ok().err
    assert read_back(bag)[1] == list(range(9_005_000, 9_240_000, 40_000))
    assert list(map(stamp_us, ros_messages(bag, "imu"))) == list(range(9_000_000, 9_240_000, 1000))
