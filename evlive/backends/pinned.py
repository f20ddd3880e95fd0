"""How inputs get into the pinned memory from which a GPU fetches them."""

import cv2
import numpy as np

from evlive.models.card import Precision
from evlive.packets import Array


def input_type(precision: Precision) -> np.dtype[np.floating]:
    """A graph in half precision takes half the bytes over the bus too."""
    return np.dtype(np.float16 if precision == "fp16" else np.float32)


def copy_to_pinned(values: Array, pinned: Array) -> None:
    """`pinned` is contiguous, and has as many elements."""
    if pinned.dtype == np.float16 and pinned.size > 4:  # OpenCV takes fewer for a scalar
        rows = pinned.reshape(-1, pinned.shape[-1])
        # It rounds as NumPy does, ten times as fast.
        cv2.add(values.reshape(rows.shape), (0.0,), rows, dtype=cv2.CV_16F)
    else:
        np.copyto(pinned, values)
