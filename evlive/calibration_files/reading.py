"""Reads other tools' calibrations: DV's JSON and XML, and ROS's, Kalibr's and OpenCV's YAML."""

import json
import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from evlive.calibration_files.lens import EQUIDISTANT, RADIAL_TANGENTIAL, Distortion, Lens
from evlive.calibration_files.sensor import ImuNoise
from evlive.errors import EvliveError, one_line
from evlive.packets import Array, Size

MAX_FILE_BYTES = 4 << 20
MAX_NUMBERS = 16
MAX_SHIFT_SECONDS = 2**32  # two clocks may have different epochs
OPENCV_COUNTS = 4, 5, 8, 12, 14  # of distortion coefficients
MODELS = {
    **dict.fromkeys(
        ["plumbbob", "radtan", "radialtangential", "rationalpolynomial", "none"], RADIAL_TANGENTIAL
    ),
    **dict.fromkeys(["equidistant", "equi", "fisheye"], EQUIDISTANT),
}
# The names that OpenCV's samples and tutorials use.
MATRIX_KEYS = "camera_matrix", "cameraMatrix", "K"
COEFFICIENT_KEYS = "distortion_coefficients", "distCoeffs", "dist_coeffs", "dist_coeff", "D"
SIZE_KEYS = "cameraResolution", "imageSize", "image_size", "resolution"

Table = dict[str, Any]


def read_document(path: Path) -> Table:
    """Parse a calibration file of any of the syntaxes, with every scalar of YAML left as text."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise EvliveError(
            f"{path} is over {MAX_FILE_BYTES >> 20} MB, so it is not a calibration file"
        )
    try:
        text = path.read_text("utf-8-sig").strip()
        if text.startswith("<"):
            if "<!DOCTYPE" in text:  # entities could expand without bound
                raise ValueError("it declares a document type")
            document = _xml_value(ElementTree.fromstring(text))
        elif text.startswith("{"):
            document = json.loads(text)
        else:
            # BaseLoader builds only strings, lists and tables, whatever the tags. OpenCV's
            # first line is not valid YAML.
            document = yaml.load(re.sub(r"^%YAML[: ].*(\n---)?", "", text), yaml.BaseLoader)
    except UnicodeDecodeError as error:
        raise EvliveError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, ElementTree.ParseError, yaml.YAMLError, RecursionError) as error:
        raise EvliveError(f"{path} cannot be parsed: {' '.join(str(error).split())}") from error
    if not isinstance(document, dict):
        raise EvliveError(f"{path} holds no calibration")
    return document


def read_lenses(path: Path) -> dict[str, Lens]:
    """Return a file's cameras under the names by which it lists them."""
    try:
        lenses = dict(_lenses(read_document(path)))
    except KeyError as error:
        raise EvliveError(f"{path} is not a whole calibration: it lacks {error.args[0]}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise EvliveError(f"{path} is not a usable calibration: {one_line(error)}") from error
    if not lenses:
        raise EvliveError(f"{path} holds no camera in DV's, ROS's, Kalibr's or OpenCV's format")
    return lenses


def read_lens(
    path: Path, wanted: str | None = None, option: str = "--camera", hint: str = ""
) -> Lens:
    """Of several cameras, take the one that is `wanted`, or else the one named `hint`."""
    lenses = read_lenses(path)
    matching = [lens for key, lens in lenses.items() if (wanted or hint) in (key, lens.name)]
    if len(matching) == 1:
        return matching[0]
    if len(lenses) == 1 and not wanted:
        return next(iter(lenses.values()))
    names = ", ".join(
        key if key == lens.name else f"{key} ({lens.name})" for key, lens in lenses.items()
    )
    lead = f"has no camera {wanted}, only" if wanted else "holds the cameras"
    raise EvliveError(f"{path} {lead} {names}; choose one with {option}")


def read_imu_noise(path: Path) -> ImuNoise | None:
    """Read the file that Kalibr takes, or the one that it writes. Any other gives None."""
    document = read_document(path)
    table = document.get("imu0", document)
    names = [each.name for each in fields(ImuNoise)]
    if not isinstance(table, dict) or table.keys().isdisjoint(names):
        return None
    try:
        return ImuNoise(*(_exactly(1, table, name)[0] for name in names))
    except KeyError as error:
        raise EvliveError(f"{path} is not a whole IMU file: it lacks {error.args[0]}") from error
    except ValueError as error:
        raise EvliveError(f"{path} is not a usable IMU file: {error}") from error


def _lenses(document: Table) -> Iterator[tuple[str, Lens]]:
    if _has_matrix(document):
        lens = _matrix_lens(document.get("camera_name") or "camera", document, document)
        yield lens.name, lens
    for key, table in document.get("cameras", {}).items():
        yield key, _dv_lens(table.get("name") or key, table)
    for key, table in document.items():
        if isinstance(table, dict) and _has_matrix(table):
            yield key, _matrix_lens(key, table, document)
        elif isinstance(table, dict) and "intrinsics" in table:
            yield key, _kalibr_lens(key, table)


def _has_matrix(table: Table) -> bool:
    return any(key in table for key in MATRIX_KEYS)


def _matrix_lens(name: str, table: Table, document: Table) -> Lens:
    """ROS and OpenCV agree on all but how they name the distortion."""
    flags = (str(document.get(key, 0)).lower() for key in ("use_fisheye_model", "fisheye_model"))
    fisheye = any(flag in ("1", "true") for flag in flags)
    model = _model(table.get("distortion_model") or ("equidistant" if fisheye else "radtan"))
    matrix_key, coefficient_key = (
        next((key for key in keys if key in table), keys[0])
        for keys in (MATRIX_KEYS, COEFFICIENT_KEYS)
    )
    fx, skew, cx, zero, fy, cy, *last_row = _exactly(9, table, matrix_key)
    if skew or zero or last_row != [0, 0, 1]:
        raise ValueError("the camera matrix must be [fx 0 cx, 0 fy cy, 0 0 1]")
    if size_key := next((key for key in SIZE_KEYS if key in table), None):
        size = _size(_numbers(table, size_key))
    else:
        size = _size(np.append(_numbers(table, "image_width"), _numbers(table, "image_height")))
    return Lens(str(name), size, (fx, fy), (cx, cy), model, _coefficients(table, coefficient_key))


def _kalibr_lens(name: str, table: Table) -> Lens:
    if table.get("camera_model", "pinhole").lower() != "pinhole":
        raise ValueError(
            f"{name} is of the model {table['camera_model']}, and only pinhole is known"
        )
    fx, fy, cx, cy = _exactly(4, table, "intrinsics")
    size = _size(_numbers(table, "resolution"))
    model = _model(table["distortion_model"])
    coefficients = _coefficients(table, "distortion_coeffs")
    topic = str(table.get("rostopic") or Lens.topic)
    (shift,) = _exactly(1, table, "timeshift_cam_imu") if "timeshift_cam_imu" in table else [0.0]
    if not abs(shift) < MAX_SHIFT_SECONDS:
        raise ValueError("timeshift_cam_imu must be a number of seconds")
    pose = _camera_from_imu(table)
    return Lens(name, size, (fx, fy), (cx, cy), model, coefficients, topic, pose, shift)


def _camera_from_imu(table: Table) -> tuple[float, ...] | None:
    """Kalibr writes T_cam_imu. OpenVINS's files of the same layout may hold its inverse."""
    key = next((key for key in ("T_cam_imu", "T_imu_cam") if key in table), None)
    if key is None:
        return None
    pose = np.reshape(_exactly(16, table, key), (4, 4))
    rotation = pose[:3, :3]
    is_rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) and np.allclose(
        pose[3], [0, 0, 0, 1]
    )
    if not (is_rigid and np.isfinite(pose).all() and np.linalg.det(rotation) > 0):
        raise ValueError(f"{key} must be a rotation and a translation")
    return tuple((pose if key == "T_cam_imu" else np.linalg.inv(pose)).ravel().tolist())


