"""Calibration boards, and how their corners are found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array, Size

MIN_CHARUCO_CORNERS = 10
MIN_MARKERS = 4
LAYOUT_SQUARES = 0.25  # distortion moves a marker by less, and another layout by a whole square
REFINING_PIXELS = 6
REFINING_WIDTH = 1000  # frames are enlarged to about this, as a marker's cells get a pixel or two
SEARCH_WIDTH = 400  # and a chessboard is sought in frames reduced to no less than this
QUICK_SEARCH = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_FAST_CHECK


@dataclass(frozen=True)
class Sighting:
    on_board: Array  # (N, 3), in squares
    in_image: Array  # (N, 2)


class Board(Protocol):
    def find(self, image: Array) -> Sighting | None: ...


class Chessboard:
    def __init__(self, corners: Size) -> None:
        if min(corners) < 3:
            raise EvliveError("a chessboard needs at least 3x3 inner corners")
        self._corners = corners
        self._points = np.array(
            [(x, y, 0) for y in range(corners[1]) for x in range(corners[0])], np.float32
        )

    def find(self, image: Array) -> Sighting | None:
        shrink = max(image.shape[1] // SEARCH_WIDTH, 1)
        small = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        # The first is several times as fast; the second also finds dim and slanted boards.
        found, corners = cv2.findChessboardCorners(small, self._corners, flags=QUICK_SEARCH)
        if not found:
            found, corners = cv2.findChessboardCornersSB(small, self._corners)
        if not found:
            return None
        large, zoom = _enlarged(image)
        grid = (corners.reshape(*self._corners[::-1], 2) + 0.5) * shrink * zoom - 0.5
        square = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
        reach = int(np.clip(square / 2.5, 2, 3 * REFINING_PIXELS))
        smooth = cv2.GaussianBlur(large, (0, 0), reach / 6)  # it calms noise, and moves no corner
        return Sighting(self._points, _refined(smooth, grid, reach, zoom))


class Charuco:
    """`marker` is the markers' side over the squares'.

    The markers tell which way round the squares were counted, and whether the board was printed
    before OpenCV 4.6, which moved them on boards with an even number of rows.
    """

    def __init__(self, squares: Size, dictionary: str, marker: float) -> None:
        known = {
            name.removeprefix("DICT_").upper(): name
            for name in dir(cv2.aruco)
            if name.startswith("DICT_")
        }
        if (name := known.get(dictionary.upper().removeprefix("DICT_"))) is None:
            raise EvliveError(
                f"no marker dictionary {dictionary}; choose one of {', '.join(known)}"
            )
        markers = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
        if (
            min(squares) < 3
            or not 0 < marker < 1
            or squares[0] * squares[1] // 2 > len(markers.bytesList)
        ):
            raise EvliveError(
                "a ChArUco board needs 3x3 squares or more, markers smaller than them, "
                "and enough markers"
            )
        self._markers = cv2.aruco.ArucoDetector(markers)
        self._layouts = []
        for columns, rows in dict.fromkeys([squares, squares[::-1]]):
            for legacy in (False, True) if rows % 2 == 0 else (False,):
                board = cv2.aruco.CharucoBoard((columns, rows), 1, marker, markers)
                board.setLegacyPattern(legacy)
                self._layouts.append(board)

    def find(self, image: Array) -> Sighting | None:
        large, zoom = _enlarged(image)
        outlines, names, _ = self._markers.detectMarkers(large)
        if len(outlines) < MIN_MARKERS:
            return None
        board = max(self._layouts, key=lambda each: _agreement(each, outlines, names))
        corners, ids, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(
            large, markerCorners=outlines, markerIds=names
        )
        if ids is None or len(ids) < MIN_CHARUCO_CORNERS or board.checkCharucoCornersCollinear(ids):
            return None
        # Refined here, as versions of OpenCV disagree by half a pixel on where these corners are.
        in_image = _refined(large, corners, REFINING_PIXELS, zoom)
        on_board = np.reshape(board.getChessboardCorners(), (-1, 3))[ids.ravel().astype(int)]
        return Sighting(on_board, in_image)


def _enlarged(image: Array) -> tuple[Array, int]:
    zoom = min(max(round(REFINING_WIDTH / image.shape[1]), 1), 3)
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC), zoom


def _refined(large: Array, corners: Array, reach: int, zoom: int) -> Array:
    """Take corners in the enlarged image, and return exact ones in the frame."""
    until = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 30, 0.01
    rough = corners.reshape(-1, 1, 2).astype(np.float32)
    exact = cv2.cornerSubPix(large, rough, (reach, reach), (-1, -1), until)
    return (exact.reshape(-1, 2) + 0.5) / zoom - 0.5


def _agreement(board: cv2.aruco.CharucoBoard, outlines: Sequence[Array], names: Array) -> int:
    """Count the markers' corners that one view of this layout puts where they were seen."""
    places = np.array(board.getObjPoints())
    known = [k for k, name in enumerate(names.ravel()) if name < len(places)]
    if len(known) < MIN_MARKERS:
        return 0
    on_board = np.concatenate([places[names.ravel()[k]][:, :2] for k in known])
    in_image = np.concatenate([outlines[k].reshape(-1, 2) for k in known])
    _, agreeing = cv2.findHomography(in_image, on_board, cv2.RANSAC, LAYOUT_SQUARES)
    return int(agreeing.sum())
