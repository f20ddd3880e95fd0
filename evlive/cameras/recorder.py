"""The raw recorder: its own thread, so that neither the disk nor a network holds up capture."""

import time
from contextlib import ExitStack
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread, main_thread

import numpy as np

from evlive.errors import EvliveError, one_line
from evlive.files import OutputFile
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
    """The file gets its name with the first packet and grows in place, so that a kill keeps it."""

    def __init__(self, path: Path, source: SourceInfo, overwrite: bool = False) -> None:
        if path.suffix != ".aedat4":
            raise EvliveError(f"{path} must end in .aedat4, or DV will not open it")
        self.path = path
        self.frames = self.events = self.dropped = 0
        self.failure: str | None = None
        with ExitStack() as stack:
            self._output = stack.enter_context(OutputFile(path, overwrite))
            streams = camera_streams(source.camera, source.size)
            self._writer = stack.enter_context(AedatWriter(self._output.partial, streams))
            self._opened = stack.pop_all()
        self._queue: SimpleQueue[Content | None] = SimpleQueue()
        self._bytes_in = self._bytes_out = 0  # each has one thread that writes it
        self._began: float | None = None
        self._thread = Thread(target=self._write_all, name="evlive-recorder")
        self._thread.start()

    @property
    def seconds(self) -> float:
        """Since the first packet."""
        return 0 if self._began is None else time.monotonic() - self._began

    @property
    def bytes_written(self) -> int:
        return self._writer.bytes_written

    def put(self, packet: Packet) -> None:
        """Never waits."""
        if self.failure or not isinstance(packet, Frame | Readings | np.ndarray):
            return
        self._began = self._began or time.monotonic()
        if self._bytes_in - self._bytes_out > MAX_QUEUED_BYTES:
            self.dropped += 1
            return
        self._bytes_in += _weight(packet)
        self._queue.put(packet)

    def fail(self, reason: str) -> None:
        """End the recording as one that was cut short. What is queued is still written."""
        self.failure = self.failure or reason

    def stop(self) -> None:
        """Have what is queued and the index written, without waiting for that."""
        self._queue.put(None)

    @property
    def is_finished(self) -> bool:
        return not self._thread.is_alive()

    def finish(self) -> str:
        """Stop and wait. Returns a summary; raises if anything was lost."""
        self.stop()
        self._thread.join()
        summary = f"{self.path} holds {self.frames} frames and {self.events} events"
        if self.failure:
            raise EvliveError(
                f"{self.failure}; {summary}" if self._output.published else self.failure
            )
        if self.dropped:
            raise EvliveError(
                f"the disk was too slow, so {self.path} lacks {self.dropped} packets; "
                "use a faster one"
            )
        return summary

    def _write_all(self) -> None:
        synced_at = time.monotonic()
        try:
            with self._opened:
                while self._write_next():
                    if time.monotonic() - synced_at > SYNC_SECONDS:
                        self._writer.sync()
                        synced_at = time.monotonic()
                if not self._output.published:
                    raise EvliveError(f"the camera sent nothing, so {self.path} was not written")
        except EvliveError as error:
            self.fail(one_line(error))
        except BaseException as error:  # a thread has nobody to raise to
            self.fail(f"the recorder failed ({one_line(error)})")

    def _write_next(self) -> bool:
        try:
            content = self._queue.get(timeout=SYNC_SECONDS)
        except Empty:
            return main_thread().is_alive()  # or nobody is left to call finish
        if content is None:
            return False
        self._writer.write(content)
        if not self._output.published:
            with self._writer.moving_to(self.path):
                self._output.publish()
        self._bytes_out += _weight(content)
        self.frames += isinstance(content, Frame)
        self.events += len(content) if isinstance(content, np.ndarray) else 0
        return True