def _dv_lens(name: str, table: Table) -> Lens:
    (fx, fy), (cx, cy) = (_exactly(2, table, key) for key in ("focalLength", "principalPoint"))
    size = _size(_numbers(table, "resolution"))
    model = _model(table["distortionModel"])
    return Lens(
        str(name), size, (fx, fy), (cx, cy), model, _coefficients(table, "distortionCoefficients")
    )


def _exactly(count: int, table: Table, key: str) -> list[float]:
    if len(numbers := _numbers(table, key)) != count:
        raise ValueError(f"{key} must have {count} numbers, not {len(numbers)}")
    return list(numbers.tolist())


def _coefficients(table: Table, key: str) -> tuple[float, ...]:
    """Zeros at the end say nothing: OpenCV writes 14 numbers for its rational model of 8."""
    numbers = tuple(_numbers(table, key).tolist()) or (0.0,) * 4
    if len(numbers) not in OPENCV_COUNTS:
        return numbers
    if any(numbers[8:]):
        raise ValueError(
            "it has thin-prism or tilt terms, which the other formats cannot hold; "
            "calibrate without them"
        )
    return next(numbers[:count] for count in OPENCV_COUNTS if not any(numbers[count:]))


def _model(name: str) -> Distortion:
    if (model := MODELS.get(re.sub(r"[-_ ]", "", name.lower()))) is None:
        raise ValueError(
            f"its distortion model is {name}; only radial-tangential and equidistant are known"
        )
    return model


def _size(numbers: Array) -> Size:
    if len(numbers) != 2 or not np.isfinite(numbers).all() or (numbers % 1).any():
        raise ValueError("the resolution must be two whole numbers")
    return int(numbers[0]), int(numbers[1])


def _numbers(table: Table, key: str) -> Array:
    """Read a number, a list, a list of rows, or a matrix's `data`."""
    value = table[key]["data"] if isinstance(table[key], dict) else table[key]
    rows = value if isinstance(value, list) else str(value).split()
    items = [
        item
        for row in rows[: MAX_NUMBERS + 1]
        for item in (row if isinstance(row, list) else [row])
    ]
    if len(items) > MAX_NUMBERS:
        raise ValueError(f"{key} holds too many numbers")
    try:
        return np.array([float(item) for item in items])
    except (ValueError, TypeError) as error:
        raise ValueError(f"{key} must hold numbers only ({error})") from error


def _xml_value(element: ElementTree.Element) -> Any:
    return {child.tag: _xml_value(child) for child in element} or (element.text or "").strip()
