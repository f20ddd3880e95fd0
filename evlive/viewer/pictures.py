"""Draws the views of one moment, each with the values that its colours stand for."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.images import enlarged, grey
from evlive.packets import Array, events_between
from evlive.viewer.moment import Moment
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
        """The place is given as shares of the width and the height."""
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


def span_of(moment: Moment, span: str) -> tuple[int, int]:
    """The times between which events are counted: around the instant, as far as they have come."""
    lengths = {FRAME_SPAN: moment.period_us, EXPOSURE_SPAN: moment.frame.exposure_us} | SPANS_US
    length_us = lengths[span] or SPANS_US["10 ms"]
    end_us = min(moment.time_us + length_us - length_us // 2, moment.events_end_us)
    return end_us - length_us, end_us


def is_ready(view: View, moment: Moment) -> bool:
    if view.kind == "events":
        return not moment.is_bare
    if view.model:
        return view.model in moment.results
    return bool(moment.results) or not view.needs_model


def draw(view: View, moment: Moment, span: str = FRAME_SPAN) -> Picture:
    """Bicubic stands in for a result that is not ready."""
    frame = moment.frame.image
    if view.kind == "raw":
        return _photo(_rectified(frame, moment))
    if view.kind == "events":
        return _events(moment, span)
    result = moment.results.get(view.model or next(iter(moment.results), ""))
    if view.kind == "bicubic" or result is None:
        result = enlarged(frame, moment.scale)
    if view.is_photo:
        return _photo(_rectified(result, moment))
    if view.kind == "difference":
        return _difference(grey(result), moment)
    return _disagreement(grey(result), moment)


def _rectified(image: Array, moment: Moment) -> Array:
    is_measured = image.shape[:2] == moment.frame.image.shape[:2]
    method = cv2.INTER_NEAREST if is_measured else cv2.INTER_CUBIC
    return moment.calibration.rectified(image, moment.frame, method)


def _photo(image: Array) -> Picture:
    return Picture(image, image, lambda value: " ".join(map(str, value.ravel()[::-1])))


def _difference(result: Array, moment: Moment) -> Picture:
    frame = grey(moment.frame.image)
    plain = enlarged(frame, len(result) // len(frame))
    difference = _rectified(cv2.subtract(result, plain, dtype=cv2.CV_16S), moment)
    image = cv2.addWeighted(difference, DIFFERENCE_GAIN, difference, 0, 128, dtype=cv2.CV_8U)
    return Picture(image, difference, lambda value: f"{value:+d} grey levels", DIFFERENCE_LEGEND)


def _disagreement(result: Array, moment: Moment) -> Picture:
    reduced = cv2.resize(result, moment.frame.size, interpolation=cv2.INTER_AREA)
    error = _rectified(cv2.absdiff(reduced, grey(moment.frame.image)), moment)
    return Picture(_heat(error), error, lambda value: f"off by {value}", DISAGREEMENT_LEGEND)


def _events(moment: Moment, span: str) -> Picture:
    width, height = moment.frame.size
    totals = np.zeros(height * width * 2, np.float32)
    for batch in moment.events:
        events = events_between(batch, *span_of(moment, span))
        cells = 2 * (events["y"].astype(np.intp) * width + events["x"]) + events["polarity"]
        np.add.at(totals, cells, np.float32(1))
    counts = _rectified(totals.reshape(height, width, 2), moment)
    off, on = cv2.split(np.minimum(counts, COUNT_FULL_SCALE).astype(np.uint8))
    colours = COUNT_COLOURS.reshape(-1, 3).take(on * np.uint8(COUNT_FULL_SCALE + 1) + off, axis=0)
    backdrop = _rectified(grey(moment.frame.image) // BACKDROP_DIVISOR, moment)
    image = cv2.max(colours, cv2.cvtColor(backdrop, cv2.COLOR_GRAY2BGR))
    return Picture(image, counts, "{0[1]:.0f} ON, {0[0]:.0f} OFF".format, EVENTS_LEGEND)
