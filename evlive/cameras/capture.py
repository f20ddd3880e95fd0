"""The capture thread: it empties a source into a newest-frame queue and the recorder."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from threading import Lock, Thread

import numpy as np

from evlive.cameras.newest import NewestFrameQueue
from evlive.cameras.recorder import Recorder
from evlive.errors import Report, one_line, quiet
from evlive.packets import Frame, Notice, Packet

IDLE_SECONDS = 0.002
DRAIN_SECONDS = 1.0  # at most, for a recording to get what the source still holds


@dataclass
class CaptureCounts:
    """Counts that outlive one capture."""

    frames_in: int = 0
    frames_dropped: int = 0
    events_in: int = 0
    notices: Counter[str] = field(default_factory=Counter)
    last_frame_at: float = field(default_factory=time.monotonic)


class Capture:
    """Its thread ends with the source or with a `failure`, and then `ended` is true.

    A failure is the recorder's too, so that a recording that was cut short never reports success.
    """

    def __init__(
        self,
        packets: Iterator[Packet | None],
        queue: NewestFrameQueue | None,
        tally: CaptureCounts,
        report: Report = quiet,
    ) -> None:
        """Without a queue it only records."""
        self._packets = packets
        self._queue = queue
        self._tally = tally
        self._report = report
        self._lock = Lock()
        self._stopped_at = math.inf
        self._recorder: Recorder | None = None
        self.segment = 0  # goes up whenever time breaks
        self.ended = False
        self.failure: str | None = None
        self._thread = Thread(target=self._run, name="evlive-capture", daemon=True)

    def start(self) -> "Capture":
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopped_at = time.monotonic()
        self._thread.join()

    def record_to(self, recorder: Recorder | None) -> None:
        """Once this returns, the former recorder gets nothing more."""
        with self._lock:
            self._recorder = recorder
            self._fail_recorder()

    def queue_to(self, queue: NewestFrameQueue | None) -> None:
        with self._lock:
            if self._queue:
                self._tally.frames_dropped += self._queue.holds_frame
            self._queue = queue

    def _run(self) -> None:
        try:
            for packet in self._packets:
                if packet is not None:
                    self._accept(packet)
                draining = self._recorder and packet is not None
                if time.monotonic() >= self._stopped_at + (DRAIN_SECONDS if draining else 0):
                    break
                if packet is None:
                    time.sleep(IDLE_SECONDS)
        except BaseException as error:  # a thread has nobody to raise to
            with self._lock:
                self.failure = one_line(error)
                self._fail_recorder()
        finally:
            self.ended = True

    def _fail_recorder(self) -> None:
        if self._recorder and self.failure:
            self._recorder.fail(f"the camera failed ({self.failure})")

    def _accept(self, packet: Packet) -> None:
        tally = self._tally
        if isinstance(packet, Notice):
            tally.notices[packet.kind] += 1
            if packet.text:
                self._report(packet.text)
            # A loop's last frame is still worth showing.
            self.segment += packet.breaks_time and packet.kind != "loop"
            packet = replace(packet, text="")  # it has been reported
        elif isinstance(packet, Frame):
            tally.frames_in += 1
            tally.last_frame_at = time.monotonic()
            packet = replace(packet, arrived_at=tally.last_frame_at)
        elif isinstance(packet, np.ndarray):
            tally.events_in += len(packet)
        with self._lock:
            if self._recorder:
                self._recorder.put(packet)
            if self._queue:
                tally.frames_dropped += self._queue.put(packet)
