"""Fits intrinsics and distortion to views of a board."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.boards import Sighting
from calibration.views import MIN_VIEWS, WHAT_TO_FILM
from evlive.calibration_files.lens import EQUIDISTANT, Distortion, Lens
from evlive.errors import EvliveError
from evlive.packets import Array, Size

MIN_TILT_DEGREES = (
    15  # between two views; with less, focal length and distance cannot be told apart
)
MAX_ERROR_PIXELS = 1.5
OUTLIER_RATIO = 2.5
UNTIL = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 200, 1e-10


@dataclass(frozen=True)
class LensFit:
    lens: Lens
    views: Sequence[Sighting]
    errors: list[Array]  # of each corner of each view, in pixels
    normals: Array

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(np.concatenate(self.errors) ** 2)))


def fit_lens(views: Sequence[Sighting], name: str, size: Size, model: Distortion) -> LensFit:
    try:
        fit = _fit(views, name, size, model)
        typical = np.median([errors.mean() for errors in fit.errors])
        good = [
            view
            for view, errors in zip(views, fit.errors, strict=True)
            if errors.mean() <= OUTLIER_RATIO * typical
        ]
        if MIN_VIEWS <= len(good) < len(views):
            fit = _fit(good, name, size, model)
    except (cv2.error, ValueError) as error:
        raise EvliveError(f"the views are too similar to fix a lens; {WHAT_TO_FILM}") from error
    tilt = np.degrees(np.arccos(np.abs(fit.normals @ fit.normals.T).min().clip(0, 1)))
    if tilt < MIN_TILT_DEGREES:
        raise EvliveError(
            f"the views are too similar: the board tilts by only {tilt:.0f} degrees; {WHAT_TO_FILM}"
        )
    if fit.rms > MAX_ERROR_PIXELS:
        raise EvliveError(
            f"no {model} lens fits ({fit.rms:.1f} px off); check that the board is flat, "
            "or try the other --distortion"
        )
    return fit


def _fit(views: Sequence[Sighting], name: str, size: Size, model: Distortion) -> LensFit:
    on_board = [view.on_board.astype(np.float32) for view in views]
    in_image = [view.in_image.astype(np.float32) for view in views]
    # Four coefficients, as every format holds those.
    _, matrix, coefficients, rotations, shifts = cv2.calibrateCamera(
        on_board, in_image, size, None, None, flags=cv2.CALIB_FIX_K3, criteria=UNTIL
    )
    project = cv2.projectPoints
    # Started from the pinhole fit, since its own first guess often diverges.
    if model == EQUIDISTANT:
        flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_RECOMPUTE_EXTRINSIC | cv2.CALIB_FIX_SKEW
        points = ([each[None].astype(float) for each in part] for part in (on_board, in_image))
        _, matrix, coefficients, rotations, shifts = cv2.fisheye.calibrate(
            *points, size, matrix, np.zeros(4), flags=flags, criteria=UNTIL
        )  # type: ignore[call-overload]
        project = cv2.fisheye.projectPoints  # type: ignore[assignment]
    errors = [
        np.linalg.norm(
            project(board[None].astype(float), rotation, shift, matrix, coefficients)[0].reshape(
                -1, 2
            )
            - seen,
            axis=1,
        )
        for board, seen, rotation, shift in zip(on_board, in_image, rotations, shifts, strict=True)
    ]
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    lens = Lens(name, size, (fx, fy), (cx, cy), model, tuple(coefficients.ravel()[:4].tolist()))
    return LensFit(
        lens, views, errors, np.array([cv2.Rodrigues(each)[0][:, 2] for each in rotations])
    )
