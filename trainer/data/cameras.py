"""Random cameras. Real ones differ in every number, so the ranges are wide."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from evlive.simulator.filming import Shutter
from evlive.simulator.lighting import Lamp
from evlive.simulator.optics import Optics
from evlive.simulator.sensor import SensorProfile
from trainer.data.chance import log_uniform, sometimes

ROUGH_FRACTION = 0.45  # slow and noisy, as a DAVIS is indoors; the rest are well lit and well tuned
SMALL_APERTURE_FRACTION = 0.35  # the diode of a DAVIS covers a fifth of its pixel
# Of the rough ones.
DIM_FRACTION = 0.25
FLICKER_FRACTION = 0.12
COARSE_FRACTION = 0.3  # the default biases give a DAVIS346 few events


@dataclass(frozen=True)
class Camera:
    profile: SensorProfile
    shutter: Shutter
    lamp: Lamp | None  # that flickers on its scene
    rough: bool


def random_camera(rng: Generator, long_fraction: float, side: int, tidy: bool = False) -> Camera:
    """`long_fraction` is the chance of a long exposure."""
    rough = not tidy and rng.random() < ROUGH_FRACTION
    profile = random_profile(rng, rough)
    shutter = random_shutter(rng, long_fraction)
    if rough and rng.random() < DIM_FRACTION:
        return _in_a_dim_room(rng, profile, shutter)
    lamp = _random_lamp(rng, side) if rough and rng.random() < FLICKER_FRACTION else None
    return Camera(profile, shutter, lamp, rough)


def random_profile(rng: Generator, rough: bool | None = None) -> SensorProfile:
    rough = rng.random() < ROUGH_FRACTION if rough is None else rough
    threshold = log_uniform(rng, 0.13, 0.45)
    if rough and rng.random() < COARSE_FRACTION:
        threshold *= rng.uniform(1, 1.8)
    imbalance = log_uniform(rng, 0.85, 1.18) ** (1 + rough)
    profile = SensorProfile(
        on_threshold=threshold * imbalance,
        off_threshold=threshold / imbalance,
        threshold_spread=rng.uniform(0.03, 0.3 if rough else 0.2),
        threshold_jitter=rng.uniform(0, 0.3 if rough else 0.06),
        dark_level=log_uniform(rng, 0.008, 0.1),
        lag_us=log_uniform(rng, 300, 3000 if rough else 2000),
        refractory_us=log_uniform(rng, 20, 3000 if rough else 300),
        background_hz=log_uniform(rng, 0.03, 6 if rough else 1),
        hot_fraction=log_uniform(rng, 1e-4, 3e-3),
        hot_hz=log_uniform(rng, 20, 1000),
        read_noise=log_uniform(rng, 0.2, 3.0) if rng.random() < 0.6 else rng.uniform(1, 2),
    )
    return _roughened(rng, profile) if rough else profile


def random_shutter(rng: Generator, long_fraction: float) -> Shutter:
    period_us = round(log_uniform(rng, 25_000, 60_000))
    long = rng.random() < long_fraction
    fraction = rng.uniform(0.3, 0.92) if long else rng.uniform(0.01, 0.25)
    return Shutter(period_us, round(fraction * period_us))


def random_optics(rng: Generator, sharpen: float) -> Optics:
    """Sharp lenses are asked to be sharpened too, so that the network learns to judge the blur."""
    aperture = _random_aperture(rng, SMALL_APERTURE_FRACTION)
    if rng.random() < 0.75 - 0.5 * sharpen:
        return Optics(aperture=aperture, sharpen=sharpen)
    return replace(_random_lens(rng), aperture=aperture, sharpen=sharpen)


def tidy_optics(rng: Generator) -> Optics:
    """Mostly whole pixels, behind a lens that is sharpened about as much as it needs."""
    aperture = _random_aperture(rng, SMALL_APERTURE_FRACTION / 3)
    if rng.random() < 0.2:
        return replace(_random_lens(rng), aperture=aperture, sharpen=1.0)
    return Optics(aperture=aperture, sharpen=sometimes(rng, 0.25, 0.5))


def _random_aperture(rng: Generator, small_fraction: float) -> float:
    return rng.uniform(0.4, 0.8) if rng.random() < small_fraction else 1.0


def _random_lens(rng: Generator) -> Optics:
    return Optics(
        blur=rng.uniform(0.15, 0.95),
        power=rng.uniform(1.3, 3.5),
        elongation=log_uniform(rng, 1, 1.25),
        angle=rng.uniform(0, math.pi),
    )


def _roughened(rng: Generator, profile: SensorProfile) -> SensorProfile:
    return replace(
        profile,
        dark_lag_us=log_uniform(rng, 200, 6000),
        hot_touching=rng.random() < 0.4,
        burst_fraction=log_uniform(rng, 0.001, 0.06) * (rng.random() < 0.6),
        shot_noise=sometimes(rng, 0.5, 3),
        pattern_noise=math.hypot(sometimes(rng, 0.6, 1.8), sometimes(rng, 0.25, 3)),
        column_noise=sometimes(rng, 0.5, 1.2),
        odd_columns=sometimes(rng, 0.25, 3),
        row_noise=sometimes(rng, 0.35, 1),
        warm_pixels=sometimes(rng, 0.3, 25),
        gain_spread=sometimes(rng, 0.5, 0.02),
        column_gain_spread=sometimes(rng, 0.5, 0.008),
        black_level=sometimes(rng, 0.4, 0.06) - sometimes(rng, 0.2, 0.03),
    )


def _in_a_dim_room(rng: Generator, profile: SensorProfile, shutter: Shutter) -> Camera:
    """Slow pixels, and long frames that gather many stray events."""
    slower = rng.uniform(1.5, 2.8)
    slow = Shutter(round(slower * shutter.period_us), round(slower * shutter.exposure_us))
    starved = replace(
        profile,
        background_hz=log_uniform(rng, 0.3, 8),
        read_noise=rng.uniform(0.8, 4),
        lag_us=log_uniform(rng, 1000, 9000),
        dark_lag_us=log_uniform(rng, 1000, 20_000),
        threshold_spread=rng.uniform(0.1, 0.4),
    )
    return Camera(starved, slow, lamp=None, rough=True)


def _random_lamp(rng: Generator, side: int) -> Lamp:
    patches = rng.uniform(-0.5, 1.5, (3, 3)).astype(np.float32)
    reach = cv2.resize(patches, (side, side), interpolation=cv2.INTER_CUBIC).clip(0, 1)
    return Lamp(
        depth=log_uniform(rng, 0.08, 0.8),
        hertz=float(rng.choice([100, 120])),
        phase=rng.uniform(0, 2 * math.pi),
        reach=reach if rng.random() < 0.4 else None,
    )
