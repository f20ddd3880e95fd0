"""Batches cut from a pool of clips that workers keep renewing.

Each row of a batch follows one crop of one clip over several steps, so that the network meets old
state. Several such batches take turns, since consecutive steps on the same crops learn much less.
Everything is a function of the seed and the step, which makes a resumed run exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from evlive.models.networks.network import Named
from evlive.models.recipe import FLOW_STRIDE
from evlive.packets import Array
from trainer.data.clips import LOOPING, Clip, ClipMaker
from trainer.recipe import Recipe

VECTORS = "flow", "smear"
TURNS = 12
MAX_REPEATS = 6  # of a clip that loops, which gives state a long life


@dataclass(frozen=True)
class Lane:
    """Where one row of the batch is."""

    clip: int
    position: int
    stop: int
    x: int
    y: int
    orientation: int  # bits: mirror, flip, transpose


@dataclass(frozen=True)
class Batch:
    inputs: list[Named]
    truth: Tensor  # (N, T, C, H, W)
    turn: int
    fresh: Tensor  # which rows start a new clip


class NumberedClips(Dataset[Clip]):
    def __init__(self, make: ClipMaker, seed: tuple[int, ...]) -> None:
        self._make, self._seed = make, seed

    def __getitem__(self, number: int) -> Clip:
        cv2.setNumThreads(0)
        return self._make(np.random.default_rng([*self._seed, number]))


class Batches:
    def __init__(self, make: ClipMaker, recipe: Recipe, rank: int, workers: int) -> None:
        self._recipe, self._workers, self._seed = recipe, workers, (recipe.seed, rank)
        self._clips = NumberedClips(make, self._seed)
        self._pool: dict[int, Clip] = {}
        self._supply: Iterator[Clip] | None = None
        self._next_number = 0
        self.lanes: list[list[Lane]] = [[] for _ in range(TURNS)]

    def at(self, step: int) -> Batch:
        numbers, turn = self._renew(step), step % TURNS
        rng = np.random.default_rng([*self._seed, step, 1])
        old: list[Lane | None] = [*self.lanes[turn]] or [None] * self._recipe.batch
        lanes = [
            lane
            if lane and lane.position + self._recipe.frames <= lane.stop
            else self._new_lane(rng, numbers)
            for lane in old
        ]
        rows, self.lanes[turn] = map(list, zip(*map(self._cut, lanes), strict=True))
        stacked = {
            name: torch.from_numpy(np.stack([row[name] for row in rows])).float()
            for name in rows[0]
        }
        truth = stacked.pop("truth")
        inputs = [
            {name: each[:, t] for name, each in stacked.items()} for t in range(truth.shape[1])
        ]
        return Batch(
            inputs,
            truth,
            turn,
            torch.tensor([new is not was for new, was in zip(lanes, old, strict=True)]),
        )

    def _renew(self, step: int) -> range:
        data = self._recipe.data
        stop = min(data.pool_clips, 2 * self._recipe.batch + step) + int(step * data.clips_per_step)
        numbers = range(max(stop - data.pool_clips, 0), stop)
        if self._supply is None:
            self._next_number = numbers.start
            sampler = count(numbers.start)
            loader = DataLoader(
                self._clips, None, sampler=sampler, num_workers=self._workers, collate_fn=_same
            )
            self._supply = iter(loader)
        for number in range(self._next_number, stop):
            self._pool[number] = next(self._supply)
        self._next_number = stop
        wanted = {*numbers, *(lane.clip for lanes in self.lanes for lane in lanes)}
        self._pool = {number: self._pool.get(number) or self._clips[number] for number in wanted}
        return numbers

    def _new_lane(self, rng: np.random.Generator, numbers: range) -> Lane:
        number = numbers[rng.integers(len(numbers))]
        clip, frames = self._pool[number], self._recipe.frames
        # Starting anywhere keeps the rows out of step with each other.
        first = int(rng.integers(len(clip) // 2 + 1)) if rng.random() < 0.4 else 0
        first = min(first, max(len(clip) - frames, 0))
        repeats = int(rng.integers(1, MAX_REPEATS + 1)) if clip.kind in LOOPING else 1
        stop = len(clip) * repeats
        if "flow" not in clip.tensors:  # these networks carry no state from step to step
            first = int(rng.integers(max(len(clip) - frames, 0) + 1))
            stop = first + frames
        room = np.array(clip.tensors["frame"].shape[:1:-1]) - self._recipe.crop
        # Of two places, the busier: flat sky teaches little.
        places = FLOW_STRIDE * rng.integers(room // FLOW_STRIDE + 1, size=(2, 2))
        x, y = max(places.tolist(), key=lambda place: self._texture(clip, first, *place))
        return Lane(number, first, stop, x, y, int(rng.integers(8)))

    def _texture(self, clip: Clip, index: int, x: int, y: int) -> float:
        crop = clip.tensors["frame"][index, 0, y : y + self._recipe.crop, x : x + self._recipe.crop]
        return float(np.square(np.diff(crop.astype(np.float32))).mean())

    def _cut(self, lane: Lane) -> tuple[dict[str, Array], Lane]:
        clip, side = self._pool[lane.clip], self._recipe.crop
        arrays = clip.tensors | {"truth": clip.truth}
        height, width = arrays["frame"].shape[2:]
        place, steps = np.array([lane.x, lane.y]), []

        def crop(array: Array) -> Array:
            left, top, extent = (each * array.shape[-1] // width for each in (*place, side))
            return array[:, top : top + extent, left : left + extent]

        for position in range(lane.position, lane.position + self._recipe.frames):
            index = clip.index_at(position)
            moved = np.zeros(2, int)
            if "flow" in arrays:
                # The crop follows the scene, or fast motion would carry all memory out of it.
                drift = (
                    crop(arrays["flow"][index]).mean(axis=(1, 2), dtype=np.float32) / FLOW_STRIDE
                )
                target = place - FLOW_STRIDE * np.trunc(drift).astype(int)
                moved = target.clip(0, [width - side, height - side]) - place
                place += moved
            step = {name: crop(array[index]) for name, array in arrays.items()}
            if "flow" in step:
                step["flow"] = step["flow"] + moved[:, None, None].astype(np.float16)
            steps.append(step)
        row = {
            name: _oriented(
                np.stack([step[name] for step in steps]), lane.orientation, name in VECTORS
            )
            for name in arrays
        }
        x, y = place.tolist()
        return row, replace(lane, position=lane.position + self._recipe.frames, x=x, y=y)


def _same(clip: Any) -> Any:
    return clip


def _oriented(array: Array, orientation: int, is_vector: bool) -> Array:
    for component, axis in enumerate((3, 2)):
        if orientation >> component & 1:
            array = np.flip(array, axis)
            if is_vector:
                array[:, component] *= -1
    if orientation & 4:
        array = array.swapaxes(2, 3)[:, :: -1 if is_vector else 1]
    return np.ascontiguousarray(array)
