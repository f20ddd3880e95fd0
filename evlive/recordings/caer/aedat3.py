"""AEDAT 3.0 and 3.1, as cAER writes them: a text header, then packets."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from evlive.errors import EvliveError
from evlive.recordings.cache import Progress, cached_contents
from evlive.recordings.caer.packets import HEAD, CaerPacket, read_head
from evlive.recordings.caer.reader import CaerReader
from evlive.recordings.damage import DamageError
from evlive.recordings.reader import MAX_HEADER_BYTES, Content, Contents, upside_down
from evlive.recordings.scanning import Span, batched, walk
from evlive.recordings.shared_file import SharedFile

HEADER = re.compile(rb"(?:#[^\0\n]*\n)*")
# A head's type, source, size of an event and place of its time.
PACKET_START = re.compile(rb"(?=[\0-\x03]\0.\0...\0[\x04\x08\x0c]\0\0\0)", re.DOTALL)


class Aedat3File(CaerReader):
    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        self.path = path
        self.files = [path]
        self._file = self.resources.enter_context(SharedFile(path))
        found = HEADER.match(self._file.read(0, MAX_HEADER_BYTES))
        assert found
        header = found[0].decode("latin-1")
        self.format = "AEDAT 3.0" if header.startswith("#!AER-DAT3.0") else "AEDAT 3.1"
        packing = re.search(r"^#Format: *(\w[\w, ]*)", header, re.MULTILINE)
        if packing and packing[1].strip() != "RAW":
            raise EvliveError(
                f"{path} is {self.format} packed as {packing[1]}; evlive reads only its RAW form"
            )
        names = re.findall(r"^#Source (\d{1,5}): *([\w.-]+)", header, re.MULTILINE)
        self._names = {int(source): name for source, name in names}
        self.contents = cached_contents(self.files, partial(self._scan, found.end()), progress)

    def content(self, entry: np.void) -> Content:
        content = super().content(entry)
        size = self.contents.streams[int(entry["stream"])].size
        return upside_down(content, size[1]) if size and self.format == "AEDAT 3.0" else content

    def _camera(self, source: int) -> str:
        name = self._names.get(source, "DAVIS")
        return name if len(self._names) < 2 else f"{name}_{source}"

    def _packets(self, span: Span) -> Iterator[tuple[Span, CaerPacket]]:
        data, at = memoryview(self._file.read(*span)), 0
        while at < len(data):
            head = read_head(data[at:])
            end = at + HEAD.size + head.body_bytes
            yield (span[0] + at, end - at), CaerPacket(head, data[at + HEAD.size : end])
            at = end

    def _end_of(self, position: int) -> int:
        end = position + HEAD.size + read_head(self._file.read(position, HEAD.size)).body_bytes
        if end > self._file.length:
            raise DamageError("it was cut short")
        return end

    def _scan(self, start: int, progress: Progress) -> Contents:
        damage: list[str] = []
        candidates = partial(self._file.find, PACKET_START)
        spans = walk(start, self._file.length, self._end_of, candidates, damage, progress)
        return self._listed(batched(spans), damage)
