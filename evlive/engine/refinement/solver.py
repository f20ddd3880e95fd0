"""Least squares finds the smallest correction with which a result explains the nearby frames.

Their pixels fall between the sensor's own, so together they hold finer detail than any one.
All values are in grey levels.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce

import cv2
import numpy as np

from evlive.engine.motion.paths import halved
from evlive.engine.refinement.alignment import GRID, blurred, flow_step
from evlive.engine.refinement.diffusion import slopes_of, without_ripples
from evlive.engine.refinement.errors import compared, detail, weight_of
from evlive.engine.refinement.observation import Observation, PointSpread
from evlive.packets import Array

# The prior: what a correction costs, beside a pixel's squared error.
TRUST = 0.0015
FLAT_TRUST, FLAT_SLOPE = 0.11, 1.4  # more, where the result is flatter than this
USUAL_NOISE = 1.5  # under more, both rise with the variance
SOFT_LENS = 0.3  # pixels of blur, at which both are halved
PATTERN_DAMPING = 0.15  # the noise's variance over the pattern's
MIN_WEIGHT = 0.02  # a frame with less on average is not worth its time
FIRST_STEPS, LAST_STEPS = 4, 8
SHORT_BLUR = 1.6  # pixels
# The preconditioner is a Wiener filter for the point spread, times a Gaussian on the fine grid.
WIENER_FLOOR, STEP_SIGMA, STEP_RADIUS = 0.1, 1.45, 4


def correction(
    result: Array, observations: Sequence[Observation], spread: PointSpread
) -> tuple[Array, "Fit"]:
    """`result` is grey float32, on the fine grid. The fit has the frames as last aligned."""
    prior = Prior(result)
    rough = Fit(result, observations, spread)
    change = rough.solved(prior, FIRST_STEPS)
    improved = result + change
    fit = Fit(improved, rough.realigned(improved), spread)
    if not fit.observations:
        return np.zeros_like(result), fit
    # Where many frames were left out, the others are likely to be a little off too, and so few
    # can be fitted with teeth along the edges.
    agreement, variance = fit.agreement_and_variance()
    noise = float(np.median(variance)) + 0.1
    doubt = max(noise / USUAL_NOISE**2, 1) / np.square(agreement + 0.02)
    # Behind a soft lens the result is smooth, however much detail it lacks.
    doubt /= 1 + (spread.lens / SOFT_LENS) ** 2
    prior.trust *= cv2.resize(doubt, result.shape[::-1])
    change = fit.solved(prior, LAST_STEPS, change)
    return without_ripples(result, change, agreement * variance / noise), fit


class Prior:
    """A network is seldom wrong where it draws nothing, and a correction there would be noise."""

    def __init__(self, result: Array) -> None:
        dx, dy = slopes_of(result)
        flatness = 1 / (1 + blurred(halved(dx * dx + dy * dy), 0.4) / FLAT_SLOPE**2)
        trust = TRUST + FLAT_TRUST * flatness
        self.trust: Array = cv2.resize(trust, result.shape[::-1])
        self._freedom = cv2.resize(np.sqrt(np.sqrt(TRUST / trust)), result.shape[::-1])

    def preconditioned(self, residual: Array, taps: Array) -> Array:
        """The first steps go to the edges, so that few steps leave no ripples beside them."""
        step: Array = cv2.sepFilter2D(residual * self._freedom, -1, taps, taps)
        step *= self._freedom
        return step


class Fit:
    """An image's errors in the frames, and how far each error is to be believed."""

    def __init__(
        self, image: Array, observations: Sequence[Observation], spread: PointSpread
    ) -> None:
        self.spread = spread
        self.observations: list[Observation] = []
        self._shape = image.shape
        self.weights: list[Array] = []
        self._errors: list[Array] = []
        seen = spread.applied(image)
        for observation in observations:
            predicted, error = compared(observation, seen)
            weight = weight_of(predicted, error, observation.valid)
            if cv2.mean(weight)[0] >= MIN_WEIGHT:
                self.observations.append(observation)
                self.weights.append(weight)
                self._errors.append(detail(error, weight))
        self._total_weight = sum(self.weights, np.float32(PATTERN_DAMPING))

    def agreement_and_variance(self) -> tuple[Array, Array]:
        """For each cell: the fraction of the frames that fit, and their errors' variance."""

        def summed(planes: Iterable[Array]) -> Array:
            moved = map(Observation.in_cells, self.observations, planes)
            return blurred(reduce(np.add, moved), 1.2)

        kept = summed(self.weights)
        offered = summed(each.valid for each in self.observations)
        squares = summed(map(np.multiply, self._errors, self._weighted_errors()))
        return kept / (offered + 0.01), squares / (kept + 0.1)

    def solved(self, prior: Prior, steps: int, so_far: Array | None = None) -> Array:
        """Run conjugate gradients. `so_far` is the correction that the image already holds."""
        if not self.observations:
            return np.zeros(self._shape, np.float32)
        change = np.zeros(self._shape, np.float32) if so_far is None else so_far.copy()
        residual = np.zeros_like(change)
        for observation, error in zip(self.observations, self._weighted_errors(), strict=True):
            observation.scatter(error, residual)
        residual = self.spread.transposed(residual)
        residual -= prior.trust * change
        taps = _step_taps(self.spread)
        direction, energy = np.zeros_like(change), math.inf
        for _ in range(steps):
            descent = prior.preconditioned(residual, taps)
            earlier, energy = energy, _dot(residual, descent)
            if energy < 1e-6:
                break
            cv2.scaleAdd(direction, energy / earlier, descent, direction)
            effect = cv2.accumulateProduct(direction, prior.trust, self._effect_of(direction))
            length = energy / _dot(direction, effect)
            cv2.scaleAdd(direction, length, change, change)
            cv2.scaleAdd(effect, -length, residual, residual)
        return change

    def _effect_of(self, change: Array) -> Array:
        """Film a change, and project the weighted frames back."""
        seen = self.spread.applied(change)
        total = seen * self._sample_density
        for observation, weight in zip(self.observations, self.weights, strict=True):
            if observation.exposure.blur >= SHORT_BLUR:
                observation.scatter(observation.gathered(seen) * weight, total)
        return self.spread.transposed(total)

    @cached_property
    def _sample_density(self) -> Array:
        """A sharp frame's pixel gives back to the place that it took from, which is a product.

        For a short blur that overstates the effect, so the correction errs on the small side.
        """
        density = np.zeros(self._shape, np.float32)
        for observation, weight in zip(self.observations, self.weights, strict=True):
            if observation.exposure.blur < SHORT_BLUR:
                observation.scatter(weight, density)
        return density

    def realigned(self, image: Array) -> list[Observation]:
        """Align the frames themselves with an image that is fine enough to predict them."""
        seen = self.spread.applied(image)
        slopes = [cv2.Sobel(seen, -1, *each, ksize=1, scale=GRID / 2) for each in ((1, 0), (0, 1))]
        observations = []
        for observation, weight in zip(self.observations, self.weights, strict=True):
            if not observation.flow.any():  # the result's own frame
                observations.append(observation)
                continue
            error = detail(compared(observation, seen)[1], weight)
            dx, dy = map(observation.gathered, slopes)
            step = flow_step(error, dx, dy, weight)
            observations.append(Observation(observation.exposure, observation.flow + step))
        return observations

    def tried(self, result: Array, spread: PointSpread, prior: Prior) -> float:
        """Solve with the same weights and another spread; return the squared error that is left."""
        self.spread = spread
        self._compare(result)
        self._compare(result + self.solved(prior, LAST_STEPS))
        return sum(map(_dot, self._errors, self._weighted_errors()))

    def _compare(self, image: Array) -> None:
        seen = self.spread.applied(image)
        pairs = zip(self.observations, self.weights, strict=True)
        self._errors = [detail(compared(each, seen)[1], weight) for each, weight in pairs]

    def _weighted_errors(self) -> list[Array]:
        """What a pixel errs by in every frame is the chip's pattern, and is left out.

        So is all that a still scene shows, since nothing tells it from the pattern.
        """
        pairs = list(zip(self._errors, self.weights, strict=True))
        pattern = np.zeros_like(self._errors[0])
        for error, weight in pairs:
            cv2.accumulateProduct(error, weight, pattern)
        pattern /= self._total_weight
        return [weight * (error - pattern) for error, weight in pairs]


def _step_taps(spread: PointSpread) -> Array:
    """The finest detail comes last. Where pixels fall in rows, it would draw their grid."""
    frequencies = np.linspace(-math.pi, math.pi, 64, endpoint=False)
    gains = np.exp(-np.square(STEP_SIGMA * frequencies) / 2)
    gains /= np.square(spread.response(frequencies)) + WIENER_FLOOR
    places = np.arange(-STEP_RADIUS, STEP_RADIUS + 1)
    # A triangular window keeps every gain positive, as conjugate gradients need.
    taps = (np.cos(np.outer(places, frequencies)) * gains).sum(axis=1)
    taps *= 1 - np.abs(places) / (STEP_RADIUS + 1)
    return (taps / taps.sum()).astype(np.float32)


def _dot(first: Array, second: Array) -> float:
    # einsum, since BLAS would wake a thread pool, and sum in an order that follows its size.
    return float(np.einsum("ij,ij->i", first, second).sum(dtype=np.float64))
