"""The inputs that come from the frames: the picture itself, and its motion."""

import cv2
import numpy as np

from evlive.engine.cleaning.pattern import PatternRemover
from evlive.engine.tensors.flow import FlowEstimator
from evlive.engine.windows import Window
from evlive.models.recipe import EventRecipe, Tensors
from evlive.packets import Array, Size

MAX_SMEAR_PIXELS = 16.0


class FrameEncoder:
    """Remembers the previous frame, and the chip's pattern."""

    def __init__(self, recipe: EventRecipe, size: Size) -> None:
        self._recipe = recipe
        padded = recipe.padded(size)
        self._flow_shape = recipe.shapes(size).get("flow")
        self._flow = FlowEstimator(padded, fine=recipe.flow == "fine")
        self._pattern = PatternRemover(padded) if "pattern" in recipe.cleaning else None

    def encode(
        self, window: Window, image: Array, luma: Array, flickers: bool
    ) -> tuple[Tensors, bool]:
        """Take the padded frame; return its tensors, and whether it follows no earlier one."""
        planes = frame_tensor(image if self._recipe.colours == 3 else luma, self._recipe)
        if self._pattern:
            pattern = self._pattern.update(luma)
            for plane in planes:
                cv2.scaleAdd(pattern, -1 / 255, plane, plane)
            luma = cv2.subtract(luma, pattern, dtype=cv2.CV_8U)
        if not self._flow_shape:
            return {"frame": planes}, False
        found = self._flow.update(luma, flickers)
        flow = np.zeros(self._flow_shape, np.float32) if found is None else found
        frame = window.frame
        exposed_share = min(frame.exposure_us / max(frame.middle_us - window.start_us, 1), 1.0)
        smear = (flow * np.float32(exposed_share)).clip(-MAX_SMEAR_PIXELS, MAX_SMEAR_PIXELS)
        return {"frame": planes, "flow": flow, "smear": smear}, found is None


def frame_tensor(image: Array, recipe: EventRecipe) -> Array:
    """Turn a grey or BGR image into grey or RGB planes between 0 and 1."""
    planes = image[None] if image.ndim == 2 else image.transpose(2, 0, 1)[::-1]
    planes = np.broadcast_to(planes, (recipe.colours, *image.shape[:2]))
    return np.multiply(planes, np.float32(1 / 255), order="C")
