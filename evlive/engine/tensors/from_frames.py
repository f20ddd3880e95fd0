"""The inputs that come from the frames: the picture itself, and its motion."""

import cv2
import numpy as np

from evlive.engine.cleaning.pattern import PatternRemover
from evlive.engine.deblur import Deblurred
from evlive.engine.motion.flow import FlowEstimator, denoised
from evlive.engine.windows import Window
from evlive.models.recipe import (
    DEBLURRING_GAIN,
    DEBLURRING_PLANES,
    FLOW_STRIDE,
    EventRecipe,
    Tensors,
)
from evlive.packets import Array, Size

MAX_SMEAR_PIXELS = 16.0
LONG_PATH_PIXELS = 24.0


class FrameEncoder:
    """Remembers the previous frame, and the chip's pattern."""

    def __init__(self, recipe: EventRecipe, size: Size) -> None:
        self._recipe = recipe
        padded = recipe.padded(size)
        self._flow_shape = recipe.shapes(size).get("flow")
        self._flow = FlowEstimator(padded, fine=recipe.flow == "fine")
        self._pattern = PatternRemover(padded) if "pattern" in recipe.cleaning else None
        self._no_deblurring = np.zeros((DEBLURRING_PLANES, *padded[::-1]), np.float32)

    def cleaned(self, image: Array, luma: Array) -> tuple[Array, Array]:
        """Take the padded frame; return its planes and its luma, free of the chip's pattern."""
        planes = frame_tensor(image if self._recipe.colours == 3 else luma, self._recipe)
        if not self._pattern:
            return planes, luma
        pattern = self._pattern.update(luma)
        for plane in planes:
            cv2.scaleAdd(pattern, -1 / 255, plane, plane)
        return planes, cv2.subtract(luma, pattern, dtype=cv2.CV_8U)

    def tensors(
        self, window: Window, planes: Array, luma: Array, sharp: Deblurred | None, flickers: bool
    ) -> tuple[Tensors, bool]:
        """Return the tensors, and whether the frame follows no earlier one."""
        tensors = {"frame": planes}
        if sharp:
            tensors = _with_deblurring(planes, sharp)
            luma = cv2.convertScaleAbs(np.maximum(tensors["frame"][0], 0), alpha=255)
        elif self._recipe.deblurring:
            tensors["deblurring"] = self._no_deblurring
        if not self._flow_shape:
            return tensors, False
        exposed = window.exposed_fraction
        guess = _flow_guess(sharp, exposed, self._flow_shape) if sharp else None
        found = self._flow.update(luma, flickers, guess)
        flow = np.zeros(self._flow_shape, np.float32) if found is None else denoised(found)
        smear = (flow * np.float32(exposed)).clip(-MAX_SMEAR_PIXELS, MAX_SMEAR_PIXELS)
        return tensors | {"flow": flow, "smear": smear}, found is None


def _with_deblurring(planes: Array, sharp: Deblurred) -> Tensors:
    """The deblurred frame takes the frame's place, and the network gets the way back from it."""
    frame = planes.copy()
    frame[0][sharp.box] = sharp.image
    lengths = cv2.resize(sharp.paths.lengths(), sharp.image.shape[::-1])
    others = np.zeros((DEBLURRING_PLANES, *frame.shape[1:]), np.float32)
    images = planes[0][sharp.box], sharp.middle, sharp.merged
    others[:, *sharp.box] = (
        *(DEBLURRING_GAIN * (each - sharp.image) for each in images),
        sharp.strength * sharp.confidence,
        sharp.strength * np.minimum(lengths * np.float32(1 / LONG_PATH_PIXELS), 1.5),
    )
    return {"frame": frame, "deblurring": others}


def _flow_guess(sharp: Deblurred, exposed: float, shape: tuple[int, ...]) -> Array:
    """Continue the first half of each path back to the previous frame."""
    guess = np.zeros((*shape[1:], 2), np.float32)
    part = guess[tuple(slice(s.start // FLOW_STRIDE, s.stop // FLOW_STRIDE) for s in sharp.box)]
    part[:] = cv2.resize(sharp.paths.at_start(), part.shape[1::-1]) * (2 / max(exposed, 0.2))
    return guess


def frame_tensor(image: Array, recipe: EventRecipe) -> Array:
    """Turn a grey or BGR image into grey or RGB planes between 0 and 1."""
    planes = image[None] if image.ndim == 2 else image.transpose(2, 0, 1)[::-1]
    planes = np.broadcast_to(planes, (recipe.colours, *image.shape[:2]))
    return np.multiply(planes, np.float32(1 / 255), order="C")
