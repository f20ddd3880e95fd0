"""What the three kinds of bag file share: channels, and messages in batches."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evlive.recordings.cache import Progress
from evlive.recordings.compression import MAX_PACKET_BYTES
from evlive.recordings.damage import DamageError
from evlive.recordings.scanning import Span, batched, walk
from evlive.recordings.shared_file import SharedFile


@dataclass(frozen=True)
class Channel:
    topic: str
    type: str  # such as sensor_msgs/msg/Image
    serialisation: str  # ros1 or cdr
    definition: str = ""  # as in a .msg file, where the bag has it


class Message(NamedTuple):
    channel: int
    received_ns: int
    data: bytes | memoryview


class Container(ABC):
    """`channels` and `compressions` fill up as batches are read."""

    format: str

    def __init__(self) -> None:
        self.channels: dict[int, Channel] = {}
        self.compressions: set[str] = set()

    @abstractmethod
    def batches(self, damage: list[str], progress: Progress) -> Iterator[Span]: ...

    @abstractmethod
    def messages(self, batch: Span) -> list[Message]:
        """Raises DamageError."""

    @abstractmethod
    def close(self) -> None: ...

    def place(self, offset: int) -> str:
        return f"byte {offset}"


class RecordFile(Container):
    """A chain of records, some of which are chunks of more records.

    The file's own index is not used. It has the times at which messages were received, not the
    camera's, and a recorder that was killed leaves none.
    """

    start: int
    record_mark: re.Pattern[bytes]  # found in or at the start of a record

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._file = SharedFile(path)

    def close(self) -> None:
        self._file.close()

    def batches(self, damage: list[str], progress: Progress) -> Iterator[Span]:
        length, known = self._file.length, len(damage)
        records = walk(self.start, length, self._checked_end, self._candidates, damage, progress)
        yield from batched(records, self._is_chunk)
        if len(damage) == known and self._was_cut():
            damage.append(f"the data ends at byte {length}, before the end that was written")

    def messages(self, batch: Span) -> list[Message]:
        return list(self._messages_in(memoryview(self._file.read(*batch))))

    def _checked_end(self, position: int) -> int:
        end = self._end_of(position)
        if end > self._file.length:
            raise DamageError("it was cut short")
        if end - position > MAX_PACKET_BYTES:
            raise DamageError(f"it is beyond the limit of {MAX_PACKET_BYTES >> 20} MB")
        return end

    def _candidates(self, position: int) -> Iterator[int]:
        return self._file.find(self.record_mark, position)

    @abstractmethod
    def _end_of(self, position: int) -> int:
        """A plain chunk that was cut ends with its head, so that its whole records are found."""

    @abstractmethod
    def _messages_in(self, records: memoryview, in_chunk: bool = False) -> Iterator[Message]: ...

    @abstractmethod
    def _is_chunk(self, position: int) -> bool: ...

    @abstractmethod
    def _was_cut(self) -> bool: ...
