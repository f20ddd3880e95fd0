"""What a server can say of itself: its rate, its latency and its messages."""

import time
from collections import deque
from statistics import median
from typing import Any

from evlive.cameras.capture import CaptureCounts
from evlive.packets import Result

RECENT_SECONDS = 2.0
RECENT_RESULTS = 1000
KEPT_MESSAGES = 50


class Status:
    """Any thread may use it. Latency runs from a frame's arrival until its result is out."""

    def __init__(self, counts: CaptureCounts) -> None:
        self.source = self.model = ""
        self._counts = counts
        self._result_count = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_RESULTS)  # when, latency
        self._messages: deque[tuple[str, str]] = deque(maxlen=KEPT_MESSAGES)

    def add_message(self, text: str) -> None:
        self._messages.append((time.strftime("%H:%M:%S"), text))

    def add_result(self, result: Result) -> None:
        now = time.monotonic()
        self._result_count += 1
        self._recent.append((now, now - (result.original.arrived_at or now)))

    def to_json(self) -> dict[str, Any]:
        now = time.monotonic()
        recent = [each for each in self._recent.copy() if each[0] > now - RECENT_SECONDS]
        span = recent[-1][0] - recent[0][0] if recent else 0
        return {
            "source": self.source,
            "model": self.model,
            "fps": round((len(recent) - 1) / span if span else len(recent) / RECENT_SECONDS, 1),
            "latency_ms": round(1000 * median(each[1] for each in recent), 1) if recent else None,
            "frames_in": self._counts.frames_in,
            "frames_skipped": self._counts.frames_dropped,
            "messages": list(self._messages.copy()),
        }

    @property
    def summary(self) -> str:
        counts = self._counts
        line = f"served {self._result_count:,} images from {counts.frames_in:,} frames"
        if counts.frames_dropped:
            line += f"; skipped {counts.frames_dropped:,} frames to keep up"
        return line
