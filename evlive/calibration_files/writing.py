"""Writes lens files."""

import json
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import yaml

from evlive.calibration_files.lens import EQUIDISTANT, Lens
from evlive.errors import EvliveError


def as_dv(lens: Lens) -> str:
    """DV writes every value as a string."""
    lists = {
        "resolution": lens.size,
        "principalPoint": lens.centre,
        "focalLength": lens.focal,
        "distortionCoefficients": lens.coefficients,
        "transformationToC0": np.eye(4, dtype=int).ravel(),
    }
    camera = {
        "name": lens.name,
        "position": "unknown",
        "master": "true",
        "distortionModel": "equidistant" if lens.model == EQUIDISTANT else "radialTangential",
        **{key: list(map(str, numbers)) for key, numbers in lists.items()},
    }
    return json.dumps({"version": "2.0", "cameras": {"C0": camera}}, indent=4) + "\n"


def ros_distortion(lens: Lens) -> tuple[str, tuple[float, ...]]:
    """The model's name and its coefficients, as CameraInfo has them."""
    if lens.model == EQUIDISTANT:
        return "equidistant", lens.coefficients
    coefficients = lens.coefficients + (0.0,) * (len(lens.coefficients) == 4)
    return "plumb_bob" if len(coefficients) == 5 else "rational_polynomial", coefficients


def as_ros(lens: Lens) -> str:
    def matrix(values: Any) -> dict[str, Any]:
        rows = np.atleast_2d(values)
        return {"rows": len(rows), "cols": rows.shape[1], "data": rows.ravel().tolist()}

    model, coefficients = ros_distortion(lens)
    return _yaml(
        {
            "image_width": lens.size[0],
            "image_height": lens.size[1],
            "camera_name": lens.name,
            "camera_matrix": matrix(lens.matrix),
            "distortion_model": model,
            "distortion_coefficients": matrix(coefficients),
            "rectification_matrix": matrix(np.eye(3)),
            "projection_matrix": matrix(lens.matrix @ np.eye(3, 4)),
        }
    )


def as_kalibr(lens: Lens) -> str:
    if any(lens.coefficients[4:]):
        raise EvliveError(
            "Kalibr's model has no k3 to k6, and leaving them out would change the lens; "
            "write another format"
        )
    camera: dict[str, Any] = {
        "cam_overlaps": [],
        "camera_model": "pinhole",
        "intrinsics": [*lens.focal, *lens.centre],
        "distortion_model": "equidistant" if lens.model == EQUIDISTANT else "radtan",
        "distortion_coeffs": list(lens.coefficients[:4]),
        "resolution": list(lens.size),
        "rostopic": lens.topic,
    }
    if lens.camera_from_imu:
        camera["T_cam_imu"] = np.reshape(lens.camera_from_imu, (4, 4)).tolist()
    if lens.imu_shift_seconds:
        camera["timeshift_cam_imu"] = lens.imu_shift_seconds
    return _yaml({"cam0": camera})


def as_opencv(lens: Lens) -> str:
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("camera_name", lens.name)
    storage.write("image_width", lens.size[0])
    storage.write("image_height", lens.size[1])
    storage.write("fisheye_model", int(lens.model == EQUIDISTANT))
    storage.write("camera_matrix", lens.matrix)
    storage.write("distortion_coefficients", np.array(lens.coefficients)[:, None])
    return storage.releaseAndGetString()


def as_colmap(lens: Lens) -> str:
    """COLMAP's cameras.txt, where the centre of the first pixel is at (0.5, 0.5)."""
    coefficients = lens.coefficients
    if lens.model == EQUIDISTANT:
        model = "OPENCV_FISHEYE"
    elif not any(coefficients):
        model = "PINHOLE"
        coefficients = ()
    elif len(coefficients) == 4:
        model = "OPENCV"
    else:
        model = "FULL_OPENCV"
        coefficients = (*coefficients, 0.0, 0.0, 0.0)[:8]
    numbers = *lens.size, *lens.focal, *(each + 0.5 for each in lens.centre), *coefficients
    return f"# CAMERA_ID MODEL WIDTH HEIGHT PARAMS\n1 {model} {' '.join(map(str, numbers))}\n"


def _yaml(table: dict[str, Any]) -> str:
    return yaml.safe_dump(
        table, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200
    )


FORMATS: dict[str, Callable[[Lens], str]] = {
    "dv": as_dv,
    "ros": as_ros,
    "kalibr": as_kalibr,
    "opencv": as_opencv,
    "colmap": as_colmap,
}
