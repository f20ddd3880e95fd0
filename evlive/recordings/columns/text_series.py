"""Text files with a line for each event, IMU sample or frame."""

import math
import os
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import ClassVar

import numpy as np

from evlive.errors import EvliveError, one_line
from evlive.packets import Array
from evlive.recordings.cache import Progress
from evlive.recordings.columns.conventions import POLARITY_VALUES
from evlive.recordings.columns.header import TIME, Header, Role, headers
from evlive.recordings.columns.reader import ONE_CAMERA, Series, SeriesIndex
from evlive.recordings.columns.text import SAMPLE_BYTES, TextFile
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, MAX_SENSOR_SIDE
from evlive.recordings.stored_images import decoded_image
from evlive.recordings.units import STANDARD_GRAVITY

# Perhaps numbers, an image's path, and whatever follows it.
IMAGE_LINE = re.compile(
    r"""(?P<before>[-+\d.,eE\s;|"'\ufeff\uff0e]*\d\.?["']?[\s,;|]++)?[\s"'\ufeff]*+"""
    r"""(?P<path>.+?\.(?:png|jpe?g|bmp|tiff?|p[gp]m|webp))(?P<after>[\s,;|"'].*)?""",
    re.IGNORECASE,
)
LABELS = re.compile(r""".*[,;\t|]["' ]*""")
MAX_LINE = 1000
MAX_COUNTER_STEP = 5  # frames are further apart in any unit in which their times are whole
EXPOSURE_START, EXPOSURE_END = (
    (rf"(.*_)?({words})(_.*)?",) for words in ("start|begin", "end|stop")
)


def _axis(axis: str, *others: str) -> Role:
    return f"{axis}s?", rf"(.*_)?(pos|pixel|coord)?{axis}(s|pos|coord\w*)?(_.*)?", *others


def _imu_axes(sensor: str) -> list[Role]:
    return [(rf"(.*_)?({sensor})(_.*)?_?{axis}(_.*)?", rf"{axis}_?({sensor})") for axis in "xyz"]


def _is_whole(values: Array) -> Array:
    return (np.nan_to_num(values, posinf=0, neginf=0) % 1 == 0).all(0)


class _NumberLines(Series):
    """An entry spans bytes, and its `detail` is the number of its first line."""

    camera = ONE_CAMERA
    wanted: str  # what a line should hold, for people
    roles: ClassVar[Mapping[str, Role]]  # of the time, and then of each value

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.name = file.path.name
        rows = [file.row_in(line, len(self.roles)) for line in file.sample]
        shapes = Counter(row.shape for row in rows if len(row.numbers) >= len(self.roles))
        self._shape = max(shapes, key=lambda each: (shapes[each], sum(each)), default=())
        self._width = sum(self._shape)
        data = [number for number, row in enumerate(rows) if shapes and row.shape == self._shape]
        self._sample = np.reshape([rows[each].numbers for each in data], (len(data), self._width))
        self._whole = _is_whole(self._sample).tolist()
        self._header_lines = data[0] if data else min(len(rows), 1)
        # A line that is nearly all numbers is no header, even if it is damaged.
        while (
            self._header_lines and len(rows[self._header_lines - 1].numbers) >= len(self.roles) - 1
        ):
            self._header_lines -= 1
        lines = [file.sample[each] for each in data]
        found = list(headers(file, self._header_lines, lines)) if data else []
        self._header = max(found, key=self._known_roles, default=None)
        if self._header and not self._known_roles(self._header):
            self._header = None
        self._order = self._find_order() if data else None
        if self._header and self._order and self._header.find(TIME) is not None:
            self.time_unit = self._header.columns[self._order[0]].time_unit

    def _known_roles(self, header: Header) -> int:
        return sum(self._find(header, role) is not None for role in self.roles.values())

    def _find(self, header: Header, role: Role) -> int | None:
        return header._replace(columns=header.columns[: self._width]).find(role)

    def _find_order(self) -> Sequence[int] | None:
        """The header's names count first. The values decide only what those leave open."""
        if not self._header:
            return self._order_by_values()
        named = [self._find(self._header, role) for role in self.roles.values()]
        unused = [column for column in range(self._width) if column not in named]
        if named.count(None) == len(unused) == 1:
            named[named.index(None)] = unused[0]
        order = [each for each in named if each is not None]
        if len(set(order)) == len(named):
            self.has_named_columns = True
            return order
        if not (guessed := self._order_by_values()):
            return None
        agrees = all(name in (None, own) for name, own in zip(named, guessed, strict=True))
        return guessed if agrees else None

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
        if header := self._header:
            unknown = [
                name for name, role in self.roles.items() if self._find(header, role) is None
            ]
            if unknown:
                line = self._file.sample[header.line - 1]
                return [
                    f"line {header.line} of {self._file.path} is {line[:60]!r}, which does not "
                    f"name one column of numbers as {' or '.join(unknown)}; "
                    f"each line needs {self.wanted}"
                ]
        lines = list(enumerate(self._file.sample, 1))[self._header_lines :]
        return [
            f"line {number} of {self._file.path} is {line[:60]!r}, not {self.wanted}"
            for number, line in lines
            if not self._file.is_blank(line)
        ][:1]

    def _first_time(self, lines: Iterable[str]) -> float | None:
        assert self._order
        rows = (self._file.row_in(line, len(self.roles)) for line in lines)
        return next((row.numbers[self._order[0]] for row in rows if row.shape == self._shape), None)

    def read(self, entry: np.void) -> Sequence[Array]:
        assert self._order
        whole = [each and column != self._order[0] for column, each in enumerate(self._whole)]
        text = self._data(int(entry["offset"]), int(entry["size"]))
        columns = self._file.columns(text, self._shape, len(self.roles), whole)
        return [columns[each] for each in self._order]

    def place(self, entry: np.void) -> str:
        return f"lines {entry['detail']} to {entry['detail'] + entry['count'] - 1} of {self.name}"


