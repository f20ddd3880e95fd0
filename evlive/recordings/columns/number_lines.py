"""Text files with a line for each event or IMU sample."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array
from evlive.recordings.cache import Progress
from evlive.recordings.columns.conventions import POLARITY_VALUES
from evlive.recordings.columns.header import TIME, Header, Role, headers
from evlive.recordings.columns.reader import ONE_CAMERA, Series, SeriesIndex
from evlive.recordings.columns.text import SAMPLE_BYTES, TextFile, whole_columns
from evlive.recordings.reader import EVENTS, IMUS, MAX_SENSOR_SIDE
from evlive.recordings.units import STANDARD_GRAVITY


def _axis(axis: str, *others: str) -> Role:
    return f"{axis}s?", rf"(.*_)?(pos|pixel|coord)?{axis}(s|pos|coord\w*)?(_.*)?", *others


def _imu_axes(letter: str, sensor: str) -> dict[str, Role]:
    return {
        letter + axis: (rf"(.*_)?({sensor})(_.*)?_?{axis}(_.*)?", rf"{axis}_?({sensor})")
        for axis in "xyz"
    }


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
        self._whole = whole_columns(self._sample).tolist()
        self._header_lines = data[0] if data else min(len(rows), 1)
        # A line that is nearly all numbers is no header, even if it is damaged.
        is_data = [len(row.numbers) >= len(self.roles) - 1 for row in rows]
        while self._header_lines and is_data[self._header_lines - 1]:
            self._header_lines -= 1
        lines = [file.sample[each] for each in data]
        found = list(headers(file, self._header_lines, lines)) if data else []
        self._header = max(filter(self._known_roles, found), key=self._known_roles, default=None)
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
    roles: ClassVar = {
        "t": TIME,
        **_imu_axes("a", r"a|acc\w*|lin\w*"),
        **_imu_axes("g", r"g|w|r|gyr\w*|ang\w*|omega|rates?|rot\w*"),
    }

    def _order_by_values(self) -> Sequence[int] | None:
        """Some number their samples before the time."""
        time = self._width - len(self.roles)
        if time not in (0, 1):
            return None
        # Samples may be out of order, but no two have one time.
        is_distinct = len(np.unique(self._sample[:, time])) > 0.9 * len(self._sample)
        is_a_time = self._rising(time) > 0.9 or (is_distinct and time == 0)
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
