"""Text files with a line for each event, IMU sample or frame."""

import os
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from evlive.errors import EvliveError, one_line
from evlive.packets import Array
from evlive.recordings.cache import Progress
from evlive.recordings.columns.reader import ONE_CAMERA, Series, SeriesIndex
from evlive.recordings.columns.text import SAMPLE_BYTES, TextFile
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import EVENTS, FRAMES, IMUS
from evlive.recordings.stored_images import decoded_image

TIME = r"t|ts|t_\w+|\w*time\w*"
# Perhaps numbers, an image's path, and whatever follows it.
IMAGE_LINE = re.compile(
    r"""(?P<before>[-+\d.,eE\s;|"'\ufeff\uff0e]*\d\.?["']?[\s,;|]++)?[\s"'\ufeff]*+"""
    r"""(?P<path>.+?\.(?:png|jpe?g|bmp|tiff?|p[gp]m|webp))(?P<after>[\s,;|"'].*)?""",
    re.IGNORECASE,
)
MAX_LINE = 1000


class _NumberLines(Series):
    """An entry spans bytes, and its `detail` is the number of its first line."""

    camera = ONE_CAMERA
    wanted: str  # what a line should hold, for people
    names: Sequence[str]  # patterns for what a header may call the time and each value

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.name = file.path.name
        parsed = [file.numbers_in(line) for line in file.sample]
        widths = Counter(len(each) for each in parsed if each)
        self._width = max(widths, key=lambda each: (widths[each], each), default=0)
        rows = [each for each in parsed if each and len(each) == self._width]
        self._sample = np.array(rows).reshape(len(rows), self._width)
        self._whole = (np.nan_to_num(self._sample) % 1 == 0).all(0).tolist()
        # A line that is nearly all numbers is no header, even if it is damaged.
        counts = [sum(word is not None for word in file.words_in(each)) for each in file.sample]
        is_data = [count >= max(self._width - 1, 3) for count in counts]
        self._header_lines = is_data.index(True) if any(is_data) else min(len(is_data), 1)
        self._order = (self._order_by_names() or self._order_by_values()) if rows else None

    def _order_by_names(self) -> Sequence[int] | None:
        for line in reversed(self._file.sample[: self._header_lines]):
            words = re.findall(r"[^\W\d]\w*", re.sub(r"\(.*?\)|\[.*?]", "", line).lower())
            unnamed = int(len(words) == self._width - 1)  # a table's own numbering of its rows
            order = [
                unnamed + column
                for pattern in self.names
                for column, word in enumerate(words)
                if re.fullmatch(pattern, word)
            ]
            if len(order) == len(self.names) and max(order) < self._width <= unnamed + len(words):
                return order
        return None

    @abstractmethod
    def _order_by_values(self) -> Sequence[int] | None:
        """Return the columns of the time and of the values, or None if they are not there."""

    def _rising(self, column: int) -> float:
        steps = np.diff(np.nan_to_num(self._sample[:, column]))
        return float((steps >= 0).mean()) if len(steps) else 1

    def _data(self, offset: int, size: int) -> str:
        text = self._file.text((offset, size))
        return text if offset else "".join(text.splitlines(True)[self._header_lines :])

    def scan(self, progress: Progress) -> SeriesIndex:
        """Only a block's first and last line are parsed; the others are counted."""
        if not self._order:
            return SeriesIndex(damage=self._errors())
        index, line = SeriesIndex(), 1 + self._header_lines
        for offset, size in self._file.blocks():
            progress(self._file.fraction_before(offset))
            text = self._data(offset, size)
            count = (text.count("\n") or text.count("\r")) + (text[-1:] not in "\r\n")
            head, tail = text[:SAMPLE_BYTES].splitlines(), text[-SAMPLE_BYTES:].splitlines()
            first, last = self._first_time(head), self._first_time(reversed(tail))
            if text.strip():
                times = [each for each in (first, last) if each is not None] or [np.nan]
                index.rows.append((offset, size, line, count, times[0], times[-1]))
            line += count
        return index

    def _errors(self) -> list[str]:
        lines = list(enumerate(self._file.sample, 1))[self._header_lines :]
        return [
            f"line {number} of {self._file.path} is {line[:60]!r}, not {self.wanted}"
            for number, line in lines
            if self._file.words_in(line)
        ][:1]

    def _first_time(self, lines: Iterable[str]) -> float | None:
        assert self._order
        rows = map(self._file.numbers_in, lines)
        return next((row[self._order[0]] for row in rows if len(row) == self._width), None)

    def read(self, entry: np.void) -> Sequence[Array]:
        assert self._order
        whole = [each and column != self._order[0] for column, each in enumerate(self._whole)]
        columns = self._file.columns(self._data(int(entry["offset"]), int(entry["size"])), whole)
        return [columns[each] for each in self._order]

    def place(self, entry: np.void) -> str:
        return f"lines {entry['detail']} to {entry['detail'] + entry['count'] - 1} of {self.name}"


