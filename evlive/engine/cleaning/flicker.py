"""Finds the events that a flickering lamp causes, and takes them out of event grids.

A lamp makes whole areas brighten and darken in step, which motion does not. No frequency or
waveform is assumed, and nothing is remembered from one window to the next.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from evlive.engine.tensors.voxels import Columns
from evlive.packets import Array

TILES = 5  # a side
TICK_US = 400
MAX_TICKS = 150  # the end of a long window tells enough
SLOW_TICKS = 31  # what outlasts this many is motion, since mains light repeats within 10 ms
SAMPLED_EVENTS = 12_000
MAX_RHYTHMS = 2  # any number of lamps on three-phase mains are mixes of two
OVER_CHANCE = 2.0
MIN_SHARE_IN_STEP = 0.12
MIN_SHARE_IN_A_GLIMPSE = 0.5  # less than a cycle looks much like motion
AREA = 9, 9


@dataclass(frozen=True)
class Flicker:
    """Orthonormal maps, (count, pixels), of how strongly each pixel answers the lamps."""

    maps: Array

    def remove_from(self, grid: Array) -> None:
        """Whatever time a plane covers, the lamps' part of it is a mix of the maps."""
        for plane in grid.reshape(len(grid), -1):
            for each in self.maps:
                cv2.scaleAdd(each, -float(np.einsum("p,p->", each, plane)), plane, plane)


def find_flicker(events: Columns) -> Flicker | None:
    if len(events.time) < TILES**2:
        return None
    first = int(events.time.searchsorted(events.time[-1] - np.float32(MAX_TICKS * TICK_US)))
    time, pixel, sign = events.time[first:], events.pixel[first:], events.sign[first:]
    ticks = int((time[-1] - time[0]) / TICK_US) + 1
    edges = time.searchsorted(time[0] + TICK_US * np.arange(ticks, dtype=np.float32))
    counts = np.diff(edges, append=len(time))
    rhythms = _rhythms(pixel, sign, edges, events.size)
    maps: list[Array] = []
    for rhythm in rhythms:
        (answer,) = events.planes(1)
        np.add.at(answer.ravel(), pixel, np.repeat(rhythm, counts) * sign)
        answer = _areas_only(answer, glimpse=ticks < SLOW_TICKS).ravel()
        for earlier in maps:
            answer -= earlier * np.einsum("p,p->", earlier, answer)
        maps.append(answer / np.float32(cv2.norm(answer) + 1e-9))
    return Flicker(np.array(maps)) if maps else None


def _rhythms(pixel: Array, sign: Array, edges: Array, size: tuple[int, int]) -> list[Array]:
    """Return the courses in time, a value for each tick, that tiles of the picture share."""
    stride, ticks = len(pixel) // SAMPLED_EVENTS + 1, len(edges)
    y, x = np.divmod(pixel[::stride].astype(np.int32), size[0])
    tile = y * TILES // size[1] * TILES + x * TILES // size[0]
    tick = np.repeat(np.arange(ticks), np.diff(-(-edges // stride), append=len(tile)))
    net = np.bincount(tile * ticks + tick, sign[::stride], TILES**2 * ticks).reshape(-1, ticks)
    glimpse = ticks < SLOW_TICKS
    if not glimpse:
        net -= cv2.blur(net, (SLOW_TICKS, 1), borderType=cv2.BORDER_REFLECT)
    # Scaled so, every tile has the same counting noise.
    totals = np.bincount(tile, minlength=TILES**2) + 1.0
    noise = np.sqrt(totals / ticks)[:, None]
    scaled = net / noise
    _, powers, mixes = cv2.eigen(cv2.mulTransposed(scaled, False))
    chance = (TILES + np.sqrt(ticks)) ** 2
    rhythms = []
    for power, mix in zip(powers.ravel()[:MAX_RHYTHMS], mixes, strict=False):
        rhythm = np.einsum("a,at->t", mix, scaled)
        in_step = np.abs(mix) * noise.ravel() * np.abs(rhythm).sum() / totals
        share = np.sum(mix**2 * in_step)
        if power > OVER_CHANCE * chance and share > (
            MIN_SHARE_IN_A_GLIMPSE if glimpse else MIN_SHARE_IN_STEP
        ):
            rhythms.append((rhythm / np.abs(rhythm).max()).astype(np.float32))
    return rhythms


def _areas_only(answer: Array, glimpse: bool) -> Array:
    """Keep each pixel's own answer only where its neighbours agree: a shaking edge is no lamp."""
    mean = cv2.blur(answer, AREA)
    if glimpse:
        return cv2.blur(mean, (31, 31))
    agreement = mean * mean / (cv2.blur(answer * answer, AREA) + np.float32(1e-3))
    return mean + agreement * (answer - mean)
