"""Picks sharp and varied views of a board from a recording."""

import cv2
import numpy as np
from tqdm.contrib.concurrent import thread_map

from calibration.boards import Board, Sighting
from evlive.errors import EvliveError
from evlive.images import grey
from evlive.packets import Array
from evlive.recordings.recording import Recording

MAX_FRAMES, MIN_VIEWS, MAX_VIEWS = 400, 8, 40
MIN_DISTANCE = 0.03  # between two views' outlines, over the image's width
MIN_SHARPNESS = 0.7  # of the sharper views'
WHAT_TO_FILM = (
    "film the board slowly, near and far, in every corner, and tilted about 30 degrees to each side"
)


def pick_views(recording: Recording, board: Board) -> list[Sighting]:
    seen = _sightings(recording, board)
    if not seen:
        raise EvliveError(
            "the board is in no frame; check its numbers (inner corners of a chessboard, "
            "squares of a "
            "ChArUco board), and film it whole, sharp and well lit"
        )
    least = MIN_SHARPNESS * np.percentile([sharpness for _, sharpness in seen], 80)
    sharp = [
        found for found, sharpness in sorted(seen, key=lambda pair: -pair[1]) if sharpness >= least
    ]
    outlines = np.array([_outline(each) for each in sharp]) / recording.info.size[0]
    picked: list[Sighting] = []
    distances = np.full(len(sharp), np.inf)
    # Always the one least like the rest.
    while len(picked) < MAX_VIEWS and distances.max() > MIN_DISTANCE:
        best = int(distances.argmax())
        picked.append(sharp[best])
        distances = np.minimum(distances, np.abs(outlines - outlines[best]).max(axis=1))
    if len(picked) < MIN_VIEWS:
        cause = "too few" if len(sharp) < MIN_VIEWS else "too similar"
        raise EvliveError(
            f"the views are {cause}: {len(sharp)} sharp ones, {len(picked)} of them distinct, "
            f"and {MIN_VIEWS} are needed; {WHAT_TO_FILM}"
        )
    return picked


def _sightings(recording: Recording, board: Board) -> list[tuple[Sighting, float]]:
    """Return where the board is and how sharp, in those frames that show it."""

    def look(number: int) -> tuple[Sighting, float] | None:
        frame = next(recording.frames_at([number]), None)
        if frame is None:
            return None
        if frame.size != recording.info.size:
            raise EvliveError("the frames are cropped; calibrate with the whole sensor")
        image = cv2.normalize(grey(frame.image), None, 0, 255, cv2.NORM_MINMAX)
        found = board.find(image)
        return (found, _sharpness(image, found)) if found else None

    numbers = np.unique(np.linspace(0, recording.frame_count - 1, MAX_FRAMES).astype(int)).tolist()
    looks = thread_map(
        look, numbers, max_workers=cv2.getNumberOfCPUs(), unit="frame", leave=False, disable=None
    )
    return [each for each in looks if each]


def _sharpness(image: Array, found: Sighting) -> float:
    """The board's steepest edges over its contrast, in its most blurred direction."""
    left, top, width, height = cv2.boundingRect(found.in_image)
    patch = image[max(top, 0) : top + height, max(left, 0) : left + width].astype(np.float32)
    steepest = min(np.percentile(np.abs(slope), 98) for slope in np.gradient(patch))
    return float(steepest / (patch.std() + 1))


def _outline(found: Sighting) -> Array:
    """How far the corners reach in eight directions, which does not depend on their order."""
    angles = np.arange(8) * np.pi / 4
    return (found.in_image @ np.array([np.cos(angles), np.sin(angles)])).max(axis=0)
