"""First estimates of where each cell of an instant lies in the two frames.

A flow here is (rows, columns, 2): x and y in sensor pixels, for each cell.
"""

import cv2
import numpy as np

from evlive.engine.interpolation.log_intensity import BLOCK, EventLogIntensity
from evlive.engine.motion.paths import halved, pixel_grid, sampled, track
from evlive.engine.sensor.contrast import DARK_LEVEL
from evlive.packets import Array

CELL = 2 * BLOCK  # pixels a side of what shares one motion vector
BURST = 9  # images of an interval that are tracked
GAIN = 0.45  # of the tracker's steps; with this, it follows bars that are five pixels apart

# The frames' flow has slipped where the paths' travel differs by this many pixels, and leaves at
# most this fraction of its error at an instant that no slip by a few periods gets right.
LEAST_SLIP, CLEARLY_BETTER, CHECKED_FRACTION = 2.0, 0.7, 0.375
LEAST_ERROR = 0.02  # in log intensity
AREA = 5, 5  # in cells

Flows = tuple[Array, Array]  # into the early and the late frame


class FrameFlows:
    """What the frames alone say, given as log intensities in blocks."""

    def __init__(self, early: Array, late: Array) -> None:
        brightest = max(float(early.max()), float(late.max()), np.log(2 * DARK_LEVEL))
        first, second = (  # spread over the 8 bits that DIS takes
            cv2.convertScaleAbs(cv2.exp((each - brightest) / 2), alpha=255)
            for each in (early, late)
        )
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        dis.setFinestScale(0)
        dis.setGradientDescentIterations(8)
        dis.setVariationalRefinementIterations(0)
        self.forward, self.backward = (
            BLOCK * halved(dis.calc(*pair, None))  # type: ignore[call-overload]
            for pair in ((first, second), (second, first))
        )

    @property
    def usual_travel(self) -> float:
        """How far most of the picture moves."""
        return float(np.median(np.linalg.norm(self.forward[::3, ::3], axis=2)))

    def travel_at(self, fraction: float) -> Array:
        return (1 - fraction) * self.forward - fraction * self.backward

    def each_alone(self, fraction: float) -> Flows:
        return -fraction * self.forward, (fraction - 1) * self.backward


class EventPaths:
    """Follows the scene through the events' images, as deblurring does through an exposure.

    Its steps are short, so it neither cuts corners nor slips by a period of a pattern.
    """

    def __init__(self, events: EventLogIntensity) -> None:
        logs = (events.estimate_at(each) for each in np.linspace(0, 1, BURST).tolist())
        burst = np.array([cv2.exp(each) - np.float32(DARK_LEVEL) for each in logs])
        self._cells = burst.shape[2] // CELL, burst.shape[1] // CELL
        self._offsets = track(burst, GAIN).offsets
        early, late = self.at(CHECKED_FRACTION)
        self.travel = late - early

    def at(self, fraction: float) -> Flows:
        place = fraction * (BURST - 1)
        before, after = self._offsets[min(int(place), BURST - 2) :][:2]
        now = before + (place - min(int(place), BURST - 2)) * (after - before)
        # The paths are those of the middle image's points, which have moved on.
        origins = pixel_grid(self._cells) - cv2.resize(now, self._cells) / CELL
        early, late = (
            sampled(cv2.resize(self._offsets[end] - now, self._cells), origins) for end in (0, -1)
        )
        return early, late


def steady(travel: Array, fraction: float) -> Flows:
    return -fraction * travel, (1 - fraction) * travel


def slips(flows: FrameFlows, paths: EventPaths, ends: list[Array], estimate: Array) -> Array:
    """Mark the cells in which the frames' flow is off by a period of a pattern.

    The frames then match, but the events' `estimate` at CHECKED_FRACTION does not. All three are
    log intensities in blocks.
    """
    size = estimate.shape[1], estimate.shape[0]

    def error(travel: Array) -> Array:
        offsets = steady(cv2.resize(travel / BLOCK, size), CHECKED_FRACTION)
        early, late = (
            cv2.absdiff(sampled(end, pixel_grid(size) + each), estimate)
            for end, each in zip(ends, offsets, strict=True)
        )
        return cv2.blur(halved(early + late), AREA) + LEAST_ERROR

    travel = flows.travel_at(CHECKED_FRACTION)
    differs = np.linalg.norm(paths.travel - travel, axis=2, keepdims=True) > LEAST_SLIP
    return differs & (error(paths.travel) < CLEARLY_BETTER * error(travel))[..., None]
