"""A label on the picture itself, and what the methods are called."""

from functools import lru_cache
from pathlib import PurePath
from typing import Final

import numpy as np

from evlive.config import split_model
from evlive.figures.text import lettering, size_that_fits
from evlive.models.architectures import NETWORKS
from evlive.packets import Array

RAW: Final = "raw"
TITLES = {
    RAW: "Raw pixels",
    "bicubic": "Bicubic",
    "edi": "EDI",
    **{name: architecture.title for name, architecture in NETWORKS.items()},
}
INTERPOLATED_NOTE = "interpolated, not measured"
SLOWED_NOTE = f"between frames: {INTERPOLATED_NOTE}"  # for all, where a note would flicker
NEAREST_NOTE = "nearest frame"
SIZE_FRACTION = 1 / 24  # of the picture's height
MIN_SIZE = 13
PLATE_OPACITY = 0.65


def title_of(method: str, without_events: bool = False) -> str:
    """Of a method as --model names it, such as "EvTexture++, base" of evtexture++:base."""
    model = split_model(method)[0]
    suffixes = method.removeprefix(model).split(":")[1:]
    suffixes += ["no-events"] * (without_events and model not in (RAW, "bicubic"))
    notes = (each.replace("no-", "no ") for each in dict.fromkeys(suffixes))
    return ", ".join([TITLES.get(model) or PurePath(model).name, *notes])


def draw_label(image: Array, text: str) -> None:
    """In the top left corner, white on a dark plate, so that it reads on any scene."""
    if not text.strip():
        return
    margin, kept, added = _plate(text, *image.shape[:2])
    corner = image[margin : margin + kept.shape[0], margin : margin + kept.shape[1]]
    planes = np.atleast_3d(corner)
    rows, columns = planes.shape[:2]
    planes[:] = planes * kept[:rows, :columns] + added[:rows, :columns]


@lru_cache(maxsize=16)
def _plate(text: str, height: int, width: int) -> tuple[int, Array, Array]:
    """Return its margin, the fraction of the picture that shows through, and the light it adds."""
    size = max(round(height * SIZE_FRACTION), MIN_SIZE)
    margin = size // 2
    size = size_that_fits(text, size, width - 4 * margin)
    ink = np.pad(lettering(text, size), ((0, 0), (margin, margin)))[..., None].astype(np.float32)
    return margin, (1 - PLATE_OPACITY) * (1 - ink / 255), ink + 0.5
