from dataclasses import replace

import cv2
import dv_processing as dv
import numpy as np
import pytest

import evlive
from evlive.calibration_files.lens import Lens
from evlive.calibration_files.reading import read_lens
from evlive.calibration_files.sensor import SensorCalibration
from evlive.calibration_files.writing import as_dv
from evlive.packets import Frame, join_events, make_events, pick_events
from tests.support.files import (
    CAMERA,
    EPOCH_US,
    SIZE,
    events_in,
    filmed,
    frames_in,
    pngs,
    sweep,
    write,
)
from tests.support.optics import project

LENSES = [
    Lens(CAMERA, SIZE, (50, 52), (30.3, 25.1), "radial-tangential", (-0.3, 0.1, 0.002, -0.001)),
    Lens(CAMERA, SIZE, (50, 52), (30.3, 25.1), "equidistant", (-0.05, 0.01, 0, 0)),
]


def saved(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("options", [[], ["--undistort"]])
@pytest.mark.parametrize("lens", LENSES)
def test_exported_intrinsics_project_a_point_to_where_the_image_shows_it(
    app, tmp_path, lens, options
):
    point = np.array([[0.33, -0.2, 1.0]])
    x, y = project(lens, point)[0]
    rows, columns = np.indices(SIZE[::-1])
    spot = np.rint(40 + 180 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4)).astype(np.uint8)
    source = write(tmp_path / "a.aedat4", [Frame(spot, 40_000 * k, 1000) for k in range(3)])
    app(
        "export",
        source,
        "-o",
        tmp_path / "out",
        "--calibration",
        saved(tmp_path / "lens.json", as_dv(lens)),
        "--sharpen=1",
        *options,
    ).ok()
    exported = read_lens(tmp_path / "out/intrinsics.json")
    moments = cv2.moments(np.maximum(pngs(tmp_path / "out")[-1].astype(np.float32) - 60, 0))
    shown = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert np.linalg.norm(project(exported, point)[0] - shown) < 0.25
    assert any(exported.coefficients) != bool(options)
    assert dv.camera.CalibrationSet.LoadFromFile(
        str(tmp_path / "out/intrinsics.json")
    ).getCameraCalibration("C0").resolution == (256, 192)
    colmap = (tmp_path / "out/cameras.txt").read_text().splitlines()[1].split()
    assert list(map(float, colmap[2:8])) == pytest.approx([256, 192, 200, 208, 4 * 30.8, 4 * 25.6])


def test_a_sensor_file_masks_hot_pixels_and_corrects_the_offset(tmp_path):
    packets = filmed(sweep(5), 3, 20_000)
    clean = events_in(packets)
    clean = pick_events(clean, (clean["x"] != 9) | (clean["y"] != 9))
    faulty = join_events([clean, make_events([EPOCH_US - 100], 9, 9, 1)])
    faulty = pick_events(faulty, faulty["timestamp"].argsort(kind="stable"))
    faulty["timestamp"] += 3000
    file = saved(
        tmp_path / "sensor.json",
        SensorCalibration(CAMERA, SIZE, offset_us=3000, hot_pixels=((9, 9),)).to_json(),
    )
    good, bad = (
        write(tmp_path / f"{k}.aedat4", [events, *frames_in(packets)])
        for k, events in enumerate([clean, faulty])
    )
    expected, corrected, uncorrected = (
        np.array([each.image for each in frames])
        for frames in (
            evlive.upscale(good),
            evlive.upscale(bad, calibration=file),
            evlive.upscale(bad),
        )
    )
    assert (corrected == expected).all() and (uncorrected != expected).any()


def test_another_resolution_is_refused_and_another_serial_pointed_out(app, take, tmp_path):
    def export(*options):
        return app(
            "export", take, "-o", tmp_path / "a.mkv", "--overwrite", "--model", "bicubic", *options
        )

    export("--calibration", saved(tmp_path / "a.json", as_dv(LENSES[0].scaled(2)))).refused(
        "128x96", "64x48"
    )
    export("--undistort").refused("needs a lens file")
    other = saved(tmp_path / "b.json", as_dv(replace(LENSES[0], name="DAVIS346_00000999")))
    assert "serial number 00000999" in export("--calibration", other).ok().err
    assert read_lens(tmp_path / "a.mkv.intrinsics.json").size == (256, 192)
    export("--calibration", other, "--calibration", other).refused("second file")


@pytest.mark.parametrize(
    ("model", "coefficients"),
    [("radial-tangential", (-0.35, 0.2, 0, 0, -1.2)), ("equidistant", (-1.2, 0, 0, 0))],
)
def test_a_distortion_that_folds_back_draws_nothing_twice(tmp_path, caplog, model, coefficients):
    lens = Lens(CAMERA, SIZE, (40, 40), (31.5, 23.5), model, coefficients)
    rows, columns = np.indices(SIZE[::-1])
    cone = np.rint(20 + 5 * np.hypot(columns - 31.5, rows - 23.5)).astype(np.uint8)
    source = write(tmp_path / "a.aedat4", [Frame(cone, 0, 1000)])
    file = saved(tmp_path / "lens.json", as_dv(lens))
    (result,) = evlive.upscale(source, "bicubic", calibration=file, undistort=True)
    outwards = result.image[np.arange(96, 192), np.arange(96, 192) * 4 // 3].astype(int)
    shown = outwards[outwards > 0]
    assert 40 < len(shown) < 80 and not outwards[len(shown) :].any()
    assert (shown >= np.maximum.accumulate(shown) - 1).all()
    assert "folds back" in caplog.text


def test_a_pole_beside_a_zero_is_no_fold():
    lens = replace(LENSES[0], coefficients=(-4.001, 0, 0, 0, 0, -4, 0, 0))
    assert lens.folded_pixels().mean() < 0.03
    assert not any(each.folded_pixels().any() for each in LENSES)
