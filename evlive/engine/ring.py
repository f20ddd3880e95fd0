"""A preallocated ring of time-ordered events."""

import mmap

import numpy as np

from evlive.packets import EVENT, EVENT_BLOCK, Array, index_at, join_events

# Half a second at the DAVIS346's peak of 12 M events a second; 96 MB.
DEFAULT_CAPACITY = 6_000_000


class EventRing:
    """Holds the newest events. Overflow policy: the oldest are overwritten."""

    def __init__(self, capacity: int = DEFAULT_CAPACITY) -> None:
        self._blocks = np.empty(capacity, EVENT_BLOCK)
        self._blocks.view(np.uint8)[:: mmap.PAGESIZE] = 0  # take the memory now, not as it fills
        self._written = 0
        self.lost_until_us: int | None = None  # time of the newest event that was overwritten

    def __len__(self) -> int:
        return min(self._written, len(self._blocks))

    @property
    def newest_us(self) -> int | None:
        return self._time_of(self._written - 1) if self._written else None

    def clear(self) -> None:
        self._written = 0
        self.lost_until_us = None

    def push(self, events: Array) -> None:
        """Append events that are in order and no older than those held."""
        capacity = len(self._blocks)
        last_lost = self._written + len(events) - capacity - 1
        if last_lost >= self._written:
            self.lost_until_us = int(events["timestamp"][last_lost - self._written])
        elif last_lost >= 0 and len(events):
            self.lost_until_us = self._time_of(last_lost)
        kept = events[-capacity:].view(EVENT_BLOCK)
        at = (self._written + len(events) - len(kept)) % capacity
        until_wrap = min(len(kept), capacity - at)
        self._blocks[at : at + until_wrap] = kept[:until_wrap]
        self._blocks[: len(kept) - until_wrap] = kept[until_wrap:]
        self._written += len(events)

    def between(self, start_us: int, end_us: int) -> Array:
        """Copy the events in [start, end)."""
        return self._copy(self._count_before(start_us), self._count_before(end_us))

    def time_of_nth_before(self, end_us: int, count: int) -> int:
        """Return how far back the last `count` events before a time reach."""
        before = self._count_before(end_us)
        if not (before and count):
            return end_us
        return self._time_of(self._written - len(self) + max(before - count, 0))

    def _time_of(self, serial: int) -> int:
        return int(self._blocks.view(EVENT)["timestamp"][serial % len(self._blocks)])

    def _halves(self) -> tuple[Array, Array]:
        """Return the older and the newer run of events."""
        held = self._blocks[: len(self)].view(EVENT)
        oldest = (self._written - len(self)) % len(self._blocks)
        return held[oldest:], held[:oldest]

    def _count_before(self, time_us: int) -> int:
        return sum(index_at(half, time_us) for half in self._halves())

    def _copy(self, first: int, stop: int) -> Array:
        older, newer = self._halves()
        in_newer = slice(max(first - len(older), 0), max(stop - len(older), 0))
        return join_events([older[first:stop], newer[in_newer]])
