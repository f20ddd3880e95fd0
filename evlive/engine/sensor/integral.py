"""The event-based double integral (Pan et al., 2019): sharp, noisy images from a blurred frame."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from evlive.engine.sensor.contrast import DARK_LEVEL, Contrast
from evlive.engine.tensors.voxels import Columns
from evlive.packets import Array, Frame

USUAL_LAG_US = 1000  # of a pixel in good light; a window's events are left this late
# A pixel fires only after a whole threshold, so one that has just fired is further on than its
# count says: by this fraction of a threshold, which decays from one instant to the next.
LEAD, LEAD_DECAY = 0.6, 0.75
MAX_LOG_CHANGE = 6.0


def instants_us(frame: Frame, count: int) -> Array:
    """Return the middles of equal slices of the exposure, on the events' clock."""
    fractions = (np.arange(count) + 0.5) / count
    return frame.timestamp_us + USUAL_LAG_US + fractions * frame.exposure_us


def binned(events: Columns, edges_us: Array, on: float, off: float) -> Array:
    """Sum the events between each two edges, with these weights for the two polarities."""
    grid = events.planes(len(edges_us) - 1)
    ends = [events.index_at(edge) for edge in edges_us.tolist()]
    for plane, (first, stop) in zip(grid, pairwise(ends), strict=True):
        weights = events.sign[first:stop] * np.float32((on - off) / 2)
        weights += np.float32((on + off) / 2)
        np.add.at(plane.ravel(), events.pixel[first:stop], weights)
    return grid


def _leads(steps: Array, threshold: float) -> Array:
    """Return how far each pixel is ahead of its events, after each bin of signed steps."""
    ahead = np.empty_like(steps)
    previous = np.zeros_like(steps[0])
    for step, plane in zip(steps, ahead, strict=True):
        fired = step.clip(-threshold, threshold)
        decay = LEAD_DECAY - np.abs(fired) * np.float32(LEAD_DECAY / threshold)
        previous = np.add(np.float32(LEAD) * fired, previous * decay, out=plane)
    return ahead


def log_levels(steps: Array, contrast: Contrast) -> Array:
    """Return each pixel's gain in log intensity by the end of each bin of signed steps."""
    levels = _leads(steps, contrast.mean)
    total = np.zeros_like(steps[0])
    for step, plane in zip(steps, levels, strict=True):
        total += step
        plane += total
    return levels


def relative_intensity(
    events: Columns,
    frame: Frame,
    contrast: Contrast,
    cleaned: Callable[[Array], Array],
    count: int,
) -> Array:
    """Return each pixel's intensity at `count` instants, over its mean during the exposure."""
    times_us = instants_us(frame, count)
    edges_us = np.append(times_us[0] - frame.exposure_us / count, times_us)
    steps = cleaned(binned(events, edges_us, contrast.on, -contrast.off))
    light = log_levels(steps, contrast)
    light -= light[count // 2].copy()
    np.exp(light.clip(-MAX_LOG_CHANGE, MAX_LOG_CHANGE, out=light), out=light)
    light *= count / light.sum(axis=0)
    return light


def latent_images(image: Array, intensity: Array) -> Array:
    """Scale an image, between 0 and 1, by relative intensities."""
    latent: Array = (image + np.float32(DARK_LEVEL)) * intensity
    latent -= np.float32(DARK_LEVEL)
    return latent
