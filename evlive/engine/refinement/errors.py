"""An image's errors in one frame, in grey levels, and which of them to leave out."""

import cv2
import numpy as np

from evlive.engine.motion.paths import halved
from evlive.engine.refinement.observation import Observation
from evlive.packets import Array

# A pixel counts half where the errors around it are this large, or their mean is.
LARGE_ERROR, BROAD_ERROR = 8.0, 2.5
# And a whole area does where the frame's blur is off the model's by this, in half squared pixels.
WRONG_BLUR = 0.2
BLUR_WINDOW = 15, 15  # in cells of two pixels a side
BLUR_DAMPING = 1.0
LIGHT_SIGMA = 3.0  # errors that are broader than this many pixels are changes of light


def compared(observation: Observation, seen: Array) -> tuple[Array, Array]:
    """Return the predicted frame and its error, at the image's own brightness."""
    predicted, frame = observation.predicted(seen), observation.exposure.frame
    some = np.s_[::5, ::5]
    ratios = ((np.abs(predicted[some]) + 1) / (frame[some] + 1))[observation.valid[some] > 0]
    gain = float(np.median(ratios)) if len(ratios) else 1.0
    return predicted, (gain * frame - predicted) * observation.valid


def weight_of(predicted: Array, error: Array, valid: Array) -> Array:
    """Large or broad errors are occlusions, wrong flow or moving light, and not fine detail."""
    large = blurred(error * error, 1.5) / LARGE_ERROR**2
    broad = np.square(blurred(error, 1.2) / BROAD_ERROR)
    weight = valid / (1 + large * large + broad * broad)
    return weight * _blur_fits(predicted, error, valid)


def _blur_fits(predicted: Array, error: Array, valid: Array) -> Array:
    """A path that the frames' flow missed, as under tremor, leaves errors like second derivatives.

    They are the same in frame after frame, so least squares would blur the result to suit them.
    """

    def pooled(plane: Array) -> Array:
        return cv2.blur(cv2.blur(halved(plane), BLUR_WINDOW), BLUR_WINDOW)

    smooth = blurred(predicted, 0.7)
    misfit = np.zeros_like(halved(error))
    for order in (2, 0), (1, 1), (0, 2):
        bend = cv2.Sobel(smooth, -1, *order, scale=0.25) * valid
        amount = pooled(bend * error) / (pooled(bend * bend) + BLUR_DAMPING)
        misfit += np.square(amount / WRONG_BLUR)
    return cv2.resize(1 / (1 + misfit * misfit), error.shape[::-1])


def detail(error: Array, weight: Array) -> Array:
    """Return the error without its broad part."""
    return error - blurred(error * weight, LIGHT_SIGMA) / (blurred(weight, LIGHT_SIGMA) + 0.01)


def blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (2 * round(2.5 * sigma) + 1,) * 2, sigma)
