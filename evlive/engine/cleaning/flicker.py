"""Finds the events that a flickering lamp causes, and takes them out of event grids.

A lamp makes whole areas brighten and darken in step, which motion does not. No frequency or
waveform is assumed, and nothing is remembered from one window to the next.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from evlive.engine.tensors.voxels import Columns
from evlive.packets import Array, Size

TILES = 5  # a side
TICK_US = 400
MAX_TICKS = 150  # the end of a long window tells enough
SLOW_TICKS = 31  # what outlasts this many is motion, since mains light repeats within 10 ms
SAMPLED_EVENTS = 8000
MAX_RHYTHMS = 2  # any number of lamps on three-phase mains are mixes of two
OVER_CHANCE = 2.0
MIN_FRACTION_IN_STEP = 0.12  # of the events in the tiles that follow a rhythm
MIN_FRACTION_IN_A_GLIMPSE = 0.5  # less than a cycle looks much like motion
AREA = 9, 9
GLIMPSED_AREA = 31, 31


@dataclass(frozen=True)
class Flicker:
    """Flat, orthonormal maps of how strongly each pixel answers the lamps."""

    maps: list[Array]

    def remove_from(self, grid: Array) -> None:
        """Whatever time a plane covers, the lamps' part of it is a mix of the maps."""
        for plane in grid.reshape(len(grid), -1):
            _remove_mix(self.maps, plane)


def find_flicker(events: Columns) -> Flicker | None:
    if len(events.time) < TILES**2:
        return None
    last = events.time[-1]
    start = max(events.time[0], last - np.float32(MAX_TICKS * TICK_US))
    ticks = int((last - start) / TICK_US) + 1
    edges = events.time.searchsorted(start + TICK_US * np.arange(ticks, dtype=np.float32))
    pixel, sign = events.pixel[edges[0] :], events.sign[edges[0] :]
    edges = np.append(edges - edges[0], len(pixel))
    glimpse = ticks < SLOW_TICKS
    maps: list[Array] = []
    for rhythm in _rhythms(*_tile_counts(pixel, sign, edges, events.size), glimpse):
        (answer,) = events.planes(1)
        np.add.at(answer.ravel(), pixel, np.repeat(rhythm, np.diff(edges)) * sign)
        answer = (cv2.blur(answer, GLIMPSED_AREA) if glimpse else _areas_only(answer)).ravel()
        _remove_mix(maps, answer)
        maps.append(answer / np.float32(cv2.norm(answer) + 1e-6))
    return Flicker(maps) if maps else None


def _tile_counts(pixel: Array, sign: Array, edges: Array, size: Size) -> tuple[Array, Array]:
    """Return a sample's signed count in each tile and tick, and its whole count in each tile."""
    stride = len(pixel) // SAMPLED_EVENTS + 1
    ticks = len(edges) - 1
    tile = _tile_of_pixel(size).take(pixel[::stride]).astype(np.intp)
    tick = np.repeat(np.arange(ticks), np.diff(-(-edges // stride)))
    net = np.bincount(tile * ticks + tick, sign[::stride], TILES**2 * ticks)
    return net.reshape(-1, ticks), np.bincount(tile, minlength=TILES**2) + 1.0


@lru_cache(maxsize=4)
def _tile_of_pixel(size: Size) -> Array:
    column, row = (np.arange(side) * TILES // side for side in size)
    return (TILES * row[:, None] + column).astype(np.uint8).ravel()


def _rhythms(net: Array, totals: Array, glimpse: bool) -> list[Array]:
    """Return the courses in time, a value for each tick, that stand out in the tiles' counts."""
    ticks = net.shape[1]
    if not glimpse:
        net = net - cv2.blur(net, (SLOW_TICKS, 1), borderType=cv2.BORDER_REFLECT)
    noise = np.sqrt(totals / ticks)
    scaled = net / noise[:, None]  # now every tile has the same counting noise
    products = scaled @ scaled.T
    least = OVER_CHANCE * (TILES + np.sqrt(ticks)) ** 2  # over what such noise alone reaches
    if ticks + np.linalg.norm(products - ticks * np.eye(TILES**2)) < least:  # a bound on the powers
        return []
    powers, mixes = np.linalg.eigh(products)
    needed = MIN_FRACTION_IN_A_GLIMPSE if glimpse else MIN_FRACTION_IN_STEP
    rhythms = []
    for mix in mixes.T[powers > least][::-1][:MAX_RHYTHMS]:
        rhythm = mix @ scaled
        in_step = np.abs(mix) * noise * np.abs(rhythm).sum() / totals
        if np.average(in_step, weights=mix**2) > needed:
            rhythms.append((rhythm / np.abs(rhythm).max()).astype(np.float32))
    return rhythms


def _areas_only(answer: Array) -> Array:
    """Keep each pixel's own answer only where its neighbours agree: a shaking edge is no lamp."""
    mean = cv2.blur(answer, AREA)
    agreement = mean * mean / (cv2.blur(answer * answer, AREA) + np.float32(1e-3))
    return mean + agreement * (answer - mean)


def _remove_mix(maps: list[Array], plane: Array) -> None:
    for each in maps:
        # einsum, since BLAS would wake a thread pool that then spins against the network's.
        cv2.scaleAdd(each, -float(np.einsum("p,p->", each, plane)), plane, plane)
