"""Films numbered clips, of any kind, in worker processes."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from evlive.errors import EvliveError

AnyClip = TypeVar("AnyClip")


class NumberedClips(Generic[AnyClip]):
    """A clip depends on the seed and its number alone, whichever process films it."""

    def __init__(self, make: Callable[[Generator], AnyClip], seed: tuple[int, ...]) -> None:
        self._make = make
        self._seed = seed

    def __getitem__(self, number: int) -> AnyClip:
        cv2.setNumThreads(0)
        return self._make(np.random.default_rng([*self._seed, number]))


def filmed(
    clips: NumberedClips[AnyClip], numbers: Iterable[int], workers: int
) -> Iterator[AnyClip]:
    """Yield these clips in order, while that many processes film the next ones."""
    for clip in DataLoader(
        _Carried(clips),
        batch_size=None,
        sampler=numbers,
        num_workers=workers,
        collate_fn=_unchanged,
        worker_init_fn=_leave_process_group,
    ):
        if isinstance(clip, EvliveError):
            raise clip
        yield clip


def filmed_with_progress(
    clips: NumberedClips[AnyClip], numbers: range, workers: int
) -> Iterable[AnyClip]:
    return tqdm(filmed(clips, numbers, workers), "filming", len(numbers), leave=False, disable=None)


class _Carried(Dataset[Any]):
    """Brings a worker's refusal back as it is; the loader would wrap it in a traceback."""

    def __init__(self, clips: NumberedClips[Any]) -> None:
        self._clips = clips

    def __getitem__(self, number: int) -> Any:
        try:
            return self._clips[number]
        except EvliveError as error:
            return error


def _leave_process_group(_: int) -> None:
    """A signal to the group must leave the workers alive until the trainer has saved its step."""
    os.setpgrp()


def _unchanged(clip: Any) -> Any:
    """Tensors would pass through shared memory, which containers keep small."""
    return clip
