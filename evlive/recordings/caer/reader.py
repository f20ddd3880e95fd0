"""What the files of libcaer packets share. They differ only in where the packets lie."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from evlive.packets import Size
from evlive.recordings.caer.packets import KIND_OF_TYPE, CaerPacket, decode_frame, decode_records
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import (
    EVENTS,
    FRAMES,
    KINDS,
    Content,
    Contents,
    Reader,
    Stream,
    extent,
)
from evlive.recordings.scanning import IndexBuilder, Span
from evlive.recordings.units import chip_size


class CaerReader(Reader):
    """An entry spans a run of packets, or one packet of frames with `detail` the frame's number."""

    @abstractmethod
    def _packets(self, span: Span) -> Iterator[tuple[Span, CaerPacket]]:
        """Yield the packets of a span, each with its own. Raises DamageError."""

    @abstractmethod
    def _camera(self, source: int) -> str: ...

    def content(self, entry: np.void) -> Content:
        stream = self.contents.streams[int(entry["stream"])]
        packets = self._packets((int(entry["offset"]), int(entry["size"])))
        own = [each for _, each in packets if each.head.kind and _stream_of(each) == stream.id]
        if stream.kind != FRAMES:
            return decode_records(own, stream.kind)
        if not (found := own and decode_frame(own[0], int(entry["detail"]))):
            raise DamageError("its frame is gone")
        return found[0]

    def _listed(self, batches: Iterable[Span], damage: list[str]) -> Contents:
        index = IndexBuilder()
        formats: dict[int, Counter[tuple[Size, str | None]]] = defaultdict(Counter)
        for batch in batches:
            by_stream = defaultdict(list)
            try:
                packets = list(self._packets(batch))
            except DamageError as error:
                damage.append(skipped(self._place(batch[0]), error))
                continue
            for span, packet in packets:
                if packet.head.kind == FRAMES:
                    try:
                        formats[packet.head.source].update(_list_frames(span, packet, index))
                    except DamageError as error:
                        damage.append(skipped(self._place(span[0]), error))
                elif packet.head.kind:
                    by_stream[_stream_of(packet), packet.head.kind].append(packet)
            for (stream, kind), own in by_stream.items():
                index.add(stream, batch, extent(decode_records(own, kind)))
        entries, streams = index.entries(), {}
        for number in np.unique(entries["stream"]).tolist():
            source, packet_type = divmod(number, len(KIND_OF_TYPE))
            kind, camera = KIND_OF_TYPE[packet_type], self._camera(source)
            reach, bayer = max(
                formats[source], key=formats[source].__getitem__, default=(None, None)
            )
            size = (chip_size(camera) or reach) if kind in (EVENTS, FRAMES) else None
            streams[number] = Stream(number, kind, KINDS[kind], camera, size, bits=16, bayer=bayer)
        return Contents(streams, entries, damage)

    def place(self, entry: np.void) -> str:
        return self._place(int(entry["offset"]))

    def _place(self, offset: int) -> str:
        return f"byte {offset}"


def _stream_of(packet: CaerPacket) -> int:
    return packet.head.source * len(KIND_OF_TYPE) + packet.head.type


def _list_frames(
    span: Span, packet: CaerPacket, index: IndexBuilder
) -> Iterator[tuple[Size, str | None]]:
    """Yields how far each frame reaches on the sensor, and its colour filter."""
    for number in range(packet.head.number):
        if found := decode_frame(packet, number):
            frame, bayer = found
            index.add(_stream_of(packet), span, extent(frame), number)
            yield (frame.position[0] + frame.size[0], frame.position[1] + frame.size[1]), bayer
