"""Fits the contrast thresholds to the change between frames, with their blur in the model.

Both sides are smoothed first. Pixel by pixel, the counts' own noise would pull the fit far too low.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from evlive.config import MAX_THRESHOLD, MIN_THRESHOLD
from evlive.engine.cleaning.hot_pixels import hot_pixels_in
from evlive.engine.sensor.contrast import (
    LOG_INTENSITY,
    NEARLY_WHITE,
    USUAL_CONTRAST,
    Contrast,
    brightest_level,
    may_be_saturated,
)
from evlive.engine.sensor.integral import MAX_LOG_CHANGE, USUAL_LAG_US, binned, instants_us
from evlive.engine.tensors.voxels import Columns
from evlive.images import grey
from evlive.packets import Array, Frame, events_between, events_inside

CROP = 128, 96  # only the busiest part of the frames is used
INSTANTS = 8
LEAD_IN_EDGES_US = np.array([40_000, 20_000, 8000, 3000])  # before an exposure
MARGINS = 6, 10  # grey levels; nearer to black or to saturation, frames are noise or clipped
MIN_USABLE = 0.1  # of the crop; specks among clipped pixels give wild thresholds
SMOOTHING_SIGMA = 2.0
STRIDE = 4  # between samples, which smoothing leaves about independent
EVEN_AREA = 41, 41  # what changes evenly over this is a lamp, or the exposure
ITERATIONS = 3
MIN_EXPLAINED = 0.5  # of the variance of the frames' change
PRIOR_SPREAD = 0.1  # how far a threshold may be from the starting point, before any data
# From thresholds that are far too high, the exponentials saturate and nothing seems to fit.
LOW_START = Contrast(0.04, 0.04)


@dataclass(frozen=True)
class ContrastFit:
    contrast: Contrast
    predicted: Array  # changes in log intensity, by the events
    measured: Array  # and by the frames

    @property
    def explained(self) -> float:
        return _explained(self.measured, self.measured - self.predicted)


class ExposurePair:
    """Two frames of one size and place, and the events that lead from one to the other.

    The events are corrected for timing, and in the sensor's coordinates.
    """

    def __init__(self, before: Frame, after: Frame, events: Array) -> None:
        before, after = _busiest_crops(before, after)
        self._images = before.image, after.image
        self._usable = np.all([_is_unclipped(each) for each in self._images], axis=0)
        self._usable &= ~may_be_saturated(np.minimum(*self._images))
        self._usable &= self._usable.mean() >= MIN_USABLE
        start_us = int(_edges_us(before)[0])
        between = events_between(events, start_us, after.end_us + USUAL_LAG_US)
        columns = Columns.of(
            events_inside(between, after.position, after.size), start_us, after.size
        )
        self._usable.ravel()[hot_pixels_in(columns)] = False
        self._counts = [_counts_during(each, columns) for each in (before, after)]

    def linearised(self, parameters: Array) -> Array:
        """Return rows of samples: the frames' change, the events' error, and its slopes."""
        first, second = (cv2.LUT(each, LOG_INTENSITY) for each in self._images)
        before, after = (_exposed(each, parameters) for each in self._counts)
        predicted, *slopes = after - before
        change = second - first
        return np.array([self._samples(each) for each in (change, change - predicted, *slopes)])

    def _samples(self, plane: Array) -> Array:
        usable = self._usable.astype(np.float32)
        even = cv2.blur(plane * usable, EVEN_AREA) / (cv2.blur(usable, EVEN_AREA) + 1e-3)
        smooth = cv2.GaussianBlur((plane - even) * usable, (0, 0), SMOOTHING_SIGMA)
        return smooth[::STRIDE, ::STRIDE].ravel()


def fit_contrast(
    pairs: Sequence[ExposurePair], start: Contrast = USUAL_CONTRAST
) -> ContrastFit | None:
    """Fit the pairs whose change the events explain. None says that none do."""
    return _fitted(pairs, start) or _fitted(pairs, LOW_START)


def _fitted(pairs: Sequence[ExposurePair], start: Contrast) -> ContrastFit | None:
    """Gauss-Newton. A third parameter is how far a pixel is ahead of its count."""
    parameters = prior = np.array([start.on, start.off, start.mean / 2])
    for _ in range(ITERATIONS):
        rows = [each.linearised(parameters.astype(np.float32)) for each in pairs]
        rows = [each for each in rows if _best_explained(each) >= MIN_EXPLAINED]
        if not rows:
            return None
        measured, error, *columns = np.concatenate(rows, axis=1).astype(float)
        slopes = np.array(columns)
        prior_weight = np.var(error) / PRIOR_SPREAD**2
        step = np.linalg.solve(
            np.einsum("ap,bp->ab", slopes, slopes) + prior_weight * np.eye(3),
            np.einsum("ap,p->a", slopes, error) + prior_weight * (prior - parameters),
        )
        parameters = (parameters + step).clip(MIN_THRESHOLD, MAX_THRESHOLD)
    predicted = measured - error + np.einsum("a,ap->p", step, slopes)
    return ContrastFit(Contrast(*parameters[:2].round(3).tolist()), predicted, measured)


def _best_explained(rows: Array) -> float:
    """Return how much a pair's own best thresholds would explain, if they are positive."""
    measured, error, *slopes = rows
    if np.einsum("p,p->", measured, measured - error) <= 0:
        return 0.0
    columns = np.transpose(slopes)
    return _explained(measured, error - columns @ np.linalg.lstsq(columns, error)[0])


