"""Films what the HDR network learns from: scenes that are too bright or too dark for the frames."""

from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from evlive.engine.hdr.inputs import FLOOR, EventPlanes, window_planes
from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast
from evlive.engine.windows import Windower
from evlive.models.recipe import Tensors
from evlive.packets import Array, Frame, Size
from evlive.simulator.filming import film
from evlive.simulator.lighting import FlickeringScene
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.data import cameras
from trainer.data.chance import log_uniform
from trainer.data.clips import GROUND_TRUTH, RING_CAPACITY, stack_small
from trainer.data.library import Library
from trainer.data.noise_filter import BackgroundActivityFilter
from trainer.data.stream_faults import NO_FAULTS, StreamFaults
from trainer.hdr.scenes import random_scene

# The fractions of clips that have each of these.
SHADOWS, TIDY, LONG_EXPOSURES, UNEVEN_THRESHOLDS = 0.42, 0.25, 0.2, 0.3
LEAKS, FILTERED, AMPLIFIED = 0.5, 0.25, 0.3
MAX_BLACK_LEVEL = 1.5 / 255  # what the stage leaves of a raised one


class WideSensor(Sensor):
    """It keeps each exposure as it was before the read-out clipped it."""

    def __init__(self, profile: SensorProfile, size: Size, rng: Generator) -> None:
        super().__init__(profile, size, rng)
        self.exposures: list[Array] = []

    def read_out(self, exposed: Array) -> Array:
        self.exposures.append(exposed)
        return super().read_out(exposed)


def film_clip(rng: Generator, library: Library, side: int, length: int, loops: bool) -> Tensors:
    """Return the network's inputs and the true log intensity, each as (frames, C, H, W)."""
    in_shadow = rng.random() < SHADOWS
    gain = 1 / log_uniform(rng, 12, 130) if in_shadow else log_uniform(rng, 3, 40)
    scene = random_scene(rng, library, side, length, gain, loops)
    tidy = rng.random() < TIDY
    camera = cameras.random_camera(rng, LONG_EXPOSURES, side, tidy)
    if camera.lamp:
        scene = FlickeringScene(scene, camera.lamp, camera.shutter)
    sensor = WideSensor(_profile(rng, camera, gain), (side, side), rng)
    faults = NO_FAULTS if tidy else StreamFaults.random(rng, camera.rough)
    faults = replace(faults, events_kept=faults.events_kept or 1)
    packets = [
        faults.stamped(rng, each, each.image)
        if isinstance(each, Frame)
        else faults.thinned(rng, each)
        for each in islice(film(scene, sensor, camera.shutter), 2 * (length + loops))
    ]
    if not tidy and rng.random() < FILTERED:
        span_us = round(log_uniform(rng, 2000, 40_000))
        packets[1::2] = map(BackgroundActivityFilter(span_us), packets[1::2])  # type: ignore[arg-type]
    windows = list(Windower(capacity=RING_CAPACITY).run(packets))
    contrast = _as_fitted(rng, sensor.profile)
    events = EventPlanes(windows[0].frame)
    steps = [
        window_planes(
            events.update(replace(window, contrast=contrast)),
            window.frame.image,
            round(faults.ceiling),
        )
        | {GROUND_TRUTH: np.log(exposure.clip(0) + np.float32(FLOOR))[None]}
        for window, exposure in zip(windows, sensor.exposures, strict=True)
    ]
    return {name: stack_small([step[name] for step in steps[-length:]]) for name in steps[0]}


def _profile(rng: Generator, camera: cameras.Camera, gain: float) -> SensorProfile:
    """The exposure scales the frames alone, so the events' floor moves beside theirs."""
    profile = camera.profile
    floor = log_uniform(rng, *((gain / 2, min(10 * gain, 1)) if gain < 1 else (0.1, gain)))
    uneven = log_uniform(rng, 0.7, 1.25) if rng.random() < UNEVEN_THRESHOLDS else 1
    noisier = log_uniform(rng, 1, min(gain, 10)) if gain > 1 and rng.random() < AMPLIFIED else 1
    return replace(
        profile,
        read_noise=profile.read_noise * noisier,
        pattern_noise=profile.pattern_noise * noisier,
        column_noise=profile.column_noise * noisier,
        on_threshold=profile.on_threshold * uneven,
        off_threshold=profile.off_threshold / uneven,
        dark_level=profile.dark_level * floor,
        dark_lag_us=profile.dark_lag_us * floor,
        leak_hz=log_uniform(rng, 0.05, 1) * (rng.random() < LEAKS),
        black_level=min(profile.black_level, MAX_BLACK_LEVEL),
    )


def _as_fitted(rng: Generator, profile: SensorProfile) -> Contrast:
    """Frames that are mostly clipped leave the thresholds unmeasured, or measured badly."""
    if rng.random() < 0.35:
        return USUAL_CONTRAST
    errors = np.exp(rng.normal(-0.05, 0.15) + rng.normal(0, 0.04, 2)).tolist()
    return Contrast(profile.on_threshold * errors[0], profile.off_threshold * errors[1])
