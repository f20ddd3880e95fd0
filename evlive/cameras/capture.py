"""The capture thread: it empties a source into the ring buffer and the recorder."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import Condition, Thread

import numpy as np

from evlive.cameras.recorder import Recorder
from evlive.engine.windows import MAX_WAITING_FRAMES, Window, WindowCutter
from evlive.errors import Report, one_line, quiet
from evlive.packets import Frame, Notice, Packet

IDLE_SECONDS = 0.002
LATE_EVENT_SECONDS = 0.025  # how long a frame waits for the last events of its exposure


@dataclass
class Tally:
    """Counts that outlive one capture."""

    frames_in: int = 0
    frames_dropped: int = 0
    events_in: int = 0
    notices: Counter[str] = field(default_factory=Counter)
    last_frame_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Arrival:
    window: Window
    arrived_at: float  # time.monotonic()
    stretch: int  # goes up whenever time breaks


class Capture:
    """Policy: `take` gives the newest frame.

    Older ones are dropped and counted, but not their events.
    """

    def __init__(
        self,
        packets: Iterator[Packet | None],
        cutter: WindowCutter | None,
        tally: Tally,
        report: Report = quiet,
    ) -> None:
        """Without a cutter it only records."""
        self._packets, self._cutter, self._tally, self._report = packets, cutter, tally, report
        self._arrivals: deque[float] = deque()
        self._changed, self._stopping = Condition(), False
        self._recorder: Recorder | None = None
        self.stretch, self.ended = 0, False
        self.failure: str | None = None
        self._thread = Thread(target=self._run, name="evlive-capture", daemon=True)

    def start(self) -> "Capture":
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopping = True
        self._thread.join()

    def record_to(self, recorder: Recorder | None) -> None:
        """Once this returns, the former recorder gets nothing more."""
        with self._changed:
            self._recorder = recorder

    def cut_with(self, cutter: WindowCutter | None) -> None:
        """Start over with an empty buffer, or with none."""
        with self._changed:
            if self._cutter:
                self._drop(self._cutter, len(self._arrivals))
            self._cutter = cutter

    def take(self, count: int, timeout: float) -> Arrival | None:
        """Return None if no frame is ready in time."""
        deadline, cutter = time.monotonic() + timeout, self._cutter
        assert cutter
        with self._changed:
            while not (ready := self._count_ready(cutter)):
                if (left := deadline - time.monotonic()) <= 0 or self.ended:
                    return None
                self._changed.wait(min(left, LATE_EVENT_SECONDS / 4) if self._arrivals else left)
            self._drop(cutter, ready - 1)
            return Arrival(cutter.cut(count), self._arrivals.popleft(), self.stretch)

    def _count_ready(self, cutter: WindowCutter) -> int:
        overdue = time.monotonic() - LATE_EVENT_SECONDS
        waiting = zip(cutter.waiting, self._arrivals, strict=True)
        return sum(
            self.ended or arrived_at < overdue or cutter.is_complete(frame)
            for frame, arrived_at in waiting
        )

    def _drop(self, cutter: WindowCutter, count: int) -> None:
        for _ in range(count):
            cutter.waiting.popleft()
            self._arrivals.popleft()
            self._tally.frames_dropped += 1

    def _run(self) -> None:
        try:
            for packet in self._packets:
                if packet is not None:
                    self._accept(packet)
                if self._stopping:
                    break
                if packet is None:
                    time.sleep(IDLE_SECONDS)
        except Exception as error:  # a thread has nobody to raise to
            self.failure = one_line(error)
        finally:
            with self._changed:
                self.ended = True
                self._changed.notify_all()

    def _accept(self, packet: Packet) -> None:
        tally = self._tally
        if isinstance(packet, Notice):
            tally.notices[packet.kind] += 1
            if packet.kind != "loop":
                self._report(packet.text)
        elif isinstance(packet, Frame):
            tally.frames_in, tally.last_frame_at = tally.frames_in + 1, time.monotonic()
        elif isinstance(packet, np.ndarray):
            tally.events_in += len(packet)
        with self._changed:
            if self._recorder:
                self._recorder.put(packet)
            if (cutter := self._cutter) is None:
                return
            if isinstance(packet, Notice) and packet.breaks_time:
                self._drop(cutter, len(self._arrivals))
                cutter.reset()
                self.stretch += packet.kind != "loop"  # a loop's last frame is still worth showing
            cutter.push(packet)
            if isinstance(packet, Frame):
                self._arrivals.append(time.monotonic())
                self._drop(cutter, len(self._arrivals) - MAX_WAITING_FRAMES)
            if self._arrivals:
                self._changed.notify_all()