class EventLines(_NumberLines):
    kind = EVENTS
    wanted = "the four numbers t x y p"
    names = TIME, r"xs?", r"ys?", r"ps?|pol\w*|on"

    def _order_by_values(self) -> Sequence[int] | None:
        """Without names, only the orders t x y p, x y t p and x y p t are in use."""
        if self._width != len(self.names):
            return None
        signs = np.isin(self._sample, (-1, 0, 1)).mean(0) > 0.9
        orders = [each for each in ([0, 1, 2, 3], [2, 0, 1, 3], [3, 0, 1, 2]) if signs[each[3]]]
        return max(orders, key=lambda each: self._rising(each[0]), default=None)

    def _errors(self) -> list[str]:
        """Playing on without the events would only look like success."""
        if errors := super()._errors():
            raise EvliveError(errors[0])
        return []


class ImuLines(_NumberLines):
    kind = IMUS
    wanted = "a time, three accelerations and three rates, so the IMU is left out"
    names = (
        TIME,
        *(
            f"{kind}_?{axis}"
            for kind in (r"(a|acc\w*|lin\w*)", r"(g|w|gyr\w*|ang\w*)")
            for axis in "xyz"
        ),
    )

    def _order_by_values(self) -> Sequence[int] | None:
        """Some number their samples before the time."""
        time = self._width - len(self.names)
        return range(time, self._width) if time in (0, 1) and self._rising(time) > 0.9 else None


class ImageLines(Series):
    """An entry's `offset` is its line's, from 0."""

    kind = FRAMES
    camera = ONE_CAMERA

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.name = file.path.name

    @cached_property
    def _lines(self) -> list[str]:
        return [line.strip()[:MAX_LINE] for line in self._file.text().splitlines()]

    def scan(self, progress: Progress) -> SeriesIndex:
        index, counted, bad = SeriesIndex(), -1.0, []
        for number, line in enumerate(self._lines):
            match = None if line.startswith("# ") else IMAGE_LINE.fullmatch(line)
            numbers = (
                self._file.numbers_in(match["before"] or match["after"] or "") if match else []
            )
            # Some number their frames before the time; any other pair is a number that fell apart.
            if len(numbers) == 1 or (len(numbers) == 2 and numbers[0] > counted):
                counted = numbers[0]
                index.rows.append((number, 1, 0, 1, numbers[-1], numbers[-1]))
            elif match or self._file.numbers_in(line) or (index.rows and self._file.words_in(line)):
                bad.append((f"line {number + 1} of {self.name}", f"{line[:60]!r}"))
        if len(bad) > len(index.rows):
            place, line = bad[0]
            raise EvliveError(
                f"{place} in {self._file.path.parent} is {line}, not a time and a file"
            )
        index.damage = [skipped(place, f"{line} is not a time and a file") for place, line in bad]
        return index

    def read(self, entry: np.void) -> Sequence[Array]:
        match = IMAGE_LINE.fullmatch(self._lines[int(entry["offset"])])
        assert match
        if not (path := self._find(match["path"])):
            raise DamageError(f"{match['path']} does not exist")
        return [_image_in(path)]

    def existing_files(self) -> Iterator[Path]:
        for match in filter(None, map(IMAGE_LINE.fullmatch, self._lines)):
            if path := self._find(match["path"]):
                yield path

    def first_shape(self) -> tuple[int, ...] | None:
        for path in self.existing_files():
            with suppress(DamageError):
                return _image_in(path).shape
        return None

    def _find(self, name: str) -> Path | None:
        """The list may have only the names, or paths from the machine on which it was made."""
        path = self._file.path.parent / name.replace("\\", "/")
        return next(
            filter(os.path.isfile, (path, self._file.path.parent / "images" / path.name)), None
        )

    def place(self, entry: np.void) -> str:
        return f"line {entry['offset'] + 1} of {self.name}"


def _image_in(path: Path) -> Array:
    try:
        return decoded_image(path.read_bytes())
    except OSError as error:
        raise DamageError(one_line(error)) from error
