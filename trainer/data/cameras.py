"""Random cameras. Real ones differ in every number, so the ranges are wide."""

from numpy.random import Generator

from evlive.simulator.filming import Shutter
from evlive.simulator.sensor import SensorProfile
from trainer.data.scenes import log_uniform


def random_profile(rng: Generator) -> SensorProfile:
    """Half are well lit and well tuned; the rest are slow and noisy, as a DAVIS is indoors."""
    rough = rng.random() < 0.45
    threshold, imbalance = log_uniform(rng, 0.13, 0.45), log_uniform(rng, 0.85, 1.18) ** (1 + rough)
    return SensorProfile(
        on_threshold=threshold * imbalance,
        off_threshold=threshold / imbalance,
        threshold_spread=rng.uniform(0.03, 0.3 if rough else 0.16),
        threshold_jitter=rng.uniform(0, 0.3 if rough else 0.06),
        dark_level=log_uniform(rng, 0.008, 0.1),
        lag_us=log_uniform(rng, 200, 3000 if rough else 1500),
        dark_lag_us=log_uniform(rng, 200, 6000) * rough,
        refractory_us=log_uniform(rng, 20, 3000 if rough else 300),
        background_hz=log_uniform(rng, 0.03, 6 if rough else 1),
        hot_fraction=log_uniform(rng, 1e-4, 3e-3),
        hot_hz=log_uniform(rng, 20, 1000),
        burst_fraction=log_uniform(rng, 0.001, 0.06) * (rough and rng.random() < 0.6),
        read_noise=log_uniform(rng, 0.2, 3.0) if rng.random() < 0.6 else rng.uniform(1, 2),
        shot_noise=rng.uniform(0, 3) * (rough and rng.random() < 0.5),
        pattern_noise=rng.uniform(0, 1.8) * (rough and rng.random() < 0.6),
    )


def random_shutter(rng: Generator, fast: bool) -> Shutter:
    period_us = round(log_uniform(rng, 25_000, 60_000))
    long = rng.random() < (0.7 if fast else 0.3)
    share = rng.uniform(0.25, 0.9) if long else rng.uniform(0.01, 0.25)
    return Shutter(period_us, round(share * period_us))
