"""Least squares finds the smallest correction with which a result explains the nearby frames.

Their pixels fall between the sensor's own, so together they hold finer detail than any one.
All values are in grey levels.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from evlive.engine.refinement.alignment import GRID, lucas_kanade
from evlive.engine.refinement.errors import blurred, compared, detail, weight_of
from evlive.engine.refinement.observation import Observation, PointSpread
from evlive.packets import Array

# The prior: what a correction costs, beside a pixel's squared error.
TRUST = 0.0015
FLAT_TRUST, FLAT_VARIANCE = 0.05, 1.5  # more, where the result has less fine detail than this
SMOOTHNESS = 0.5  # the cost of its Laplacian, as a fraction of that
USUAL_NOISE = 1.5  # under more, all of these rise with its variance
PATTERN_DAMPING = 0.15  # the noise's variance over the pattern's
FLOW_DAMPING = 1.0
MIN_WEIGHT = 0.02  # a frame with less on average is not worth its time
FIRST_STEPS, LAST_STEPS = 4, 8
STEP_SIGMA = 0.8  # of the preconditioner, on the fine grid
# Slopes of this fraction of the correction around them are taken for ripples, and are smoothed.
RIPPLE = 0.4
DIFFUSION_STEPS, DIFFUSION_RATE = 5, 0.25


def correction(result: Array, observations: Sequence[Observation], spread: PointSpread) -> Array:
    """`result` is grey float32, on the fine grid."""
    trust = trust_in(result)
    rough = Fit(result, observations, spread)
    change = rough.solved(trust, FIRST_STEPS)
    improved = result + change
    fit = Fit(improved, rough.realigned(improved), spread)
    trust *= max(fit.noise() / USUAL_NOISE, 1) ** 2
    return _diffused(result, fit.solved(trust, LAST_STEPS, change))


class Fit:
    """An image's errors in the frames, and how far each error is to be believed."""

    def __init__(
        self, image: Array, observations: Sequence[Observation], spread: PointSpread
    ) -> None:
        self.spread = spread
        self.observations: list[Observation] = []
        self._weights: list[Array] = []
        self._errors: list[Array] = []
        seen = spread.applied(image)
        for observation in observations:
            predicted, error = compared(observation, seen)
            weight = weight_of(predicted, error, observation.valid)
            if weight.mean() >= MIN_WEIGHT:
                self.observations.append(observation)
                self._weights.append(weight)
                self._errors.append(detail(error, weight))
        self._total_weight = sum(self._weights, np.float32(PATTERN_DAMPING))

    def noise(self) -> float:
        """Return the errors' standard deviation, which is the frames' noise once the image fits."""
        if not self.observations:
            return 0.0
        total = sum(cv2.norm(each, cv2.NORM_L1) for each in self._weighted(self._errors))
        return total / float(self._total_weight.sum()) * math.sqrt(math.pi / 2)

    def solved(self, trust: Array, steps: int, so_far: Array | None = None) -> Array:
        """Run conjugate gradients. `so_far` is the correction that the image already holds."""
        if not self.observations:
            return np.zeros_like(trust)
        change = np.zeros_like(trust) if so_far is None else so_far.copy()
        residual = self._back_projected(self._errors, change.shape)
        residual -= _penalty(change, trust)
        direction = _preconditioned(residual)
        energy = _dot(residual, direction)
        for _ in range(steps):
            if energy < 1e-6:
                break
            seen = self.spread.applied(direction)
            frames = [each.gathered(seen) for each in self.observations]
            effect = self._back_projected(frames, change.shape)
            effect += _penalty(direction, trust)
            length = energy / _dot(direction, effect)
            cv2.scaleAdd(direction, length, change, change)
            cv2.scaleAdd(effect, -length, residual, residual)
            descent = _preconditioned(residual)
            earlier, energy = energy, _dot(residual, descent)
            cv2.scaleAdd(direction, energy / earlier, descent, direction)
        return change

    def realigned(self, image: Array) -> list[Observation]:
        """Align the frames themselves with an image that is fine enough to predict them."""
        seen = self.spread.applied(image)
        slopes = [cv2.Sobel(seen, -1, *each, ksize=1, scale=GRID / 2) for each in ((1, 0), (0, 1))]
        observations = []
        for observation, weight in zip(self.observations, self._weights, strict=True):
            if not observation.flow.any():  # the result's own frame
                observations.append(observation)
                continue
            error = detail(compared(observation, seen)[1], weight)
            dx, dy = (observation.predicted(each, roughly=True) for each in slopes)
            step = lucas_kanade(error, dx, dy, weight, FLOW_DAMPING)
            observations.append(Observation(observation.exposure, observation.flow + step))
        return observations

    def tried(self, result: Array, spread: PointSpread, trust: Array) -> float:
        """Solve with the same weights and another spread; return the squared error that is left."""
        self.spread = spread
        self._compare(result)
        self._compare(result + self.solved(trust, LAST_STEPS))
        return sum(map(_dot, self._errors, self._weighted(self._errors)))

    def _compare(self, image: Array) -> None:
        seen = self.spread.applied(image)
        pairs = zip(self.observations, self._weights, strict=True)
        self._errors = [detail(compared(each, seen)[1], weight) for each, weight in pairs]

    def _weighted(self, errors: list[Array]) -> list[Array]:
        """What a pixel errs by in every frame is the chip's pattern, and is left out.

        So is all that a still scene shows, since nothing tells it from the pattern.
        """
        pattern = np.zeros_like(errors[0])
        for error, weight in zip(errors, self._weights, strict=True):
            cv2.accumulateProduct(error, weight, pattern)
        pattern /= self._total_weight
        return [w * (error - pattern) for error, w in zip(errors, self._weights, strict=True)]

    def _back_projected(self, errors: list[Array], shape: tuple[int, ...]) -> Array:
        total = np.zeros(shape, np.float32)
        for observation, error in zip(self.observations, self._weighted(errors), strict=True):
            observation.scatter(error, total)
        return self.spread.transposed(total)


