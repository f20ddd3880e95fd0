"""A scene of flat pictures that move independently, one in front of the other."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from evlive.packets import Array, Size

# Gives x and y in sensor pixels, the angle in radians and the logarithm of the zoom.
Motion = Callable[[float], Sequence[float]]


class Layer:
    """A picture at the truth's resolution, mirrored without end, with an optional opacity."""

    def __init__(self, picture: Array, scale: int, motion: Motion, opacity: Array | None = None):
        self.motion, self._scale = motion, scale
        self._sharp = [picture] if opacity is None else [picture * opacity, opacity]
        # Averaging once over a sensor pixel lets every instant be sampled at the low resolution.
        box = np.ones(scale + 1 - scale % 2, np.float32)
        if scale % 2 == 0:
            # An even box is centred between pixels; interpolation moves it by the half.
            box = np.convolve(np.ones(scale), [-1 / 16, 9 / 16, 9 / 16, -1 / 16]).astype(np.float32)
        box /= box.sum()
        self._averaged = [cv2.sepFilter2D(plane, -1, box, box) for plane in self._sharp]

    def render(self, time: float, size: Size, sharp: bool) -> list[Array]:
        x, y, angle, log_zoom = self.motion(time)
        planes = self._sharp if sharp else self._averaged
        zoom, stride = (self._scale, 1) if sharp else (1, self._scale)
        width, height = size[0] * zoom, size[1] * zoom
        cos, sin = np.array([np.cos(angle), np.sin(angle)]) * stride * np.exp(-log_zoom)
        linear = np.array([[cos, -sin], [sin, cos]])
        centre = (np.array(planes[0].shape[::-1]) - 1) / 2 + self._scale * np.array([x, y])
        shift = centre - linear @ [(width - 1) / 2, (height - 1) / 2]
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        matrix = np.column_stack([linear, shift])
        return [
            cv2.warpAffine(plane, matrix, (width, height), None, flags, cv2.BORDER_REFLECT)
            for plane in planes
        ]


class LayeredScene:
    """The first layer is the background."""

    def __init__(self, layers: Sequence[Layer], size: Size) -> None:
        self._layers, self._size = layers, size

    def irradiance(self, time: float) -> Array:
        return self._composite(time, sharp=False)

    def truth(self, time: float) -> Array:
        return self._composite(time, sharp=True)

    def speed(self, time: float) -> float:
        radius = max(self._size) / 2
        steps = [np.subtract(each.motion(time), each.motion(time - 0.5)) for each in self._layers]
        return 2 * max(float(np.hypot(*step[:2]) + radius * np.hypot(*step[2:])) for step in steps)

    def _composite(self, time: float, sharp: bool) -> Array:
        (image,) = self._layers[0].render(time, self._size, sharp)
        for layer in self._layers[1:]:
            picture, opacity = layer.render(time, self._size, sharp)
            image = image * (1 - opacity) + picture
        return image
