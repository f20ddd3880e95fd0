"""A scene of flat pictures that move independently, one in front of the other."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from evlive.packets import Array, Size
from evlive.simulator.optics import PERFECT_OPTICS, Optics

# Gives x and y in sensor pixels, the angle in radians and the logarithm of the zoom.
Motion = Callable[[float], Sequence[float]]


class Bend:
    """A smooth ripple over a layer, as cloth, faces and leaves have.

    `reach` is a coarse (rows, columns, 4) grid of two displacements, in sensor pixels, that take
    turns. The ripple repeats after `period` frames.
    """

    def __init__(self, reach: Array, period: float) -> None:
        self._reach = reach.astype(np.float32)
        self._pace = 2 * math.pi / period
        self._fields: dict[Size, list[Array]] = {}
        self.speed = 2 * self._pace * float(reach.std())

    def places(self, time: float, size: Size, matrix: Array, scale: int) -> Array:
        """Return where each pixel of a view looks in the picture; `matrix` says so without bend."""
        if size not in self._fields:
            reach = cv2.resize(self._reach, size, interpolation=cv2.INTER_CUBIC)
            pixels = np.indices(size[::-1], np.float32)[::-1].transpose(1, 2, 0)
            fields = pixels, reach[..., :2], reach[..., 2:]
            self._fields[size] = [np.ascontiguousarray(each) for each in fields]
        pixels, first, second = self._fields[size]
        angle = self._pace * time
        places = cv2.scaleAdd(first, scale * math.sin(angle), cv2.transform(pixels, matrix))
        return cv2.scaleAdd(second, scale * math.cos(angle), places)


class Layer:
    """A picture at the high resolution, mirrored without end, with an optional opacity."""

    def __init__(
        self,
        picture: Array,
        scale: int,
        motion: Motion,
        opacity: Array | None = None,
        optics: Optics = PERFECT_OPTICS,
        bend: Bend | None = None,
    ) -> None:
        self.motion = motion
        self._scale = scale
        self._bend = bend
        planes = [picture] if opacity is None else [picture * opacity, opacity]
        self._ground_truth = [optics.as_ground_truth(plane, scale) for plane in planes]
        # Averaging once over a sensor pixel lets every instant be sampled at the low resolution.
        self._measured = [optics.as_measured(plane, scale) for plane in planes]

    def render(self, time: float, size: Size, sharp: bool) -> list[Array]:
        planes = self._ground_truth if sharp else self._measured
        zoom = self._scale if sharp else 1
        view = size[0] * zoom, size[1] * zoom
        matrix = self._view_to_picture(time, view, self._scale / zoom)
        if self._bend:
            places = self._bend.places(time, view, matrix, self._scale)
            return [
                cv2.remap(plane, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
                for plane in planes
            ]
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        return [
            cv2.warpAffine(plane, matrix, view, None, flags, cv2.BORDER_REFLECT) for plane in planes
        ]

    def speed(self, time: float, size: Size) -> float:
        step = 2 * np.subtract(self.motion(time), self.motion(time - 0.5))
        rigid = float(np.hypot(*step[:2]) + max(size) / 2 * np.hypot(*step[2:]))
        return rigid + (self._bend.speed if self._bend else 0)

    def _view_to_picture(self, time: float, view: Size, stride: float) -> Array:
        x, y, angle, log_zoom = self.motion(time)
        cos, sin = np.array([np.cos(angle), np.sin(angle)]) * stride * np.exp(-log_zoom)
        linear = np.array([[cos, -sin], [sin, cos]])
        extent = np.array(self._ground_truth[0].shape[::-1])
        # OpenCV's cubic warp mirrors only so far and is flat beyond, so whole periods are dropped.
        travel = self._scale * np.array([x, y])
        travel = travel - 2 * extent * np.round(travel / (2 * extent))
        centre = (extent - 1) / 2 + travel
        return np.column_stack([linear, centre - linear @ ((np.array(view) - 1) / 2)])


class LayeredScene:
    """The first layer is the background."""

    def __init__(self, layers: Sequence[Layer], size: Size) -> None:
        self._layers = layers
        self._size = size

    def irradiance(self, time: float) -> Array:
        return self._composite(time, sharp=False)

    def ground_truth(self, time: float) -> Array:
        return self._composite(time, sharp=True)

    def speed(self, time: float) -> float:
        return max(layer.speed(time, self._size) for layer in self._layers)

    def _composite(self, time: float, sharp: bool) -> Array:
        (image,) = self._layers[0].render(time, self._size, sharp)
        for layer in self._layers[1:]:
            picture, opacity = layer.render(time, self._size, sharp)
            image = image * (1 - opacity) + picture
        return image
