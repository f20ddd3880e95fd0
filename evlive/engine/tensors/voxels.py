"""Event grids: bins over time, bins over the exposure, and stacks by count."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from evlive.models.recipe import EXPOSURE_BINS
from evlive.packets import Array, Frame, Size

# Without a floor, the percentile would lift a still scene's noise to full scale.
PERCENTILE_FLOOR = 2.0
BLOCK_EVENTS = 32_768


@dataclass(frozen=True)
class Columns:
    """Events as the flat arrays that scattering needs."""

    origin_us: int
    time: Array  # float32 microseconds since the origin
    pixel: Array
    sign: Array
    size: Size

    @classmethod
    def of(cls, events: Array, origin_us: int, size: Size) -> Self:
        time, sign = np.empty((2, len(events)), np.float32)
        pixel = np.empty(len(events), np.intp)
        # Each column is a pass over the records, so a block at a time stays in the cache.
        for first in range(0, len(events), BLOCK_EVENTS):
            part = slice(first, first + BLOCK_EVENTS)
            block = events[part]
            np.subtract(block["timestamp"], origin_us, out=time[part], casting="unsafe")
            place = block["y"].astype(np.int32)
            place *= size[0]
            place += block["x"].copy()
            pixel[part] = place
            sign[part] = 2 * block["polarity"].copy() - 1
        return cls(origin_us, time, pixel, sign, size)

    def index_at(self, time_us: float) -> int:
        return int(self.time.searchsorted(np.float32(time_us - self.origin_us)))

    def planes(self, count: int) -> Array:
        return np.zeros((count, self.size[1], self.size[0]), np.float32)

    def spread(self, start_us: int, end_us: int, grid: Array) -> None:
        """Add the events of a half-open range to equally spaced bins that span it."""
        step_us = (end_us - start_us) / (len(grid) - 1)
        knots = np.arange(len(grid)) * step_us + (start_us - self.origin_us)
        edges = self.time.searchsorted(knots.astype(np.float32))
        # Events are in time order, so those between two bins are one slice and touch two planes.
        for k, (first, stop) in enumerate(pairwise(edges)):
            if first < stop:
                pixel, sign = self.pixel[first:stop], self.sign[first:stop]
                later = self.time[first:stop] - np.float32(knots[k])
                later *= np.float32(1 / step_us)
                later *= sign
                np.add.at(grid[k + 1].ravel(), pixel, later)
                np.add.at(grid[k].ravel(), pixel, np.subtract(sign, later, out=later))


def voxel_grid(events: Columns, start_us: int, end_us: int, bins: int) -> Array:
    """EvTexture++ equation 1: each event is shared between the two nearest bins."""
    grid = events.planes(bins)
    events.spread(start_us, end_us, grid)
    return grid


def exposure_grid(events: Columns, frame: Frame) -> Array:
    """Bin each half of the exposure apart, as its events undo blur in opposite directions."""
    grid = events.planes(EXPOSURE_BINS)
    events.spread(frame.timestamp_us, frame.middle_us, grid[: EXPOSURE_BINS // 2])
    events.spread(frame.middle_us, frame.end_us, grid[EXPOSURE_BINS // 2 :])
    return grid


def count_stack(events: Columns, channels: int, events_each: int) -> Array:
    """EFSR-Net section 3.2: the newest events, a fixed number in each channel, oldest first."""
    stack = events.planes(channels)
    edges = np.maximum(len(events.time) - events_each * np.arange(channels, -1, -1), 0)
    for plane, (first, stop) in zip(stack, pairwise(edges), strict=True):
        np.add.at(plane.ravel(), events.pixel[first:stop], events.sign[first:stop])
    return stack


def normalise_by_percentile(grid: Array) -> Array:
    """EvTexture++ equation 2, for both signs."""
    magnitudes = np.abs(grid[grid != 0])
    limit = max(float(np.percentile(magnitudes, 98)) if len(magnitudes) else 0, PERCENTILE_FLOOR)
    return np.clip(grid, -limit, limit) / np.float32(limit)
