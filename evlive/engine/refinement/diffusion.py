"""Removes the teeth along edges, and the ripples beside them, that least squares leaves."""

import cv2
import numpy as np

from evlive.engine.motion.paths import halved
from evlive.engine.refinement.alignment import GRID, blurred
from evlive.packets import Array

RIPPLE = 0.3  # slopes of this fraction of the correction around them are smoothed
STRONG_EDGE = 600.0  # its squared slope over a ripple's
# Near one, the squared slope of a ripple is up to this many times larger, by the frames' misfit.
MISFITS, EDGE_FACTORS = (1.3, 2.6), (60.0, 210.0)
STEPS, RATE = 4, 0.25


def without_ripples(result: Array, change: Array, misfit: Array) -> Array:
    """Return the correction after diffusion that follows the structure tensor.

    It is as strong as the correction is, so a result that was not corrected stays as it is.
    `misfit` is each cell's variance over the noise's. A real camera departs from the model most at
    strong edges, and that raises it.
    """
    image = result + change
    dx, dy = slopes_of(image)
    xx, xy, yy = (blurred(halved(each), 0.5) for each in (dx * dx, dx * dy, dy * dy))
    ripple = RIPPLE**2 * blurred(halved(change * change), GRID / 2) + 1e-6
    nearby = blurred(xx + yy, 1.5)
    factor = np.interp(misfit, MISFITS, EDGE_FACTORS).astype(np.float32)
    edge = np.square(nearby / (nearby + STRONG_EDGE * ripple))
    ripple *= 1 + edge * cv2.resize(factor, edge.shape[::-1])
    xx += ripple
    yy += ripple
    rate = RATE * ripple / np.maximum(xx * yy - xy * xy, ripple * ripple)
    terms = {(2, 0): yy * rate, (1, 1): -xy * rate / 2, (0, 2): xx * rate}
    weights = [cv2.resize(each, image.shape[::-1]) for each in terms.values()]
    for _ in range(STEPS):
        bends = [cv2.Sobel(image, -1, *order, ksize=1) for order in terms]
        for bend, weight in zip(bends, weights, strict=True):
            cv2.accumulateProduct(bend, weight, image)
    return image - result


def slopes_of(image: Array) -> list[Array]:
    return [cv2.Sobel(image, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))]
