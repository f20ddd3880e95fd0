"""An image's errors in one frame, in grey levels, and which of them to leave out."""

import cv2
import numpy as np

from evlive.engine.motion.paths import halved
from evlive.engine.refinement.alignment import blurred
from evlive.engine.refinement.observation import Observation
from evlive.packets import Array

# A pixel counts half where the errors around it are this large, or their mean is.
LARGE_ERROR, BROAD_ERROR = 9.0, 2.7
# And a whole area does where the frame's blur is off the model's by this, in half squared pixels.
WRONG_BLUR = 0.25
BLUR_WINDOW = 7, 7  # in cells of four pixels a side
BLUR_DAMPING = 1.0
LIGHT_SIGMA = 3.0  # errors that are broader than this many pixels are changes of light


def compared(observation: Observation, seen: Array) -> tuple[Array, Array]:
    """Return the predicted frame and its error, at the image's own brightness."""
    predicted, frame = observation.predicted(seen), observation.exposure.frame
    some = np.s_[::5, ::5]
    ratios = ((np.abs(predicted[some]) + 1) / (frame[some] + 1))[observation.valid[some] > 0]
    gain = float(np.median(ratios)) if len(ratios) else 1.0
    return predicted, cv2.addWeighted(frame, gain, predicted, -1, 0) * observation.valid


def weight_of(predicted: Array, error: Array, valid: Array) -> Array:
    """Large or broad errors are occlusions, wrong flow or moving light, and not fine detail."""
    large = blurred(halved(error * error), 0.55) / LARGE_ERROR**2
    broad = np.square(halved(blurred(error, 1.0)) / BROAD_ERROR)
    fits = cv2.resize(_blur_fits(predicted, error, valid), large.shape[::-1])
    return valid * cv2.resize(fits / (1 + large * large + broad * broad), error.shape[::-1])


def _blur_fits(predicted: Array, error: Array, valid: Array) -> Array:
    """A path that was missed, as under tremor, leaves errors like second derivatives.

    They are the same in frame after frame, so least squares would blur the result to suit them.
    """

    def pooled(plane: Array) -> Array:
        return cv2.blur(cv2.blur(halved(halved(plane)), BLUR_WINDOW), BLUR_WINDOW)

    def wrong_blur(along_x: int, along_y: int) -> Array:
        bend = cv2.Sobel(smooth, -1, along_x, along_y, scale=0.25) * valid
        return pooled(bend * error) / (pooled(bend * bend) + BLUR_DAMPING)

    smooth = blurred(predicted, 0.7)
    misfit = sum(np.square(wrong_blur(*order) / WRONG_BLUR) for order in ((2, 0), (1, 1), (0, 2)))
    return 1 / (1 + np.square(misfit))


def detail(error: Array, weight: Array) -> Array:
    """Return the error without its broad part."""
    total, count = (blurred(halved(each), LIGHT_SIGMA / 2) for each in (error * weight, weight))
    return error - cv2.resize(total / (count + 0.01), error.shape[::-1])
