"""Batches, cut from the pool on its device.

Eight sets of sequences take turns, since consecutive steps on the same crops learn much less.
Each set is mirrored and transposed in its own way. Everything is a function of the seed and the
step, which makes a resumed run exact.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.models.networks.network import Named
from evlive.models.recipe import FLOW_STRIDE
from trainer.data.clips import GROUND_TRUTH, ClipMaker
from trainer.data.loader import NumberedClips
from trainer.data.pool import Pool
from trainer.data.sequence_crops import Cut, SequenceCrop
from trainer.recipe import Recipe

VECTORS = "flow", "smear"
TURNS = 8
MIRROR, FLIP, TRANSPOSE = 1, 2, 4  # the bits of a turn
RESTART = "restart"


@dataclass(frozen=True)
class Batch:
    """`planes` are each (T, N, C, H, W): the clips' own, `sharpen` and RESTART.

    The ground truth stays folded, as the compact networks draw it.
    """

    planes: Named
    turn: int


class Batches:
    def __init__(
        self, make: ClipMaker, recipe: Recipe, device: torch.device, rank: int, workers: int
    ) -> None:
        self._recipe = recipe
        self._seed = recipe.seed, rank
        self._pool = Pool(NumberedClips(make, self._seed), recipe.data, device, workers)
        self.sequences: list[list[SequenceCrop]] = [[] for _ in range(TURNS)]

    def at(self, step: int) -> Batch:
        recipe, turn = self._recipe, step % TURNS
        numbers = self._numbers(step)
        rng = np.random.default_rng([*self._seed, step, 1])
        sequences: list[SequenceCrop | None] = [*self.sequences[turn]] or [None] * recipe.batch
        self.sequences[turn] = []
        rows, sharpen = [], []
        for old in sequences:
            sequence = (
                old if old and self._goes_on(old, numbers) else self._new_sequence(rng, numbers)
            )
            outline = self._pool.outline(sequence.clip, numbers.start)
            cuts, after = sequence.advanced(outline, recipe.frames, recipe.crop)
            self.sequences[turn].append(after)
            rows.append([(self._pool.slot(sequence.clip), *cut) for cut in cuts])
            sharpen.append([outline.sharpen] * recipe.frames)
        planes = self._cut(self._on_device(rows).long(), turn)
        return Batch(planes | {"sharpen": self._on_device(sharpen)[..., None, None, None]}, turn)

    def _numbers(self, step: int) -> range:
        """The clips in the pool. It starts small, so that the first step comes soon."""
        data = self._recipe.data
        stop = min(data.pool_clips, self._recipe.batch + step) + int(step * data.clips_per_step)
        return range(max(stop - data.pool_clips, 0), stop)

    def _goes_on(self, sequence: SequenceCrop, numbers: range) -> bool:
        return sequence.clip in numbers and sequence.position + self._recipe.frames <= sequence.stop

    def _new_sequence(self, rng: np.random.Generator, numbers: range) -> SequenceCrop:
        number = numbers[rng.integers(len(numbers))]
        outline = self._pool.outline(number, numbers.start)
        carries = "flow" in self._pool.tables
        return SequenceCrop.random(
            rng, number, outline, self._recipe.frames, self._recipe.crop, carries
        )

    def _on_device(self, rows: object) -> Tensor:
        """(N, T, ...) numbers -> (T, N, ...), without waiting for a GPU to finish its step."""
        values = torch.from_numpy(np.array(rows, np.float32).swapaxes(0, 1).copy())
        if self._pool.device.type == "cuda":
            values = values.pin_memory()
        return values.to(self._pool.device, non_blocking=True)

    def _cut(self, rows: Tensor, turn: int) -> Named:
        pool = self._pool
        slot, *columns = rows[..., None, None].unbind(2)
        cut = dict(zip(Cut._fields, columns, strict=True))
        across = torch.arange(self._recipe.crop // FLOW_STRIDE, device=pool.device)
        picture = slot * self._recipe.data.clip_frames + cut["frame"]
        line = picture * pool.cells + cut["y"] + across[:, None]
        cells = _oriented(line * pool.cells + cut["x"] + across, turn)
        restart = cut["restart"][..., None].float()
        planes = {RESTART: restart}
        for name, table in pool.tables.items():
            block = pool.blocks[name]
            values = table.flatten(0, -2).index_select(0, cells.flatten()).float()
            values = values.view(*cells.shape, -1)
            if name == "flow":
                values += FLOW_STRIDE * torch.stack([cut["moved_x"], cut["moved_y"]], dim=-1)
            if name in VECTORS:
                values *= 1 - restart
            reorder = _reordering(values.shape[-1], block, name in VECTORS, turn, pool.device)
            folded = (values @ reorder).movedim(-1, 2)
            planes[name] = folded if name == GROUND_TRUTH else F.pixel_shuffle(folded, block)
        return planes


def _oriented(planes: Tensor, turn: int) -> Tensor:
    planes = planes.flip([axis for bit, axis in ((MIRROR, -1), (FLIP, -2)) if turn & bit])
    return planes.mT if turn & TRANSPOSE else planes


@cache
def _reordering(
    channels: int, block: int, is_vector: bool, turn: int, device: torch.device
) -> Tensor:
    """The matrix that does to a cell's channels what `_oriented` does to the cells."""
    matrix = torch.eye(channels)
    if is_vector:
        matrix *= torch.tensor([-1 if turn & bit else 1 for bit in (MIRROR, FLIP)])
        return (matrix.flip(1) if turn & TRANSPOSE else matrix).to(device)
    return _oriented(matrix.view(channels, -1, block, block), turn).flatten(1).to(device)
