from dataclasses import replace

import cv2
import dv_processing as dv
import numpy as np
import pytest

from evlive.calibration_files.lens import Lens
from evlive.calibration_files.reading import read_lens
from tests.support.davis import Hardware
from tests.support.files import CAMERA, random_events, write
from tests.support.formats import START_US, WRITERS, imu_samples
from tests.support.optics import charuco, chessboard, film_board

PINHOLE = Lens(
    CAMERA, (346, 260), (255, 252), (178.2, 126.7), "radial-tangential", (-0.3, 0.1, 0.001, -0.002)
)
FISHEYE = Lens(
    CAMERA, (346, 260), (226, 227), (169.6, 133.7), "equidistant", (-0.048, 0.011, -0.02, 0.01)
)
BOARDS = {
    "--chessboard": ("9x6", chessboard((9, 6))),
    "--charuco": ("7x5", charuco((7, 5))),
}


@pytest.mark.parametrize("option", BOARDS)
@pytest.mark.parametrize("lens", [PINHOLE, FISHEYE], ids=lambda lens: lens.model)
def test_known_optics_are_found_within_two_pixels(calibrate, tmp_path, lens, option):
    size, board = BOARDS[option]
    path = write(tmp_path / "a.aedat4", film_board(lens, board, 24), lens.size)
    said = (
        calibrate(
            "lens", path, option, size, "--distortion", lens.model, "-o", tmp_path / "lens.json"
        )
        .ok()
        .out
    )
    found = dv.camera.CalibrationSet.LoadFromFile(str(tmp_path / "lens.json")).getCameraCalibration(
        "C0"
    )
    assert np.abs(found.getCameraMatrix() - lens.matrix).max() < 2
    assert (found.name, found.distortionModel.name) == (
        CAMERA,
        lens.model.upper().replace("-", "_"),
    )
    assert "reprojection error 0." in said and cv2.imread(str(tmp_path / "lens.png")).std() > 5


@pytest.mark.parametrize(("legacy", "typed"), [(True, "8x6"), (False, "8x6"), (True, "6x8")])
def test_a_charuco_board_of_either_layout_is_found(calibrate, tmp_path, legacy, typed):
    frames = film_board(PINHOLE, charuco((8, 6), legacy), 16)
    path = write(tmp_path / "a.aedat4", frames, PINHOLE.size)
    calibrate("lens", path, "--charuco", typed, "-o", tmp_path / "lens.json").ok()
    assert np.abs(read_lens(tmp_path / "lens.json").matrix - PINHOLE.matrix).max() < 2


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        ({"count": 4}, "too few"),
        ({"count": 12, "tilt": 0.01, "wander": 0.01}, "too similar"),
        ({"count": 16, "tilt": 0.01}, "too similar"),
    ],
)
def test_poor_views_are_refused_with_advice(calibrate, tmp_path, views, cause):
    path = write(
        tmp_path / "a.aedat4", film_board(PINHOLE, BOARDS["--chessboard"][1], **views), PINHOLE.size
    )
    calibrate("lens", path, "--chessboard", "9x6", "-o", tmp_path / "lens.json").refused(
        cause, "film the board"
    )
    assert not (tmp_path / "lens.json").exists()


def test_a_camera_is_filmed_and_its_take_kept(calibrate, desk, tmp_path):
    desk.append(Hardware("DAVIS240C"))
    outcome = calibrate(
        "lens",
        "--camera",
        "davis240c",
        "--duration",
        0.2,
        "--chessboard",
        "9x6",
        "-o",
        tmp_path / "lens.json",
    )
    assert outcome.status == 1 and "the board is in no frame" in outcome.err
    assert (tmp_path / "lens.aedat4").stat().st_size > 10_000


@pytest.fixture(scope="module")
def filmed_board():
    packets = []
    for frame in film_board(PINHOLE, BOARDS["--chessboard"][1], 10, wander=0.6):
        start_us = START_US + frame.timestamp_us
        packets.append(random_events(50, start_us, start_us + 40_000, PINHOLE.size))
        packets.append(replace(frame, timestamp_us=start_us))
        packets.append(imu_samples(start_us + 4000 * np.arange(10)))
    return packets


@pytest.mark.parametrize("name", WRITERS)
def test_a_lens_is_found_in_every_format(calibrate, tmp_path, filmed_board, name):
    path = WRITERS[name](tmp_path / "board", filmed_board, PINHOLE.size)
    calibrate("lens", path, "--chessboard", "9x6", "-o", tmp_path / "lens.json").ok()
    assert np.abs(read_lens(tmp_path / "lens.json").matrix - PINHOLE.matrix).max() < 1
