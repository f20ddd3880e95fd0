"""Collects durations by name."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Stopwatch:
    def __init__(self) -> None:
        self.laps: defaultdict[str, list[float]] = defaultdict(list)

    @contextmanager
    def lap(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.laps[name].append(1000 * (time.perf_counter() - began))

    def each(self, name: str, items: Iterable[T]) -> Iterator[T]:
        """Time how long each item takes to come, but for the first, which pays for setting up."""
        began = None
        for item in items:
            if began is not None:
                self.laps[name].append(1000 * (time.perf_counter() - began))
            yield item
            began = time.perf_counter()

    def figures(self) -> dict[str, dict[str, float]]:
        return {
            name: {
                "median_ms": round(float(np.median(laps)), 2),
                "p99_ms": round(float(np.percentile(laps, 99)), 2),
            }
            for name, laps in self.laps.items()
        }
