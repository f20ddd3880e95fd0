"""Draws the views of one display frame, each with the values that its colours stand for."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.images import enlarged, grey
from evlive.packets import Array, events_between
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.views import View

DIFFERENCE_GAIN = 4
DISAGREEMENT_FULL_SCALE = 16  # grey levels
COUNT_FULL_SCALE = 8  # events of one polarity in a pixel
ON_COLOUR, OFF_COLOUR = (255, 170, 60), (50, 130, 255)  # BGR: blue and orange
BACKDROP_DIVISOR = 6  # of the frame behind the events

FRAME_SPAN, EXPOSURE_SPAN = "One frame", "The exposure"
SPANS_US = {f"{ms} ms": 1000 * ms for ms in (1, 2, 5, 10, 20, 50, 100)}
SPANS = FRAME_SPAN, EXPOSURE_SPAN, *SPANS_US
LONGEST_SPAN_US = max(SPANS_US.values())


@dataclass(frozen=True)
class Legend:
    """A colour bar."""

    colours: Array  # BGR, (1, steps, 3), from left to right
    low: str
    high: str
    unit: str


@dataclass(frozen=True)
class Picture:
    image: Array  # grey or BGR, at the sensor's resolution or a multiple of it
    values: Array  # of the same height and width
    wording: Callable[[Array], str]  # of one pixel's values
    legend: Legend | None = None

    def reading(self, across: float, down: float) -> str:
        """The place is given as fractions of the width and the height."""
        height, width = self.values.shape[:2]
        return self.wording(self.values[int(down * height), int(across * width)])


def _count_colours() -> Array:
    """By ON count and OFF count. A single event is already plain to see."""
    strength = np.append(0, np.linspace(0.42, 1, COUNT_FULL_SCALE))[:, None]
    colours = (strength * ON_COLOUR)[:, None] + (strength * OFF_COLOUR)[None]
    both = np.minimum(
        strength[:, None], strength[None]
    )  # which adds up to grey, and must not glare
    return (colours / (1 + both)).clip(0, 255).astype(np.uint8)


def _heat(error: Array) -> Array:
    scaled = cv2.convertScaleAbs(error, alpha=255 / DISAGREEMENT_FULL_SCALE)
    return cv2.applyColorMap(scaled, cv2.COLORMAP_INFERNO)


COUNT_COLOURS = _count_colours()
EVENTS_LEGEND = Legend(
    np.concatenate([COUNT_COLOURS[0, :0:-1], COUNT_COLOURS[:, 0]])[None],
    f"{COUNT_FULL_SCALE} OFF",
    f"{COUNT_FULL_SCALE} ON",
    "events",
)
DIFFERENCE_LEGEND = Legend(
    cv2.cvtColor(np.arange(256, dtype=np.uint8)[None], cv2.COLOR_GRAY2BGR),
    f"-{128 // DIFFERENCE_GAIN}",
    f"+{128 // DIFFERENCE_GAIN}",
    "grey levels",
)
DISAGREEMENT_LEGEND = Legend(
    _heat(np.arange(DISAGREEMENT_FULL_SCALE + 1, dtype=np.uint8)[None]),
    "0",
    str(DISAGREEMENT_FULL_SCALE),
    "grey levels",
)


def span_of(displayed: DisplayFrame, span: str) -> tuple[int, int]:
    """The times between which events are counted: around the instant, as far as they have come."""
    lengths = {
        FRAME_SPAN: displayed.period_us,
        EXPOSURE_SPAN: displayed.frame.exposure_us,
    } | SPANS_US
    length_us = lengths[span] or SPANS_US["10 ms"]
    end_us = min(displayed.time_us + length_us - length_us // 2, displayed.events_end_us)
    return end_us - length_us, end_us


def is_ready(view: View, displayed: DisplayFrame) -> bool:
    if view.kind == "events":
        return not displayed.is_bare
    if view.model:
        return view.model in displayed.results
    return bool(displayed.results) or not view.needs_model


def draw(view: View, displayed: DisplayFrame, span: str = FRAME_SPAN) -> Picture:
    """Bicubic stands in for a result that is not ready."""
    frame = displayed.frame.image
    if view.kind == "raw":
        return _photo(_rectified(frame, displayed))
    if view.kind == "events":
        return _events(displayed, span)
    result = displayed.results.get(view.model or next(iter(displayed.results), ""))
    if view.kind == "bicubic" or result is None:
        result = enlarged(frame, displayed.scale)
    if view.is_photo:
        return _photo(_rectified(result, displayed))
    if view.kind == "difference":
        return _difference(grey(result), displayed)
    return _disagreement(grey(result), displayed)


def _rectified(image: Array, displayed: DisplayFrame) -> Array:
    is_measured = image.shape[:2] == displayed.frame.image.shape[:2]
    method = cv2.INTER_NEAREST if is_measured else cv2.INTER_CUBIC
    return displayed.calibration.rectified(image, displayed.frame, method)


def _photo(image: Array) -> Picture:
    return Picture(image, image, lambda value: " ".join(map(str, value.ravel()[::-1])))


def _difference(result: Array, displayed: DisplayFrame) -> Picture:
    frame = grey(displayed.frame.image)
    plain = enlarged(frame, len(result) // len(frame))
    difference = _rectified(cv2.subtract(result, plain, dtype=cv2.CV_16S), displayed)
    image = cv2.addWeighted(difference, DIFFERENCE_GAIN, difference, 0, 128, dtype=cv2.CV_8U)
    return Picture(image, difference, lambda value: f"{value:+d} levels", DIFFERENCE_LEGEND)


def _disagreement(result: Array, displayed: DisplayFrame) -> Picture:
    reduced = cv2.resize(result, displayed.frame.size, interpolation=cv2.INTER_AREA)
    error = _rectified(cv2.absdiff(reduced, grey(displayed.frame.image)), displayed)
    return Picture(_heat(error), error, lambda value: f"off by {value}", DISAGREEMENT_LEGEND)


def _events(displayed: DisplayFrame, span: str) -> Picture:
    width, height = displayed.frame.size
    totals = np.zeros(height * width * 2, np.float32)
    for batch in displayed.events:
        events = events_between(batch, *span_of(displayed, span))
        cells = 2 * (events["y"].astype(np.intp) * width + events["x"]) + events["polarity"]
        np.add.at(totals, cells, np.float32(1))
    counts = _rectified(totals.reshape(height, width, 2), displayed)
    off, on = cv2.split(np.minimum(counts, COUNT_FULL_SCALE).astype(np.uint8))
    colours = COUNT_COLOURS.reshape(-1, 3).take(on * np.uint8(COUNT_FULL_SCALE + 1) + off, axis=0)
    backdrop = _rectified(grey(displayed.frame.image) // BACKDROP_DIVISOR, displayed)
    image = cv2.max(colours, cv2.cvtColor(backdrop, cv2.COLOR_GRAY2BGR))
    return Picture(image, counts, "{0[1]:.0f} ON, {0[0]:.0f} OFF".format, EVENTS_LEGEND)
