"""Frame rate, latency and event rate, in bounded memory however long the viewer runs."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from evlive.cameras.capture import CaptureCounts

HISTORY_SAMPLES = 120
MAX_LATENCY_MS = 10_000


@dataclass(frozen=True)
class Sample:
    at: float
    frames_per_second: float
    latency_ms: float
    megaevents_per_second: float


class Statistics:
    def __init__(self, now: float) -> None:
        self.frames_shown = 0
        self.history: deque[Sample] = deque(maxlen=HISTORY_SAMPLES)
        self._histogram = np.zeros(MAX_LATENCY_MS + 1, np.int64)  # a bin for each millisecond
        self._latencies: list[float] = []
        self._sampled = now, 0, 0

    def painted(self, latency_ms: float | None) -> None:
        self.frames_shown += 1
        if latency_ms is not None:
            self._histogram[min(int(np.ceil(latency_ms)), MAX_LATENCY_MS)] += 1
            self._latencies.append(latency_ms)

    def sample(self, now: float, tally: CaptureCounts) -> Sample:
        """Add, and return, the means since the last call."""
        then, frames, events = self._sampled
        seconds = max(now - then, 1e-6)
        latency = float(np.mean(self._latencies or [0]))
        self.history.append(
            Sample(
                now,
                (self.frames_shown - frames) / seconds,
                latency,
                (tally.events_in - events) / seconds / 1e6,
            )
        )
        self._sampled = now, self.frames_shown, tally.events_in
        self._latencies = []
        return self.history[-1]

    def latency_percentile(self, percent: float) -> int | None:
        """Rounded up to whole milliseconds."""
        below = self._histogram.cumsum()
        return int(below.searchsorted(below[-1] * percent / 100)) if below[-1] else None