def _explained(measured: Array, error: Array) -> float:
    return float(1 - np.var(error) / (np.var(measured) + 1e-12))


def _is_unclipped(image: Array) -> Array:
    top = brightest_level(image)
    return cv2.inRange(image, MARGINS[0], (top if top >= NEARLY_WHITE else 255) - MARGINS[1])


def _busiest_crops(before: Frame, after: Frame) -> list[Frame]:
    images = grey(before.image), grey(after.image)
    width, height = (min(pair) for pair in zip(CROP, after.size, strict=True))
    change = cv2.absdiff(*(cv2.blur(each, (3, 3)) for each in images))
    sums = cv2.integral(cv2.subtract(change, 2))  # type: ignore[call-overload]
    rows = sums[height:] - sums[:-height]
    inside = rows[:, width:] - rows[:, :-width]
    top, left = divmod(int(inside.argmax()), inside.shape[1])
    position = after.position[0] + left, after.position[1] + top
    return [
        replace(frame, image=image[top : top + height, left : left + width], position=position)
        for frame, image in zip((before, after), images, strict=True)
    ]


def _edges_us(frame: Frame) -> Array:
    times_us = instants_us(frame, INSTANTS)
    return np.append(times_us[0] - LEAD_IN_EDGES_US, times_us)


def _counts_during(frame: Frame, events: Columns) -> Array:
    """Return, at each instant, the count of ON, that of OFF, and the direction of the last event.

    A pixel is on average ahead of its count in that direction. Left out of the model, that would
    pass for higher thresholds.
    """
    edges_us = np.append(events.origin_us, _edges_us(frame))
    steps = np.array([binned(events, edges_us, *weights) for weights in ((1, 0), (0, -1))])
    directions = np.sign(steps.sum(axis=0)[1:])
    for earlier, later in pairwise(directions):
        later += earlier * (later == 0)
    return np.array([*steps.cumsum(axis=1)[:, -INSTANTS:], directions[-INSTANTS:]])


def _exposed(counts: Array, parameters: Array) -> Array:
    """Return the logarithm of the exposure's mean light, and its slopes by the parameters."""
    levels = np.einsum("a,a...->...", parameters, counts)
    mean = levels.mean(axis=0)
    light = np.exp((levels - mean).clip(-MAX_LOG_CHANGE, MAX_LOG_CHANGE))
    total = light.sum(axis=0)
    return np.array([mean + np.log(total / len(light)), *((light * counts).sum(axis=1) / total)])
