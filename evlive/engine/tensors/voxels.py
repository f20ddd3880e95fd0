"""Event grids: bins over time, bins over the exposure, and stacks by count."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from evlive.models.recipe import EXPOSURE_BINS
from evlive.packets import Array, Frame, Size

# Without a floor, the percentile would lift a still scene's noise to full scale.
PERCENTILE_FLOOR = 2.0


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
        pixel = events["y"].astype(np.intp)
        pixel *= size[0]
        pixel += events["x"]
        sign = events["polarity"].astype(np.float32)
        sign += sign - 1
        time = np.empty(len(events), np.float32)
        np.subtract(events["timestamp"], origin_us, out=time, casting="unsafe")
        return cls(origin_us, time, pixel, sign, size)

    def index_at(self, time_us: float) -> int:
        return int(self.time.searchsorted(np.float32(time_us - self.origin_us)))

    def planes(self, count: int) -> Array:
        return np.zeros((count, self.size[1], self.size[0]), np.float32)

    def spread(self, start_us: int, end_us: int, grid: Array) -> None:
        """Add the events of a half-open range to equally spaced bins that span it."""
        knots = np.linspace(0, end_us - start_us, len(grid)) + (start_us - self.origin_us)
        edges = self.time.searchsorted(knots.astype(np.float32))
        # Events are in time order, so those between two bins are one slice and touch two planes.
        for k, (first, stop) in enumerate(pairwise(edges)):
            if first < stop:
                pixel, sign = self.pixel[first:stop], self.sign[first:stop]
                later = self.time[first:stop] - np.float32(knots[k])
                later *= np.float32(1 / (knots[k + 1] - knots[k]))
                later *= sign
                np.add.at(grid[k + 1].ravel(), pixel, later)
                np.add.at(grid[k].ravel(), pixel, sign - later)


def voxel_grid(events: Columns, start_us: int, end_us: int, bins: int) -> Array:
    """EvTexture++ equation 1: each event is shared between the two nearest bins."""
    grid = events.planes(bins)
    events.spread(start_us, end_us, grid)
    return grid


def exposure_grid(events: Columns, frame: Frame, bins: int = EXPOSURE_BINS) -> Array:
    """Bin each half of the exposure apart, as its events undo blur in opposite directions."""
    grid = events.planes(bins)
    early, late = np.split(grid, 2)
    events.spread(frame.timestamp_us, frame.middle_us, early)
    events.spread(frame.middle_us, frame.end_us, late)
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