class EventLines(_NumberLines):
    kind = EVENTS
    wanted = "the four numbers t x y p"
    roles: ClassVar = {
        "t": TIME,
        "x": _axis("x", "u|cols?|columns?"),
        "y": _axis("y", "v|rows?"),
        "p": (r"ps?|pol(arit(y|ies))?", r"(.*_)?(p|pol(arit\w*)?|on|sign)(_.*)?"),
    }

    def _order_by_values(self) -> Sequence[int] | None:
        """Without names, only the orders t x y p, x y t p and x y p t are in use."""
        first = self._width - len(self.roles)
        if first and not (first == 1 and (np.diff(self._sample[:, 0]) == 1).all()):
            return None  # only a numbering of the rows may come before them
        sample = self._sample[:, first:]
        is_sign = np.isin(sample, POLARITY_VALUES).mean(0) > 0.9
        is_pixel = ((sample == sample.round()) & (np.abs(sample) <= MAX_SENSOR_SIDE)).mean(0) > 0.9
        orders = [each for each in ([0, 1, 2, 3], [2, 0, 1, 3], [3, 0, 1, 2]) if is_sign[each[3]]]
        best = max(
            orders,
            key=lambda each: (is_pixel[each[1:3]].all(), self._rising(first + each[0])),
            default=None,
        )
        return best and [first + each for each in best]

    def _errors(self) -> list[str]:
        """Playing on without the events would only look like success."""
        if errors := super()._errors():
            raise EvliveError(errors[0])
        return []


