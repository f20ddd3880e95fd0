"""The same crop from several methods in a row, captioned as in a paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.figures.crop import Crop
from evlive.figures.text import LINE_HEIGHT, lettering, size_that_fits
from evlive.packets import Array, Size

MIN_SIDE = 480  # smaller panels are enlarged, so that a printer does not smooth their pixels
CAPTION_FRACTION = 1 / 11  # of a panel's width, at most
PAGE_FRACTION = 1 / 56  # of the strip's width: 9 pt where it spans a page
MIN_CAPTION = 24  # pixels
GUTTER_FRACTION = 1 / 50
PAPER = 255
MARK_COLOUR = 40, 40, 230  # BGR


@dataclass(frozen=True)
class Panel:
    caption: str
    image: Array  # grey or BGR
    pixel_exact: bool = True  # enlarged by repeating its pixels, which adds and hides nothing


def overview(caption: str, image: Array, crop: Crop, frame_size: Size) -> Panel:
    """The whole picture, with a box where the crop is."""
    scale = math.ceil(2 * MIN_SIDE / frame_size[0])
    size = frame_size[0] * scale, frame_size[1] * scale
    marked = _in_colour(cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))
    box = crop.x * scale, crop.y * scale, crop.width * scale, crop.height * scale
    cv2.rectangle(marked, box, MARK_COLOUR, max(size[1] // 150, 1))
    return Panel(caption, marked, pixel_exact=False)


def strip(panels: Sequence[Panel]) -> Array:
    """Panels may differ in scale. The strip is grey if they all are."""
    finest = max((each.image for each in panels if each.pixel_exact), key=len)
    height = len(finest) * math.ceil(MIN_SIDE / max(finest.shape[:2]))
    images = [_at_height(each, height) for each in panels]
    narrowest = min(image.shape[1] for image in images)
    wanted = min(
        narrowest * CAPTION_FRACTION, sum(image.shape[1] for image in images) * PAGE_FRACTION
    )
    size = min(
        size_that_fits(panel.caption, max(round(wanted), MIN_CAPTION), image.shape[1])
        for panel, image in zip(panels, images, strict=True)
    )
    columns = [
        np.vstack([image, _caption(panel.caption, size, image)])
        for panel, image in zip(panels, images, strict=True)
    ]
    gutter = np.full((len(columns[0]), math.ceil(narrowest * GUTTER_FRACTION)), PAPER, np.uint8)
    parts = [part for column in columns for part in (gutter, column)][1:]
    if any(part.ndim == 3 for part in parts):
        parts = [_in_colour(part) for part in parts]
    return np.hstack(parts)


def _at_height(panel: Panel, height: int) -> Array:
    image = panel.image
    width = round(image.shape[1] * height / len(image))
    smooth = cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC
    method = cv2.INTER_NEAREST_EXACT if panel.pixel_exact else smooth
    return cv2.resize(image, (width, height), interpolation=method)


def _caption(text: str, size: int, image: Array) -> Array:
    """A band to go under `image`."""
    width = image.shape[1]
    ink = lettering(text, size)[:, :width]
    top, left = size // 6, (width - ink.shape[1]) // 2
    band = np.full((top + round(LINE_HEIGHT * size), width), PAPER, np.uint8)
    band[top:, left : left + ink.shape[1]] = PAPER - ink
    return band if image.ndim == 2 else _in_colour(band)


def _in_colour(image: Array) -> Array:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
