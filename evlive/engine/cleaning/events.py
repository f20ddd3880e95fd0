"""Applies a recipe's cleaning steps to all the event grids of a window."""

from collections.abc import Collection, Sequence

import numpy as np

from evlive.engine.cleaning.flicker import Flicker, find_flicker
from evlive.engine.cleaning.hot_pixels import HotClusterFinder, HotPixelFinder
from evlive.engine.tensors.voxels import Columns
from evlive.models.recipe import CleaningStep
from evlive.packets import Array, Frame, Size

Pixels = Sequence[tuple[int, int]]


class EventCleaner:
    """Serves grids of `size` for frames placed and sized like `frame`.

    Lone hot pixels go whatever the steps, as do the known ones, given in the sensor's coordinates.
    """

    def __init__(
        self, steps: Collection[CleaningStep], frame: Frame, size: Size, known_hot: Pixels
    ) -> None:
        places = np.array(known_hot, np.intp).reshape(-1, 2) - frame.position
        x, y = places[((places >= 0) & (places < frame.size)).all(axis=1)].T
        self._seeks_flicker = "flicker" in steps
        self._lone_pixels = HotPixelFinder(size)
        self._clusters = HotClusterFinder(size) if "hot clusters" in steps else None
        self._known_hot = y * size[0] + x
        self._hot = self._known_hot
        self.flicker: Flicker | None = None

    def learn(self, events: Columns, start_us: int, grid: Array) -> Array:
        """Find a window's faults, and clean its grid of all events since `start_us` in place.

        Return the signed count that is left at each pixel.
        """
        lone = self._lone_pixels.update(events.pixel[events.index_at(start_us) :])
        self._hot = np.concatenate([lone, self._known_hot])
        self.flicker = find_flicker(events) if self._seeks_flicker else None
        net = self.cleaned(grid).sum(axis=0)
        if self._clusters:
            clustered = self._clusters.update(net, self._lone_pixels.activity)
            self._hot = np.concatenate([self._hot, clustered])
            self._cool(grid)
            self._cool(net[None])
        return net

    def cleaned(self, grid: Array) -> Array:
        """Clean, in place, another grid of the window last learned from."""
        self._cool(grid)
        if self.flicker:
            self.flicker.remove_from(grid)
            self._cool(grid)
        return grid

    def _cool(self, grid: Array) -> None:
        grid.reshape(len(grid), -1)[:, self._hot] = 0
