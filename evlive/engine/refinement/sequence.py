"""A run of results of one scene, linked by their flows, and the refinement of any one of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from evlive import images
from evlive.engine.deblur import ExposurePaths
from evlive.engine.motion.paths import pixel_grid, sampled
from evlive.engine.refinement.alignment import GRID, Template, chained
from evlive.engine.refinement.errors import compared, detail
from evlive.engine.refinement.observation import Exposure, Observation, PointSpread
from evlive.engine.refinement.optics import measured_spread
from evlive.engine.refinement.solver import correction
from evlive.packets import Array, Frame

REACH = 8  # frames on each side
WARPED = 3  # frames on each side that take part of a refined result
MIN_SIDE = 16
MAX_BLUR = 20.0  # pixels; a longer path is not known well enough
TYPICAL_PERCENTILE = 90  # of the paths' lengths in a frame
CLEARLY_BETTER = 0.9
MAX_SAMPLES = 64  # along the paths of all the frames together, which bounds the time
# A chip may clip below 255, and a little differently in each row.
CLIPPING_MARGIN, MIN_CLIPPING_LEVEL = 5, 200


class Estimate(NamedTuple):
    """A refined result on one frame's fine grid, and how well it explains that frame's pixels."""

    grey: Array
    weight: Array


class LinkedResult:
    """A result and its frame. Side 0 is the previous result's, and side 1 the next one's.

    Where clipped areas were filled in, the frame as it was `recorded` says which those are.
    """

    def __init__(
        self,
        frame: Frame,
        image: Array,
        recorded: Frame | None = None,
        paths: ExposurePaths | None = None,
    ) -> None:
        self.frame = frame
        self._paths = paths
        self._recorded = recorded or frame
        self.image = image
        size = GRID * frame.size[0], GRID * frame.size[1]
        self.grey = _resized(images.grey(image), size)
        self.template = Template(self.grey)
        self.flows: list[Array | None] = [None, None]
        self._gaps_us = [0, 0]
        self._exposure: Exposure | None = None

    def follow(self, previous: "LinkedResult") -> bool:
        """Link it to the result before, unless the flow between them loses track."""
        gap_us = self.frame.middle_us - previous.frame.middle_us
        if gap_us <= 0 or self.frame.size != previous.frame.size or min(self.frame.size) < MIN_SIDE:
            return False
        back = self.template.flow_to(previous.template)
        forth = previous.template.flow_to(self.template)
        if back is None or forth is None:
            return False
        self.flows[0], previous.flows[1] = back, forth
        self._gaps_us[0] = previous._gaps_us[1] = gap_us
        self._exposure = previous._exposure = None
        return True

    def merged(self, estimates: Sequence[Estimate]) -> Array:
        """Return a new image, whose brightness alone is corrected, and only where they fit."""
        image, size = self.image, (self.grey.shape[1], self.grey.shape[0])
        total = np.maximum(sum(each.weight for each in estimates), 1)
        change: Array = np.zeros(self.grey.shape, np.float32)
        for grey, weight in estimates:
            difference = cv2.subtract(grey, self.grey, dtype=cv2.CV_32F)
            cv2.accumulateProduct(difference, cv2.resize(weight / total, size), change)
        change = _resized(change, (image.shape[1], image.shape[0]))
        change = change if image.ndim == 2 else cv2.cvtColor(change, cv2.COLOR_GRAY2BGR)
        return cv2.add(image, change, dtype=cv2.CV_8U)

    def exposure(self) -> Exposure:
        self._exposure = self._exposure or self._best_exposure()
        return self._exposure

    def _best_exposure(self) -> Exposure:
        """The deblurring stage's paths follow a tremor, but are noisier where there is none."""
        velocity, curvature = self._parabolas()
        blur = _typical(np.hypot(*cv2.split(velocity)))

        def parabola(time: float) -> Array:
            return cv2.resize(cv2.addWeighted(velocity, time, curvature, time**2, 0), size)

        size, paths = self.frame.size, self._paths
        smooth = Exposure(*self._measured, blur, parabola)
        if paths is None or (blur := max(blur, _typical(paths.paths.lengths()))) > MAX_BLUR:
            return smooth
        tracked = Exposure(*self._measured, blur, lambda time: paths.over(parabola(time), time))
        seen = PointSpread().applied(self.grey.astype(np.float32))
        is_better = _misfit(tracked, seen) < CLEARLY_BETTER * _misfit(smooth, seen)
        return tracked if is_better else smooth

    def _parabolas(self) -> tuple[Array, Array]:
        """Fit each path through the point's places in the frames on both sides."""
        length_us = max(self.frame.exposure_us, 1)
        before, after = (gap_us / length_us for gap_us in self._gaps_us)
        back, forth = self.flows
        if back is not None and forth is not None:
            curvature = (forth / after + back / before) / (before + after)
            velocity = forth / after - after * curvature
        else:
            flow, time = (back, -before) if forth is None else (forth, after)
            assert flow is not None
            velocity = flow / time
            curvature = np.zeros_like(velocity)
        return velocity, curvature

    @cached_property
    def _measured(self) -> tuple[Array, Array]:
        image = self._recorded.image
        brightest = image if image.ndim == 2 else image.max(axis=2)
        clipping_level = max(int(brightest.max()) - CLIPPING_MARGIN, MIN_CLIPPING_LEVEL)
        is_valid = (images.grey(image) > 0) & (brightest < clipping_level)
        return images.grey(self.frame.image).astype(np.float32), is_valid.astype(np.float32)


