"""Small operations on images: reading them, and making one of a network's output."""

import re
from pathlib import Path

import cv2
import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array

# A tile this many blocks wide that is all black or all white, where the frame is not, is a fault.
FAULT_TILE = np.ones((5, 5), np.uint8)
NOT_BLACK, NOT_WHITE = 10, 200
PICTURES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
READ_MODES = {None: cv2.IMREAD_ANYCOLOR, True: cv2.IMREAD_COLOR, False: cv2.IMREAD_GRAYSCALE}


def pictures_in(folder: Path) -> list[Path]:
    """Return them in the order of their numbers, so that 2.png comes before 10.png."""
    files = [each for each in folder.iterdir() if not each.name.startswith(".")]
    return sorted(
        (each for each in files if each.suffix.lower() in PICTURES),
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name),
    )


def read_picture(path: Path, colour: bool | None = None) -> Array:
    """Return 8-bit BGR or grey; by default, whichever the file holds."""
    data = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(data, READ_MODES[colour]) if len(data) else None
    if picture is None:
        raise EvliveError(f"{path} is not a picture that can be decoded; remove it")
    return picture


def unfolded(result: Array, block: int) -> Array:
    """(H, W, colours block^2) -> a new (H block, W block, colours) array."""
    if block == 1:
        return result.copy()
    height, width, channels = result.shape
    if channels == block**2:  # each row of a block moves as one word, which is many times faster
        rows = np.ascontiguousarray(result).view(f"V{block}").transpose(0, 2, 1)
        return np.array(rows, order="C").view(np.uint8).reshape(height * block, width * block, 1)
    blocks = result.reshape(height, width, -1, block, block)
    return np.array(blocks.transpose(0, 3, 1, 4, 2), order="C").reshape(
        height * block, width * block, -1
    )


def looks_broken(result: Array, frame: Array) -> bool:
    """Values that are not finite leave the graph as 0 or 255, and spread. `frame` is the tensor."""
    sample = np.ascontiguousarray(result[..., 0])
    black, white = cv2.dilate(sample, FAULT_TILE) == 0, cv2.erode(sample, FAULT_TILE) == 255
    if not (black.any() or white.any()):
        return False
    measured = 255 * cv2.resize(frame[0], sample.shape[::-1], interpolation=cv2.INTER_AREA)
    darkest, brightest = cv2.erode(measured, FAULT_TILE), cv2.dilate(measured, FAULT_TILE)
    return bool((darkest[black] >= NOT_BLACK).any() or (brightest[white] <= NOT_WHITE).any())


def enlarged(image: Array, scale: int, method: int = cv2.INTER_CUBIC) -> Array:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)


def like_frame(image: Array, frame: Array, scale: int) -> Array:
    """Crop the padding from (H, W, 1 or 3 as RGB), and give it the frame's colours."""
    image = image[: frame.shape[0] * scale, : frame.shape[1] * scale]
    if image.shape[2] == 3:
        return cv2.cvtColor(image, cv2.COLOR_RGB2BGR if frame.ndim == 3 else cv2.COLOR_RGB2GRAY)
    if frame.ndim == 2:
        return np.ascontiguousarray(image[..., 0])
    _, *chroma = cv2.split(cv2.cvtColor(frame, cv2.COLOR_BGR2YCrCb))
    coloured = cv2.merge([np.ascontiguousarray(image), *(enlarged(each, scale) for each in chroma)])
    return cv2.cvtColor(coloured, cv2.COLOR_YCrCb2BGR)


def grey(image: Array) -> Array:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def block_means(image: Array, side: int) -> Array:
    """Average square blocks. What is left over at the right and the bottom is dropped."""
    whole = image[: len(image) // side * side, : image.shape[1] // side * side]
    return cv2.resize(whole, None, fx=1 / side, fy=1 / side, interpolation=cv2.INTER_AREA)
