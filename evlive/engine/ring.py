"""A preallocated ring of time-ordered events."""

import mmap

import numpy as np

from evlive.packets import EVENT, EVENT_BLOCK, Array, index_at, join_events, pick_events

# Half a second at the DAVIS346's peak of 12 M events a second; 96 MB.
DEFAULT_CAPACITY = 6_000_000


class EventRing:
    """Holds the newest events. Overflow policy: the oldest are overwritten."""

    def __init__(self, capacity: int = DEFAULT_CAPACITY) -> None:
        self._blocks = np.empty(capacity, EVENT_BLOCK)
        self._blocks.view(np.uint8)[:: mmap.PAGESIZE] = 0  # take the memory now, not as it fills
        self._first = self._written = 0  # serial numbers of the oldest event held, and the next
        self.lost_until_us: int | None = None  # time of the newest event that was overwritten

    def __len__(self) -> int:
        return self._written - self._first

    @property
    def newest_us(self) -> int | None:
        return self._time_of(self._written - 1) if len(self) else None

    @property
    def oldest_us(self) -> int | None:
        return self._time_of(self._first) if len(self) else None

    def clear(self) -> None:
        self._first = self._written = 0
        self.lost_until_us = None

    def push(self, events: Array) -> None:
        """Take events that are in order. Those older than some held are merged in."""
        if not len(events):
            return
        first_us = int(events["timestamp"][0])
        if len(self) and first_us < self._time_of(self._written - 1):
            later = self._copy(self._count_before(first_us + 1), len(self))
            self._written -= len(later)
            both = join_events([later, events])
            events = pick_events(both, both["timestamp"].argsort(kind="stable"))
        self._append(events)

    def _append(self, events: Array) -> None:
        capacity = len(self._blocks)
        written = self._written + len(events)
        last_lost = written - capacity - 1
        if last_lost >= self._written:
            self.lost_until_us = int(events["timestamp"][last_lost - self._written])
        elif last_lost >= self._first:
            self.lost_until_us = self._time_of(last_lost)
        kept = events[-capacity:].view(EVENT_BLOCK)
        at = (written - len(kept)) % capacity
        until_wrap = min(len(kept), capacity - at)
        self._blocks[at : at + until_wrap] = kept[:until_wrap]
        self._blocks[: len(kept) - until_wrap] = kept[until_wrap:]
        self._written = written
        self._first = max(self._first, written - capacity)

    def between(self, start_us: int, end_us: int) -> Array:
        """Copy the events in [start, end)."""
        return self._copy(self._count_before(start_us), self._count_before(end_us))

    def time_of_nth_before(self, end_us: int, count: int) -> int:
        """Return how far back the last `count` events before a time reach."""
        before = self._count_before(end_us)
        if not (before and count):
            return end_us
        return self._time_of(self._first + max(before - count, 0))

    def _time_of(self, serial: int) -> int:
        return int(self._blocks.view(EVENT)["timestamp"][serial % len(self._blocks)])

    def _halves(self) -> tuple[Array, Array]:
        """Return the older and the newer run of events."""
        events = self._blocks.view(EVENT)
        oldest = self._first % len(events)
        older = events[oldest : oldest + len(self)]
        return older, events[: len(self) - len(older)]

    def _count_before(self, time_us: int) -> int:
        return sum(index_at(half, time_us) for half in self._halves())

    def _copy(self, first: int, stop: int) -> Array:
        older, newer = self._halves()
        in_newer = slice(max(first - len(older), 0), max(stop - len(older), 0))
        return join_events([older[first:stop], newer[in_newer]])
