"""A ROS 1 or ROS 2 bag as a reader."""

import json
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy as np

from evlive.errors import EvliveError, one_line
from evlive.packets import Frame
from evlive.recordings.cache import Progress, cached_contents
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.reader import FRAMES, Content, Contents, Reader, records_of
from evlive.recordings.ros.clock_rates import retimed
from evlive.recordings.ros.container import Container, Message
from evlive.recordings.ros.messages import Codec
from evlive.recordings.ros.parts import open_part
from evlive.recordings.ros.scan import BagScan

CACHED_BATCHES = 8  # frames, events and IMU samples share them, a little out of step


class Bag(Reader):
    def __init__(
        self,
        path: Path,
        parts: Sequence[Path],
        missing: Sequence[str] = (),
        progress: Progress | None = None,
    ) -> None:
        self.path = path
        self.files = []
        self._containers: list[Container] = []
        lost = [f"{name} is missing from the bag" for name in missing]
        for part in parts:
            try:
                container = open_part(part, progress)
            except EvliveError as error:
                if part is parts[-1] and not self._containers:
                    raise
                lost.append(f"skipped a file: {one_line(error)}")
                continue
            self._containers.append(self.resources.enter_context(closing(container)))
            self.files.append(part)
        self.format = self._containers[0].format
        self._batch = lru_cache(CACHED_BATCHES)(self._read_batch)
        # A recorder that runs, or was killed, has its newest messages in SQLite's log.
        logs = (each.with_name(f"{each.name}-wal") for each in self.files)
        files = [*self.files, *filter(Path.exists, logs)]
        self.contents = cached_contents(files, self._scan, progress)
        self.contents.damage[:0] = lost

    def content(self, entry: np.void) -> Content:
        stream, part, offset, size, detail, _, first_us, last_us = entry.tolist()
        codec = Codec(*json.loads(self.contents.streams[stream].layout))
        messages = self._batch(part, offset, size)
        if codec.kind == FRAMES:
            with checked():
                return Frame(codec.frame(messages[detail])[0].image, first_us, last_us - first_us)
        if not (own := [each for each in messages if each.channel == detail]):
            raise DamageError("its messages are gone")
        content = codec.records(own)
        if retiming := self.contents.streams[stream].retiming:
            times = records_of(content)["timestamp"]
            times[:] = retimed(times, retiming)
        return content

    def place(self, entry: np.void) -> str:
        return self._place(int(entry["part"]), int(entry["offset"]))

    def _place(self, part: int, offset: int) -> str:
        place = self._containers[part].place(offset)
        return f"{place} of {self.files[part].name}" if len(self.files) > 1 else place

    def _read_batch(self, part: int, offset: int, size: int) -> list[Message]:
        return self._containers[part].messages((offset, size))

    def _scan(self, progress: Progress) -> Contents:
        index, count = BagScan(self._place), len(self._containers)
        for part, container in enumerate(self._containers):
            index.add_part(part, container, lambda fraction: progress((part + fraction) / count))  # noqa: B023
        return index.contents()