def _penalty(change: Array, trust: Array) -> Array:
    bend = cv2.Laplacian(change, -1)
    penalty = cv2.Laplacian(cv2.multiply(bend, trust, bend, SMOOTHNESS), -1)
    return cv2.accumulateProduct(change, trust, penalty)


def _preconditioned(residual: Array) -> Array:
    """Smooth steps come first. Where pixels fall in rows, the others would draw their grid."""
    return blurred(residual, STEP_SIGMA)


def _diffused(result: Array, change: Array) -> Array:
    """What the model gets wrong leaves teeth along edges and ripples beside them.

    Diffusion that follows the structure tensor removes them. It is as strong as the correction is,
    so a result that was not corrected stays as it is.
    """
    image = result + change
    dx, dy = (cv2.Sobel(image, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    ripple = RIPPLE**2 * blurred(change * change, GRID) + 1e-6
    xx, xy, yy = blurred(dx * dx, 1.5) + ripple, blurred(dx * dy, 1.5), blurred(dy * dy, 1.5)
    yy += ripple
    rate = DIFFUSION_RATE * ripple / np.maximum(xx * yy - xy * xy, ripple * ripple)
    terms = {(2, 0): yy * rate, (1, 1): -xy * rate / 2, (0, 2): xx * rate}
    for _ in range(DIFFUSION_STEPS):
        bends = [cv2.Sobel(image, -1, *order, ksize=1) for order in terms]
        for bend, weight in zip(bends, terms.values(), strict=True):
            cv2.accumulateProduct(bend, weight, image)
    return image - result


def trust_in(result: Array) -> Array:
    """A network is seldom wrong where it draws nothing, and a correction there would be noise."""
    variance = blurred(np.square(result - blurred(result, 2)), 3)
    return TRUST + FLAT_TRUST / (1 + variance / FLAT_VARIANCE)


def _dot(first: Array, second: Array) -> float:
    # einsum, since BLAS would wake a thread pool, and sum in an order that follows its size.
    return float(np.einsum("ij,ij->i", first, second).sum(dtype=np.float64))
