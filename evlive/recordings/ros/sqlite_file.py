"""The .db3 files of ROS 2 bags."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock

from evlive.errors import EvliveError
from evlive.recordings.cache import Progress
from evlive.recordings.damage import DamageError, checked, skipped
from evlive.recordings.ros.container import Channel, Container, Message
from evlive.recordings.scanning import BATCH_BYTES, Span

MAX_ROW = 1 << 40
LENGTHS = "SELECT id, length(data) FROM messages WHERE id >= ? ORDER BY id LIMIT 1000"
MESSAGES = "SELECT topic_id, timestamp, data FROM messages WHERE id >= ? AND id < ? ORDER BY id"
TOPICS = "SELECT id, name, type, serialization_format FROM topics"
DEFINITIONS = (
    "SELECT topic_type, encoded_message_definition FROM message_definitions "
    "WHERE encoding = 'ros2msg'"
)


class SqliteFile(Container):
    """A span is a range of the messages' row numbers."""

    format = "ROS 2 bag in SQLite"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._length = path.stat().st_size
        self._lock = Lock()
        # Only a recorder that was killed leaves a log to replay. Otherwise nothing is written
        # beside the file, and no lock is needed.
        log = path.with_name(path.name + "-wal")
        mode = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
        try:
            address = f"{path.resolve().as_uri()}?{mode}"
            self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        except sqlite3.Error as error:
            raise EvliveError(f"{path} does not open: {error}") from error
        try:
            self._read_channels()
        except DamageError as error:
            self.close()
            raise EvliveError(
                f"{path} is an SQLite file, but no ROS 2 bag or a damaged one ({error.__cause__})"
            ) from error

    def _read_channels(self) -> None:
        with checked(sqlite3.Error):
            self._database.execute("PRAGMA writable_schema = ON")  # lets a cut file open
            definitions = {}
            with suppress(sqlite3.Error):  # older bags have none
                definitions = dict(self._database.execute(DEFINITIONS))
            for number, topic, kind, serialisation in self._database.execute(TOPICS):
                texts = topic, kind, serialisation, definitions.get(kind, "")
                self.channels[int(number)] = Channel(*map(str, texts))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def place(self, offset: int) -> str:
        return f"message {offset}"

    def batches(self, damage: list[str], progress: Progress) -> Iterator[Span]:
        start = end = size = done = 0
        for row, length in self._rows(damage):
            if row != end or size + length > BATCH_BYTES:
                if end > start:
                    yield start, end - start
                done += size
                progress(done / self._length)
                start, size = row, 0
            end = row + 1
            size += length
        if end > start:
            yield start, end - start

    def _rows(self, damage: list[str]) -> Iterator[tuple[int, int]]:
        """Yield each message's row and length. Past damage, the search takes ever longer steps."""
        row = leap = 0
        while row < MAX_ROW:
            start = row
            try:
                with checked(sqlite3.Error):
                    for number, length in self._database.execute(LENGTHS, (row,)):
                        if not row <= number < MAX_ROW:
                            raise DamageError("its number is out of order")
                        yield number, int(length or 0)
                        row, leap = number + 1, 0
                if row == start:
                    return
            except DamageError as error:
                if not leap:
                    damage.append(skipped(self.place(row), error))
                leap = leap * 3 // 2 + 1
                row += leap

    def messages(self, batch: Span) -> list[Message]:
        with self._lock, checked(sqlite3.Error, MemoryError):
            rows = self._database.execute(MESSAGES, (batch[0], sum(batch)))
            return [Message(int(topic), int(time), memoryview(data)) for topic, time, data in rows]
