"""The newest clips, kept on the device that trains.

All planes are folded to the flow's resolution, with their channels last. A crop of any plane is
then the same rows of a table, and mirroring it reorders the rows and the channels.
"""

import os
from collections.abc import Iterator
from itertools import count

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.errors import EvliveError
from evlive.models.recipe import FLOW_STRIDE
from trainer.data.clips import Clip, Outline
from trainer.data.loader import NumberedClips, filmed
from trainer.recipe import DataRecipe

MAX_MEMORY_FRACTION = 0.8


class Pool:
    """A ring, in which clip `number` takes the place of `number - data.pool_clips`."""

    def __init__(
        self, clips: NumberedClips[Clip], data: DataRecipe, device: torch.device, workers: int
    ) -> None:
        self.cells = data.clip_side // FLOW_STRIDE  # along a side of a folded plane
        self.tables: dict[str, Tensor] = {}  # each (clips, frames, cells, cells, channels)
        self.blocks: dict[str, int] = {}  # how far each plane is folded
        self.device = device
        self._clips = clips
        self._data = data
        self._workers = workers
        self._held: dict[int, tuple[int, Outline]] = {}  # by slot: a clip's number and outline
        self._supply: Iterator[tuple[int, Clip]] | None = None

    def outline(self, number: int, oldest: int) -> Outline:
        """Have this clip in the pool. None before `oldest` will be asked for again."""
        slot = self.slot(number)
        while self._held.get(slot, (None,))[0] != number:
            self._store(*(self._next(oldest) if self._workers else (number, self._clips[number])))
        return self._held[slot][1]

    def slot(self, number: int) -> int:
        return number % self._data.pool_clips

    def _next(self, oldest: int) -> tuple[int, Clip]:
        self._supply = self._supply or enumerate(
            filmed(self._clips, count(oldest), self._workers), oldest
        )
        return next(self._supply)

    def _store(self, number: int, clip: Clip) -> None:
        if not self.tables:
            self._check_room(clip)
        slot = self.slot(number)
        for name, planes in clip.planes.items():
            block = self.blocks.setdefault(name, planes.shape[-1] // self.cells)
            folded = F.pixel_unshuffle(torch.from_numpy(planes).to(self.device), block)
            if name not in self.tables:
                self.tables[name] = self._empty_table(folded.shape[1])
            self.tables[name][slot, : len(planes)] = folded.permute(0, 2, 3, 1)
        self._held[slot] = number, clip.outline

    def _empty_table(self, channels: int) -> Tensor:
        shape = self._data.pool_clips, self._data.clip_frames, self.cells, self.cells, channels
        return torch.empty(shape, dtype=torch.float16, device=self.device)

    def _check_room(self, clip: Clip) -> None:
        """Main memory is promised freely, and the system would end the run as the pool fills."""
        frame_bytes = sum(planes[0].nbytes for planes in clip.planes.values())
        needed = frame_bytes * self._data.clip_frames * self._data.pool_clips
        if self.device.type == "cuda":
            room = torch.cuda.mem_get_info(self.device)[0]
        else:
            room = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if needed > MAX_MEMORY_FRACTION * room:
            raise EvliveError(
                f"the pool of clips needs {needed / 1e9:.1f} of {room / 1e9:.1f} GB, which leaves "
                "too little to train in; lower data.pool_clips in the recipe"
            )
