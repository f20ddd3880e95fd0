"""The pictures that a pane can show of one instant."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

import cv2
import numpy as np

from evlive.engine.windows import Window
from evlive.images import enlarged, grey
from evlive.packets import Array, events_between

DIFFERENCE_GAIN = 4
DISAGREEMENT_FULL_SCALE = 16  # grey levels
ON_COLOUR, OFF_COLOUR = (255, 170, 60), (50, 120, 255)  # BGR: blue and orange


@dataclass(frozen=True)
class View:
    """`model` names a result's network. Differences are those of the first network shown."""

    kind: Literal["raw", "bicubic", "result", "events", "difference", "disagreement"]
    model: str = ""

    @property
    def is_photo(self) -> bool:
        """Display gain and gamma apply to these."""
        return self.kind in ("raw", "bicubic", "result")

    @property
    def needs_network(self) -> bool:
        return self.kind in ("result", "difference", "disagreement")


TITLES = {
    "raw": "Raw pixels",
    "bicubic": "Bicubic",
    "events": "Events",
    "difference": "Difference from bicubic",
    "disagreement": "Disagreement with the frame",
}
NETWORK_TITLES = {"evtexture++": "EvTexture++", "efsr-net": "EFSR-Net"}
STANDARD_VIEWS = (
    View("raw"),
    View("bicubic"),
    *(View("result", name) for name in NETWORK_TITLES),
    View("events"),
    View("difference"),
    View("disagreement"),
)


def title_of(view: View) -> str:
    return TITLES.get(view.kind) or NETWORK_TITLES.get(view.model) or PurePath(view.model).name


def draw(view: View, window: Window, result: Array | None, scale: int) -> Array:
    """Return a grey or BGR picture, at the sensor's resolution or at `scale` times it."""
    frame = window.frame.image
    if view.kind == "raw":
        return frame
    if view.kind == "events":
        return _events(window)
    if view.kind == "bicubic":
        return enlarged(frame, scale)
    assert result is not None
    if view.kind == "result":
        return result
    if view.kind == "difference":
        plain = enlarged(grey(frame), result.shape[1] // frame.shape[1])
        return cv2.addWeighted(grey(result), DIFFERENCE_GAIN, plain, -DIFFERENCE_GAIN, 128)
    reduced = cv2.resize(grey(result), window.frame.size, interpolation=cv2.INTER_AREA)
    error = cv2.convertScaleAbs(
        cv2.absdiff(reduced, grey(frame)), alpha=255 / DISAGREEMENT_FULL_SCALE
    )
    return cv2.applyColorMap(error, cv2.COLORMAP_INFERNO)


def tone_table(gain: float, gamma: float) -> Array:
    return np.rint(255 * np.clip(gain * np.linspace(0, 1, 256), 0, 1) ** (1 / gamma)).astype(
        np.uint8
    )


def exposure_advice(image: Array) -> str:
    sample = image[::4, ::4]
    if np.count_nonzero(sample >= 250) > 0.25 * sample.size:
        return "Frames are saturated: shorten the exposure or close the iris."
    if np.count_nonzero(sample >= 40) < 0.05 * sample.size:
        return "Frames are very dark: lengthen the exposure or open the iris."
    return ""


def _events(window: Window) -> Array:
    events = events_between(window.events, window.start_us, window.frame.end_us)
    picture = cv2.cvtColor(grey(window.frame.image) // 3, cv2.COLOR_GRAY2BGR)
    picture[events["y"], events["x"]] = np.array([OFF_COLOUR, ON_COLOUR], np.uint8)[
        events["polarity"]
    ]
    return picture
