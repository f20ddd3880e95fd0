"""The light on a scene: its strength, and lamps that flicker with the mains."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.packets import Array
from evlive.simulator.filming import MAX_STEP_PIXELS, Scene, Shutter

SAMPLES_PER_CYCLE = 5


@dataclass(frozen=True)
class ScaledScene:
    """A scene in `gain` times the light."""

    scene: Scene
    gain: float

    def irradiance(self, time: float) -> Array:
        return np.float32(self.gain) * self.scene.irradiance(time)

    def ground_truth(self, time: float) -> Array:
        return np.float32(self.gain) * self.scene.ground_truth(time)

    def speed(self, time: float) -> float:
        return self.scene.speed(time)


@dataclass(frozen=True)
class Lamp:
    depth: float  # the swing about its mean brightness, as a fraction of it
    hertz: float = 100.0
    phase: float = 0.0
    reach: Array | None = None  # its fraction of the light on each sensor pixel; None is all


class FlickeringScene:
    """The ground truth has the brightness that the exposure caught, as the frame does."""

    def __init__(self, scene: Scene, lamp: Lamp, shutter: Shutter) -> None:
        self._scene = scene
        self._lamp = lamp
        self._cycles = lamp.hertz * shutter.period_us / 1e6  # in a frame period
        self._caught = float(np.sinc(lamp.hertz * shutter.exposure_us / 1e6))

    def irradiance(self, time: float) -> Array:
        return self._lit(self._scene.irradiance(time), self._swing(time))

    def ground_truth(self, time: float) -> Array:
        return self._lit(self._scene.ground_truth(time), self._caught * self._swing(time))

    def speed(self, time: float) -> float:
        """The scene is rendered as often as its speed asks, which must also resolve the lamp."""
        return max(self._scene.speed(time), MAX_STEP_PIXELS * SAMPLES_PER_CYCLE * self._cycles)

    def _swing(self, time: float) -> float:
        return self._lamp.depth * math.sin(2 * math.pi * self._cycles * time + self._lamp.phase)

    def _lit(self, light: Array, swing: float) -> Array:
        reach = self._lamp.reach
        fraction = 1 if reach is None else cv2.resize(reach, light.shape[::-1])
        return light * (1 + np.float32(swing) * fraction)
