"""The raw recorder: its own thread, so that neither the disk nor a network holds up capture."""

import time
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

import numpy as np

from evlive.errors import EvliveError, one_line
from evlive.packets import Frame, Packet, Readings
from evlive.recordings.aedat4.writer import AedatWriter, camera_streams
from evlive.recordings.reader import Content
from evlive.source import SourceInfo

# Five seconds at the sensor's peak rate. Policy: beyond it, new packets are dropped and counted.
MAX_QUEUED_BYTES = 1 << 30
SYNC_SECONDS = 0.5


def _weight(content: Content) -> int:
    if isinstance(content, Frame):
        return content.image.nbytes
    return (content.records if isinstance(content, Readings) else content).nbytes


class Recorder:
    def __init__(self, path: Path, source: SourceInfo, overwrite: bool = False) -> None:
        if path.suffix != ".aedat4":
            raise EvliveError(f"{path} must end in .aedat4, or DV will not open it")
        if path.exists() and not overwrite:
            raise EvliveError(f"{path} exists; choose another name, or pass --overwrite")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.frames = self.events = self.dropped = 0
        self.failure: str | None = None
        self._writer = AedatWriter(
            path, camera_streams(source.camera, source.size), overwrite=overwrite
        )
        self._queue: SimpleQueue[Content | None] = SimpleQueue()
        self._bytes_in = self._bytes_out = 0  # each has one thread that writes it
        self._began = time.monotonic()
        self._thread = Thread(target=self._write_all, name="evlive-recorder")
        self._thread.start()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def bytes_written(self) -> int:
        return self._writer.bytes_written

    def put(self, packet: Packet) -> None:
        """Never waits."""
        if self.failure or not isinstance(packet, Frame | Readings | np.ndarray):
            return
        if self._bytes_in - self._bytes_out > MAX_QUEUED_BYTES:
            self.dropped += 1
            return
        self._bytes_in += _weight(packet)
        self._queue.put(packet)

    def fail(self, reason: str) -> None:
        """End the recording as one that was cut short. What is queued is still written."""
        self.failure = self.failure or reason

    def finish(self) -> str:
        """Write what is queued and the index. Returns a summary; raises if anything was lost."""
        self._queue.put(None)
        self._thread.join()
        summary = f"{self.path} holds {self.frames} frames and {self.events} events"
        if self.failure:
            raise EvliveError(f"{self.failure}; {summary}")
        if self.dropped:
            raise EvliveError(
                f"the disk was too slow, so {self.path} lacks {self.dropped} packets; "
                "use a faster one"
            )
        return summary

    def _write_all(self) -> None:
        synced_at = time.monotonic()
        try:
            with self._writer:
                while self._write_next():
                    if time.monotonic() - synced_at > SYNC_SECONDS:
                        self._writer.sync()
                        synced_at = time.monotonic()
        except OSError as error:
            self.fail(f"cannot write more ({error.strerror})")
        except BaseException as error:  # a thread has nobody to raise to
            self.fail(f"the recorder failed ({one_line(error)})")

    def _write_next(self) -> bool:
        try:
            content = self._queue.get(timeout=SYNC_SECONDS)
        except Empty:
            return True
        if content is None:
            return False
        self._writer.write(content)
        self._bytes_out += _weight(content)
        self.frames += isinstance(content, Frame)
        self.events += len(content) if isinstance(content, np.ndarray) else 0
        return True