class Neighbourhood:
    """One of two or more linked results, and those within reach. Later links do not change it."""

    def __init__(self, results: Sequence[LinkedResult], index: int) -> None:
        self._own = results[index]
        near = [(at - index, each) for at, each in enumerate(results) if abs(at - index) <= REACH]
        # Nearest first, each with its flow towards the middle.
        self._frames = [
            (offset, each.template, each.exposure(), each.flows[offset < 0])
            for offset, each in sorted(near, key=lambda pair: abs(pair[0]))
        ]

    def measured_spread(self, is_sharpened: bool) -> PointSpread | None:
        return measured_spread(
            self._own.grey.astype(np.float32), self._observations(), is_sharpened
        )

    def estimates(self, spread: PointSpread) -> dict[int, Estimate]:
        """Refine the result, and warp it to the nearest frames. The keys count frames from it."""
        grey = self._own.grey
        change, fit = correction(grey.astype(np.float32), self._observations(), spread)
        refined = cv2.add(grey, change, dtype=cv2.CV_8U)
        offsets = {exposure: offset for offset, _, exposure, _ in self._frames}
        estimates = {0: Estimate(refined, np.ones(self._own.template.size[::-1], np.float32))}
        size = grey.shape[1], grey.shape[0]
        for observation, weight in zip(fit.observations, fit.weights, strict=True):
            if 0 < abs(offset := offsets[observation.exposure]) <= WARPED:
                places = cv2.scaleAdd(cv2.resize(observation.flow, size), GRID, pixel_grid(size))
                estimates[offset] = Estimate(sampled(refined, places, cv2.INTER_CUBIC), weight)
        return estimates

    def _observations(self) -> list[Observation]:
        target = self._own.template
        flows = {0: np.zeros((*target.cells[::-1], 2), np.float32)}
        observations = []
        samples = 0
        for offset, template, exposure, step in self._frames:
            if offset:
                assert step is not None
                flows[offset] = template.improved(
                    chained(step, flows[offset - np.sign(offset)]), target
                )
            if exposure.blur <= MAX_BLUR:
                samples += len(exposure.instants)
                if samples > MAX_SAMPLES:
                    break
                observations.append(Observation(exposure, cv2.resize(flows[offset], target.size)))
        return observations


def _typical(lengths: Array) -> float:
    return float(np.percentile(lengths, TYPICAL_PERCENTILE))


def _misfit(exposure: Exposure, seen: Array) -> float:
    """Return the mean error with which a result explains its own frame."""
    own = Observation(exposure, np.zeros((*exposure.frame.shape, 2), np.float32))
    error = detail(compared(own, seen)[1], own.valid)
    return cv2.norm(error, cv2.NORM_L1) / (float(own.valid.sum()) + 1)


def _resized(image: Array, size: tuple[int, int]) -> Array:
    method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    return image if size[0] == image.shape[1] else cv2.resize(image, size, interpolation=method)