class ImuLines(_NumberLines):
    kind = IMUS
    wanted = "a time, three accelerations and three rates, so the IMU is left out"
    roles: ClassVar = dict(
        zip(
            ("t", "ax", "ay", "az", "gx", "gy", "gz"),
            (
                TIME,
                *_imu_axes(r"a|acc\w*|lin\w*"),
                *_imu_axes(r"g|w|r|gyr\w*|ang\w*|omega|rates?|rot\w*"),
            ),
            strict=True,
        )
    )

    def _order_by_values(self) -> Sequence[int] | None:
        """Some number their samples before the time."""
        time = self._width - len(self.roles)
        if time not in (0, 1):
            return None
        is_a_time = self._rising(time) > 0.9 or (
            len(np.unique(self._sample[:, time])) > 0.9 * len(self._sample) and not time
        )
        return range(time, self._width) if is_a_time else None

    def read(self, entry: np.void) -> Sequence[Array]:
        """A header may state g, or degrees a second."""
        times, *values = super().read(entry)
        if not (self._header and self._order and self.has_named_columns):
            return [times, *values]
        columns = [self._header.columns[each] for each in self._order[1:]]
        units = [each.unit or each.name.partition("_")[2] for each in columns]
        scales = [STANDARD_GRAVITY if re.search(r"(^|_)g$", each) else 1 for each in units[:3]]
        scales += [np.pi / 180 if re.search("deg|dps|°", each) else 1 for each in units[3:]]
        return [times, *(column * scale for column, scale in zip(values, scales, strict=True))]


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

    def _parse(self, line: str) -> tuple[str, str] | None:
        """Return a line's path, and the line with one plain word in its place."""
        if line.startswith("# ") or not (match := IMAGE_LINE.fullmatch(line)):
            return None
        start, end = match.span("path")
        # Columns of text before it look like a part of it, unless spaces separate the columns.
        if not re.search(r"\d +$", line[:start]) and (labels := LABELS.match(match["path"])):
            start += labels.end()
        return line[start:end], f"{line[:start]}image{line[end:]}"

    def scan(self, progress: Progress) -> SeriesIndex:
        lines = {n: found[1] for n, line in enumerate(self._lines) if (found := self._parse(line))}
        rows = {number: self._file.words_in(line) for number, line in lines.items()}
        shapes = {n: tuple(word is not None for word in words) for n, words in rows.items()}
        # Words after the last number, such as notes, may differ from line to line.
        shapes = {
            n: each[: len(each) - each[::-1].index(True)] for n, each in shapes.items() if any(each)
        }
        shape = max(counts := Counter(shapes.values()), key=counts.__getitem__, default=())
        valid = [number for number, each in shapes.items() if each == shape]
        table = np.array([list(compress(rows[each], shape)) for each in valid], float)
        times = self._times(table, [lines[each] for each in valid[:2]], valid[0]) if valid else None
        index = SeriesIndex()
        if times is not None:
            spans = zip(valid, times.tolist(), strict=True)
            index.rows = [
                (n, 1, 0, 1, start, end) for n, (start, end) in spans if math.isfinite(start + end)
            ]
        used = {row[0] for row in index.rows}
        first = min(used, default=len(self._lines))
        bad = [
            (f"line {number + 1} of {self.name}", f"{line[:60]!r}")
            for number, line in enumerate(self._lines)
            if number not in used
            and (
                number in lines
                or (
                    not self._file.is_blank(line)
                    and (number > first or self._file.numbers_in(line))
                )
            )
        ]
        if len(bad) > len(used):
            place, line = bad[0]
            advice = "; a header can name the column timestamp" if sum(shape) > 1 else ""
            raise EvliveError(
                f"{place} in {self._file.path.parent} is {line}, not a time and a file{advice}"
            )
        index.damage = [skipped(place, f"{line} is not a time and a file") for place, line in bad]
        return index

    def _times(self, table: Array, lines: list[str], header_lines: int) -> Array | None:
        """Return where each exposure starts and ends, or twice the stamp if that is all."""
        for header in headers(self._file, min(header_lines, len(self._file.sample)), lines):
            time, start, end = map(header.find, (TIME, EXPOSURE_START, EXPOSURE_END))
            if start is not None and end is not None and (table[:, end] >= table[:, start]).all():
                self.time_unit = header.columns[start].time_unit
                return table[:, [start, end]]
            if time is not None:
                self.time_unit = header.columns[time].time_unit
                return table[:, [time, time]]
        time = _time_column(table, "," in lines[0])
        return None if time is None else table[:, [time, time]]

    def read(self, entry: np.void) -> Sequence[Array]:
        found = self._parse(self._lines[int(entry["offset"])])
        assert found
        if not (path := self._find(found[0])):
            raise DamageError(f"{found[0]} does not exist")
        return [_image_in(path)]

    def existing_files(self) -> Iterator[Path]:
        for name, _ in filter(None, map(self._parse, self._lines)):
            if path := self._find(name):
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


def _time_column(table: Array, has_commas: bool) -> int | None:
    """Tell the time from a frame's number or exposure, by their values alone."""
    steps = np.diff(np.nan_to_num(table), axis=0) if len(table) > 1 else table
    is_whole = _is_whole(table)
    varies = (steps != 0).mean(0) > 0.9
    is_monotonic = np.abs(np.sign(steps).mean(0)) > 0.6
    is_counter = is_whole & (np.median(np.abs(steps), axis=0) < MAX_COUNTER_STEP)
    columns = list(range(table.shape[1]))
    for is_likely in varies, ~is_counter, is_monotonic:
        columns = [each for each in columns if is_likely[each]] or columns
    time = columns[0]
    # Decimal commas, in a file that commas also separate, split the time in two.
    is_split = (
        has_commas and time > 0 and is_whole[time - 1 : time + 1].all() and not varies[time - 1]
    )
    return None if len(columns) > 1 or is_split else time


def _image_in(path: Path) -> Array:
    try:
        return decoded_image(path.read_bytes())
    except OSError as error:
        raise DamageError(one_line(error)) from error
