"""Calibration boards, and how their corners are found."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array, Size

MIN_CHARUCO_CORNERS = 10
MARKER_ZOOM = 3  # a DAVIS gives a marker's cells a pixel or two each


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
        found, corners = cv2.findChessboardCornersSB(
            image, self._corners, flags=cv2.CALIB_CB_ACCURACY
        )
        return Sighting(self._points, corners.reshape(-1, 2)) if found else None


class Charuco:
    """`marker` is the markers' side over the squares'."""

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
        self.board = cv2.aruco.CharucoBoard(squares, 1, marker, markers)
        self._detector = cv2.aruco.CharucoDetector(self.board)

    def find(self, image: Array) -> Sighting | None:
        large = cv2.resize(
            image, None, fx=MARKER_ZOOM, fy=MARKER_ZOOM, interpolation=cv2.INTER_CUBIC
        )
        corners, ids, _, _ = self._detector.detectBoard(large)
        if (
            ids is None
            or len(ids) < MIN_CHARUCO_CORNERS
            or self.board.checkCharucoCornersCollinear(ids)
        ):
            return None
        # Refined here, as versions of OpenCV disagree by half a pixel on where these corners are.
        until = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 30, 0.01
        corners = cv2.cornerSubPix(large, corners, (2 * MARKER_ZOOM,) * 2, (-1, -1), until)
        on_board = np.asarray(self.board.getChessboardCorners())[ids.ravel().astype(int)].reshape(
            -1, 3
        )
        return Sighting(on_board, (corners.reshape(-1, 2) + 0.5) / MARKER_ZOOM - 0.5)
