"""A copy of a recording, with the results as a further stream."""

from collections import deque
from itertools import count
from pathlib import Path

from evlive.export.originals import Originals
from evlive.export.sinks.base import Sink
from evlive.packets import Frame, Result
from evlive.recordings.aedat4.packets import RECONSTRUCTION
from evlive.recordings.aedat4.writer import AedatWriter
from evlive.recordings.reader import FRAMES, MODEL_KEY, Stream
from evlive.source import SourceInfo

STREAM_NAME = "super_resolved"
PROVENANCE_KEY = "evliveProvenance"


class AedatCopy(Sink):
    def __init__(
        self,
        path: Path,
        originals: Originals,
        source: SourceInfo,
        scale: int,
        panes: int,
        identity: str,
        provenance: str,
    ) -> None:
        super().__init__()
        self._scale = scale
        taken = {stream.name for stream in originals.streams}
        names = (STREAM_NAME + f"_{number}" * (number > 1) for number in count(1))
        self._stream = Stream(
            max(stream.id for stream in originals.streams) + 1,
            FRAMES,
            next(name for name in names if name not in taken),
            source.camera,
            (source.size[0] * scale * panes, source.size[1] * scale),
            {MODEL_KEY: ("string", identity), PROVENANCE_KEY: ("string", provenance)},
        )
        streams = [*originals.streams, self._stream]
        self._writer = self._held.enter_context(AedatWriter(path, streams, originals.compression))
        self._copying = originals.copy_to(self._writer)
        self._copied_us: int | None = None

    def write(self, result: Result) -> None:
        # Players read a file in order, so the streams keep abreast.
        if self._copied_us is None or self._copied_us < result.timestamp_us:
            reached = (time_us for time_us in self._copying if time_us >= result.timestamp_us)
            self._copied_us = next(reached, self._copied_us)
        x, y = result.original.position
        position = x * self._scale, y * self._scale
        frame = Frame(result.image, result.timestamp_us, result.exposure_us, position)
        self._writer.write(frame, self._stream.id, RECONSTRUCTION)

    def _finish(self) -> None:
        deque(self._copying, maxlen=0)
