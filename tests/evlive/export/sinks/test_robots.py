"""The ROS 2 bag and the EuRoC folder."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader

from evlive.calibration_files.reading import read_lens
from evlive.calibration_files.writing import as_kalibr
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
    SIZE,
    filmed,
    frames_in,
    shared,
    write,
)
from tests.support.formats import write_text


@pytest.fixture
def source(tmp_path):
    """Its IMU starts after the first frame."""
    return write(
        tmp_path / "a.aedat4", [*filmed(), resting_imu(EPOCH_US + 20_000, EPOCH_US + 320_000)]
    )


def sensor_yaml(folder, name):
    """OpenCV's first line is no YAML. Everything after it is."""
    path = folder / "mav0" / name / "sensor.yaml"
    first, rest = path.read_text().split("\n", 1)
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    fields = yaml.safe_load(rest)
    assert first == "%YAML:1.0" and list(storage.root().keys()) == list(fields)
    return fields


def listed_ms(folder):
    times = (folder / "times.txt").read_text().split()
    assert [row[0] for row in table(folder / "mav0/cam0/data.csv")[1:]] == times
    return [(int(each) // 1000 - EPOCH_US) // 1000 for each in times]


def with_imu(path, *spans_ms, gravity=1.0, frames=8):
    batches = [resting_imu(*(EPOCH_US + 1000 * each for each in span)) for span in spans_ms]
    for batch in batches:
        batch.records["accelerometerY"] *= gravity
    return write(path, [*filmed(frames=frames), *batches])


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
    camera = sensor_yaml(tmp_path / "out", "cam0")
    assert (camera["rate_hz"], camera["resolution"]) == (25, [256, 192])
    assert camera["intrinsics"] == pytest.approx([200, 208, 122.7, 101.9])
    assert camera["distortion_coefficients"] == list(LENS.coefficients)
    assert sensor_yaml(tmp_path / "out", "imu0")["rate_hz"] == 1000
    assert listed_ms(tmp_path / "out") == list(range(40, 320, 40))
    assert len(list((root / "cam0/data").iterdir())) == 8


def test_what_slam_would_miss_is_reported(quick, tmp_path):
    said = quick(tmp_path, "--format", "euroc").ok().err
    assert "no IMU samples" in said and "no intrinsics" in said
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


def test_a_kalibr_pose_and_time_shift_are_used(quick, source, tmp_path):
    camera_from_imu = np.eye(4)
    camera_from_imu[:3] = np.c_[cv2.Rodrigues(np.array([0.1, -1.5, 0.3]))[0], [0.01, 0.02, -0.06]]
    lens = replace(
        LENS, camera_from_imu=tuple(camera_from_imu.ravel().tolist()), imu_shift_seconds=0.023
    )
    (tmp_path / "chain.yaml").write_text(as_kalibr(lens))
    out = tmp_path / "out"
    said = quick(out, "--format", "euroc", "--calibration", tmp_path / "chain.yaml", source=source)
    assert "-23 ms" in said.ok().err
    body_from_camera = np.reshape(sensor_yaml(out, "cam0")["T_BS"]["data"], (4, 4))
    assert body_from_camera @ camera_from_imu == pytest.approx(np.eye(4))
    assert sensor_yaml(out, "imu0")["T_BS"]["data"] == np.eye(4).ravel().tolist()
    assert int(table(out / "mav0/imu0/data.csv")[1][0]) == 1000 * (EPOCH_US - 3000)
    assert listed_ms(out) == list(range(0, 320, 40))


def test_a_real_kalibr_file_keeps_its_imu_when_it_is_scaled(tmp_path):
    path = shared("calibrations/kalibr-camera-imu.yaml")
    scaled = yaml.safe_load(as_kalibr(read_lens(path).scaled(4)))["cam0"]
    original = yaml.safe_load(path.read_text())["cam0"]
    assert all(scaled[key] == original[key] for key in ("T_cam_imu", "timeshift_cam_imu"))


def test_a_hole_in_the_imu_is_reported_and_its_images_are_not_listed(quick, tmp_path):
    source = with_imu(tmp_path / "a.aedat4", (0, 100), (230, 320))
    assert (
        "1 hole without samples, of up to 131 ms" in quick(tmp_path / "a.mcap", source=source).err
    )
    assert "leave out 2 of 8" in quick(tmp_path / "out", "--format", "euroc", source=source).err
    assert listed_ms(tmp_path / "out") == [0, 40, 80, 120, 240, 280]
    assert sensor_yaml(tmp_path / "out", "imu0")["rate_hz"] == 1000


@pytest.mark.parametrize("part", [[], ["--start", 0.1, "--duration", 0.08]])
@pytest.mark.parametrize(
    ("span_ms", "cause"),
    [
        ((5000, 5320), "another clock: it starts 5.005 s after"),
        ((-90_000, -89_680), "another clock: it starts 89.995 s before"),
    ],
)
def test_an_imu_on_another_clock_is_named_and_costs_no_image(quick, tmp_path, span_ms, cause, part):
    source = with_imu(tmp_path / "a.aedat4", span_ms)
    said = quick(tmp_path / "out", "--format", "euroc", *part, source=source).ok().err
    assert cause in said and "no IMU samples" not in said
    assert len(listed_ms(tmp_path / "out")) == (2 if part else 8)


def test_an_imu_that_ends_early_is_reported(quick, tmp_path):
    said = quick(tmp_path / "a.mcap", source=with_imu(tmp_path / "a.aedat4", (0, 101))).ok().err
    assert "covers only 0.01 to 0.10 s of the frames' 0.28 s" in said


@pytest.mark.parametrize(
    ("gravity", "written", "cause"),
    [(1 / 9.81, 9.8, "saved in g"), (9.81, 9.8, "saved in m/s²"), (4, 39.2, "reads 39.2")],
)
def test_an_accelerometer_in_another_unit_is_converted_or_reported(
    quick, export, tmp_path, gravity, written, cause
):
    source = with_imu(tmp_path / "a.aedat4", (0, 320), gravity=gravity)
    assert cause in quick(tmp_path / "a.mcap", source=source).ok().err
    assert cause in export(tmp_path / "plain.aedat4", "--plain", source=source).ok().err
    quick(tmp_path / "plain.mcap", source=tmp_path / "plain.aedat4").ok()
    for bag in "a.mcap", "plain.mcap":
        sample = ros_messages(tmp_path / bag, "imu")[0]
        assert sample.linear_acceleration.y == pytest.approx(-written, abs=0.1)


def test_a_free_fall_is_not_taken_for_another_unit(quick, tmp_path):
    imu = resting_imu(EPOCH_US, EPOCH_US + 640_000)
    imu.records["accelerometerY"][:160] = -0.1
    source = write(tmp_path / "a.aedat4", [*filmed(frames=16), imu])
    assert "IMU" not in quick(tmp_path / "a.mcap", "--duration", 0.1, source=source).ok().err


NOISE = {
    "accelerometer_noise_density": 0.006,
    "accelerometer_random_walk": 0.0002,
    "gyroscope_noise_density": 0.0004,
    "gyroscope_random_walk": 4e-06,
}


@pytest.mark.parametrize(
    "document",
    [NOISE | {"update_rate": 200.0}, {"imu0": NOISE}, yaml.safe_load(as_kalibr(LENS)) | NOISE],
)
def test_the_noise_figures_come_from_kalibrs_imu_file(quick, source, tmp_path, document):
    (tmp_path / "imu.yaml").write_text(yaml.safe_dump(document))
    out = tmp_path / "out"
    quick(out, "--format", "euroc", "--calibration", tmp_path / "imu.yaml", source=source).ok()
    assert sensor_yaml(out, "imu0").items() >= (NOISE | {"rate_hz": 1000}).items()
    assert ("intrinsics" in sensor_yaml(out, "cam0")) == ("cam0" in document)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"gyroscope_noise_density": 0.1}, "lacks gyroscope_random_walk"),
        (NOISE | {"gyroscope_random_walk": -1}, "not negative"),
        ({"T_cam_imu": (2 * np.eye(4)).tolist()}, "a rotation and a translation"),
        ({"timeshift_cam_imu": "nan"}, "a number of seconds"),
    ],
)
def test_a_wrong_imu_calibration_is_refused(quick, tmp_path, document, cause):
    if document.keys().isdisjoint(NOISE):
        document = {"cam0": yaml.safe_load(as_kalibr(LENS))["cam0"] | document}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(document))
    quick(tmp_path / "out", "--calibration", tmp_path / "a.yaml").refused(cause)


def test_a_converted_unit_is_reported_in_a_super_resolved_copy_too(quick, tmp_path):
    imu = resting_imu(EPOCH_US, EPOCH_US + 320_000)
    imu.records["accelerometerY"] /= 9.81
    write_text(tmp_path / "take", [*filmed(), imu], SIZE)
    said = quick(tmp_path / "a.aedat4", source=tmp_path / "take").ok().err
    assert said.count("saved in g") == 1
