from dataclasses import replace

import cv2
import dv_processing as dv
import numpy as np
import pytest
import yaml

from evlive.calibration_files.lens import Lens
from evlive.calibration_files.reading import read_lens, read_lenses
from evlive.calibration_files.writing import FORMATS
from tests.support.files import shared

LENS = Lens(
    "left: #1",
    (346, 260),
    (250.5, 251.25),
    (170.0, 131.5),
    "radial-tangential",
    (-0.3, 0.1, 0.001, -2e-5),
)
ROS = """image_width: 346
image_height: 260
camera_name: "left: #1"
camera_matrix: {rows: 3, cols: 3, data: [250.5, 0, 170, 0, 251.25, 131.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients:
  data: [-0.3, 0.1, 0.001, -0.00002]
"""
SUFFIXES = {"dv": "json", "ros": "yaml", "kalibr": "yaml", "opencv": "yml"}


@pytest.mark.parametrize(
    ("name", "focal", "model"),
    [
        ("dv-davis346.xml", 325.742, "radial-tangential"),
        ("kalibr-camera-imu.yaml", 248.778, "radial-tangential"),
        ("kalibr-stereo.yaml", 249.693, "radial-tangential"),
        ("opencv-folds-back.yaml", 255, "radial-tangential"),
        ("opencv-interactive.yaml", 255, "radial-tangential"),
        ("opencv-rational.yaml", 255, "radial-tangential"),
        ("ros-davis240c.yaml", 196.639, "radial-tangential"),
        ("ros-davis346-equidistant.yaml", 226.380, "equidistant"),
    ],
)
def test_users_files_load(name, focal, model):
    lens = next(iter(read_lenses(shared("calibrations") / name).values()))
    assert (lens.focal[0], lens.model) == (pytest.approx(focal, abs=1e-3), model)


def test_a_file_that_dv_wrote_reads_as_its_source(tmp_path):
    source = shared("calibrations/dv-davis346.xml")
    dv.camera.CalibrationSet.LoadFromFile(str(source)).writeToFile(str(tmp_path / "dv.json"))
    ours, theirs = read_lens(source), read_lens(tmp_path / "dv.json")
    assert (theirs.name, theirs.size) == (ours.name, ours.size)
    assert (*theirs.centre, *theirs.coefficients) == pytest.approx(
        (*ours.centre, *ours.coefficients)
    )


@pytest.mark.parametrize("model", ["radial-tangential", "equidistant"])
@pytest.mark.parametrize("name", SUFFIXES)
def test_every_format_round_trips(calibrate, tmp_path, name, model):
    lens, out = replace(LENS, model=model), tmp_path / f"out.{SUFFIXES[name]}"
    (tmp_path / "in.json").write_text(FORMATS["dv"](lens))
    calibrate("convert", tmp_path / "in.json", "-o", out, "--format", name).ok()
    assert read_lens(out) == (replace(lens, name="cam0") if name == "kalibr" else lens)
    if name == "opencv":
        storage = cv2.FileStorage(str(out), cv2.FILE_STORAGE_READ)
        assert np.array_equal(storage.getNode("camera_matrix").mat(), lens.matrix)
    if name == "ros":
        assert yaml.safe_load(out.read_text())["distortion_coefficients"]["data"][:4] == list(
            lens.coefficients
        )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROS,
        ROS.replace("\n", "\r\n"),
        ROS.replace("0.001", "1e-3"),
        ROS.replace("-0.00002", "-2E-5, 0"),
        ROS.replace("-0.00002", "-0.00002" + ", 0" * 10),
        ROS.replace("image_width: 346\nimage_height: 260", "cameraResolution: [346, 260]"),
        "%YAML:1.0\n---\n" + ROS,
        "# mine\n\n" + ROS.replace("346", "346.0"),
    ],
)
def test_ordinary_variants_read_alike(tmp_path, text):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    assert read_lens(tmp_path / "a.yaml") == LENS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no calibration"),
        (ROS.replace("image_width: 346\n", ""), "image_width"),
        (ROS.replace("250.5", "250,5"), "9 numbers"),
        (ROS.replace("0.001", "nan"), "not finite"),
        (ROS.replace("-0.00002", "0, 0, 0, 0, 0, 0.1, 0, 0, 0"), "thin-prism"),
        (ROS.replace("plumb_bob", "fov"), "fov"),
        (ROS.replace("image_height", "\timage_height"), "line 2"),
        ("a: !!python/object/apply:builtins.print [ran]", "no camera"),
    ],
)
def test_a_bad_file_names_its_fault(calibrate, tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    outcome = calibrate("convert", tmp_path / "a.yaml", "-o", tmp_path / "b.json")
    outcome.refused("a.yaml", cause)
    assert not outcome.out


def test_scaling_follows_the_pixel_centres(calibrate, tmp_path):
    (tmp_path / "a.yaml").write_text(ROS)
    calibrate("convert", tmp_path / "a.yaml", "-o", tmp_path / "b.json", "--scale", 4).ok()
    assert read_lens(tmp_path / "b.json") == replace(
        LENS, size=(1384, 1040), focal=(1002, 1005), centre=(681.5, 527.5)
    )
    calibrate("convert", tmp_path / "a.yaml", "-o", tmp_path / "b.json").refused("--overwrite")
    calibrate("convert", tmp_path / "a.yaml", "-o", tmp_path / "b.xml").refused("cannot write .xml")


def test_several_cameras_are_named_and_one_is_chosen(calibrate, tmp_path):
    words = "convert", shared("calibrations/kalibr-stereo.yaml"), "-o", tmp_path / "b.json"
    calibrate(*words).refused("cam0, cam1", "--camera")
    calibrate(*words, "--camera", "cam1").ok()
    assert read_lens(tmp_path / "b.json").focal[0] == pytest.approx(258.614, abs=1e-3)


def test_the_rational_model_keeps_its_eight_coefficients(calibrate, tmp_path):
    (tmp_path / "a.yaml").write_text(ROS.replace("-0.00002", "0, 0, 0.5, -0.03, 0.001" + ", 0" * 6))
    calibrate("convert", tmp_path / "a.yaml", "-o", tmp_path / "b.yaml").ok()
    written = yaml.safe_load((tmp_path / "b.yaml").read_text())
    assert written["distortion_model"] == "rational_polynomial"
    assert written["distortion_coefficients"]["data"] == [-0.3, 0.1, 0.001, 0, 0, 0.5, -0.03, 0.001]


def test_kalibr_gets_a_topic_and_keeps_its_own(calibrate, tmp_path):
    def to_kalibr(text, name):
        (tmp_path / "in.yaml").write_text(text)
        calibrate("convert", tmp_path / "in.yaml", "-o", tmp_path / name, "--format", "kalibr").ok()
        return (tmp_path / name).read_text()

    first = to_kalibr(ROS, "a.yaml")
    assert yaml.safe_load(first)["cam0"]["rostopic"] == "/cam0/image_raw"
    second = to_kalibr(first.replace("/cam0/", "/dvs/"), "b.yaml")
    assert yaml.safe_load(second)["cam0"]["rostopic"] == "/dvs/image_raw"


def test_the_input_is_never_replaced(calibrate, tmp_path):
    (path := tmp_path / "a.yaml").write_text(ROS)
    calibrate("convert", path, "-o", path, "--overwrite", "--scale", 2).refused("is an input")
    assert path.read_text() == ROS
