"""The Event Camera Dataset's folders: events.txt, images.txt, and perhaps imu.txt and calib.txt."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from evlive.calibration_files.lens import RADIAL_TANGENTIAL, Lens
from evlive.errors import EvliveError, one_line
from evlive.packets import Array, Size
from evlive.recordings.columns.reader import ColumnReader, Series, Survey
from evlive.recordings.columns.text import SAMPLE_BYTES, TextFile
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.first_pass import Progress
from evlive.recordings.reader import EVENTS, FRAMES, IMUS
from evlive.recordings.shared_file import SharedFile
from evlive.recordings.units import decoded_image

CAMERA = "DAVIS"
# The columns of events by the first letter of their names, and what else a header may call them.
EVENT_COLUMNS = {"t": r"t|ts|t_\w+|\w*time\w*", "x": r"xs?", "y": r"ys?", "p": r"ps?|pol\w*|on"}
# Numbers, then a path.
IMAGE_LINE = re.compile(
    r"""(?P<numbers>[-+\u2212\d.,eE\s;|"'\ufeff]*[\d.]["']?)[\s,;|]+["']?"""
    r"""(?P<path>[^\s,;|"'][^"]*?\.[A-Za-z]{3,4})["']?[\s,;|"]*(?:#.*)?"""
)
MAX_LINE = 1000


def text_files(folder: Path) -> dict[str, Path]:
    """Return the folder's tables by their usual stem."""
    found = sorted(each for each in folder.iterdir() if each.suffix.lower() in (".csv", ".txt"))
    stems = "events", "images", "imu", "calib"
    return {each.stem.lower(): each for each in found if each.stem.lower() in stems}


class TextFolder(ColumnReader):
    format = "text folder"

    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        paths = text_files(path)
        self._texts = {
            stem: TextFile(self.resources.enter_context(SharedFile(each)))
            for stem, each in paths.items()
        }
        makers: dict[str, Callable[[TextFile], Series]] = {
            "events": _Events,
            "images": _Images,
            "imu": _Imu,
        }
        self._series = [
            make(self._texts[stem]) for stem, make in makers.items() if stem in self._texts
        ]
        self._open(path, sorted(paths.values(), key=lambda each: -each.stat().st_size), progress)

    def _lens(self, size: Size, damage: list[str]) -> Lens | None:
        if not (file := self._texts.get("calib")):
            return None
        numbers = [each for line in file.sample for each in file.numbers_in(line) or ()]
        try:
            if len(numbers) not in (4, 8, 9, 12):
                raise ValueError(f"it has {len(numbers)} numbers, not fx fy cx cy k1 k2 p1 p2 k3")
            fx, fy, cx, cy, *distortion = numbers
            coefficients = tuple(distortion or [0.0] * 4)
            return Lens(CAMERA, size, (fx, fy), (cx, cy), RADIAL_TANGENTIAL, coefficients)
        except ValueError as error:
            damage.append(f"left out the lens of {file.path.name}: {error}")
            return None


class _Rows(Series):
    """A line for each record. An entry's `detail` is the number of its first line."""

    camera = CAMERA
    wanted: str  # what a line should hold, for people

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.name = file.path.name
        parsed = [file.numbers_in(line) for line in file.sample]
        widths = Counter(len(each) for each in parsed if each)
        self._width = max(widths, key=lambda each: (widths[each], each), default=0)
        rows = [each for each in parsed if each and len(each) == self._width]
        self._header_lines = parsed.index(rows[0]) if rows else len(parsed)
        self._sample = np.array(rows).reshape(len(rows), self._width)
        self._whole = (np.nan_to_num(self._sample) % 1 == 0).all(0).tolist()
        unreadable = [number for number, each in enumerate(parsed) if each is None]
        self._order = self._find_order() if len(rows) > len(unreadable) - 20 and rows else None
        if self._order is None and (rows or len(unreadable) > 1):
            number = self._header_lines if len(rows) > len(unreadable) else unreadable[-1]
            self._refuse(number)

    @abstractmethod
    def _find_order(self) -> Sequence[int] | None:
        """Return the columns of the time and of the values, or None if they are not there."""

    def _refuse(self, number: int) -> None:
        raise EvliveError(
            f"line {number + 1} of {self._file.path} is {self._file.sample[number][:60]!r}; "
            f"evlive needs {self.wanted}, as plain numbers"
        )

    def _data(self, offset: int, size: int) -> str:
        text = self._file.text((offset, size))
        return text if offset else "".join(text.splitlines(True)[self._header_lines :])

    def survey(self, progress: Progress) -> Survey:
        """Only a block's first and last line are parsed; the others are counted."""
        survey, line = Survey(), 1 + self._header_lines
        for offset, size in self._file.blocks() if self._order else ():
            progress(self._file.share_before(offset))
            text = self._data(offset, size)
            count = (text.count("\n") or text.count("\r")) + (text[-1:] not in "\r\n")
            head, tail = text[:SAMPLE_BYTES].splitlines(), text[-SAMPLE_BYTES:].splitlines()
            first, last = self._first_time(head), self._first_time(reversed(tail))
            if first is not None and last is not None:
                survey.rows.append((offset, size, line, count, first, last))
            elif text.strip():
                survey.damage.append(skipped(f"line {line} of {self.name}", "it is not numbers"))
            line += count
        return survey

    def _first_time(self, lines: Iterable[str]) -> float | None:
        assert self._order
        rows = filter(None, map(self._file.numbers_in, lines))
        return next((row[self._order[0]] for row in rows if len(row) == self._width), None)

    def read(self, entry: np.void) -> Sequence[Array]:
        assert self._order
        whole = [each and column != self._order[0] for column, each in enumerate(self._whole)]
        columns = self._file.columns(self._data(int(entry["offset"]), int(entry["size"])), whole)
        return [columns[each] for each in self._order]

    def place(self, entry: np.void) -> str:
        return f"lines {entry['detail']} to {entry['detail'] + entry['count'] - 1} of {self.name}"


class _Events(_Rows):
    kind = EVENTS
    wanted = "the columns t x y p"

    def _find_order(self) -> Sequence[int] | None:
        for line in reversed(self._file.sample[: self._header_lines]):
            names = re.findall(r"[^\W\d]\w*", re.sub(r"\(.*?\)|\[.*?]", "", line).lower())
            unnamed = self._width - len(names)  # a table's own numbering of its rows
            order = [
                unnamed + column
                for pattern in EVENT_COLUMNS.values()
                for column, name in enumerate(names)
                if re.fullmatch(pattern, name)
            ]
            if len(order) == len(EVENT_COLUMNS) and unnamed in (0, 1):
                return order
        return self._order_by_values() if self._width == len(EVENT_COLUMNS) else None

    def _order_by_values(self) -> Sequence[int] | None:
        """Without names, only the orders t x y p, x y t p and x y p t are in use."""
        rising = (np.diff(self._sample, axis=0) >= 0).sum(0)
        signs = np.isin(self._sample, (-1, 0, 1)).mean(0) > 0.9
        orders = [each for each in ([0, 1, 2, 3], [2, 0, 1, 3], [3, 0, 1, 2]) if signs[each[3]]]
        return max(
            orders, key=lambda each: (not self._whole[each[0]], rising[each[0]]), default=None
        )


class _Imu(_Rows):
    kind = IMUS
    wanted = "a time, three accelerations and three rates"

    def _find_order(self) -> Sequence[int] | None:
        return range(self._width - 7, self._width) if self._width in (7, 8) else None

    def _refuse(self, number: int) -> None:
        """The frames and events are of use without it."""

    def survey(self, progress: Progress) -> Survey:
        survey = super().survey(progress)
        if self._order is None and any(self._file.sample):
            survey.damage.append(f"left out {self.name}, whose lines are not {self.wanted}")
        return survey


class _Images(Series):
    """A line for each frame, with its time and its file. An entry's `offset` is the line's."""

    kind = FRAMES
    camera = CAMERA

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.name = file.path.name

    @cached_property
    def _lines(self) -> list[str]:
        return [line.strip()[:MAX_LINE] for line in self._file.text().splitlines()]

    def survey(self, progress: Progress) -> Survey:
        survey, counted = Survey(), -1.0
        for number, line in enumerate(self._lines):
            match = IMAGE_LINE.fullmatch(line)
            numbers = self._file.numbers_in(match["numbers"]) if match else None
            # Some number their frames before the time; any other pair is a number that fell apart.
            if numbers and (len(numbers) == 1 or (len(numbers) == 2 and numbers[0] > counted)):
                counted = numbers[0]
                survey.rows.append((number, 1, 0, 1, numbers[-1], numbers[-1]))
            elif self._file.numbers_in(line) != [] and (match or survey.rows):
                why = f"{line[:60]!r} is not a time and a file"
                survey.damage.append(skipped(f"line {number + 1} of {self.name}", why))
        if len(survey.damage) > len(survey.rows):
            raise EvliveError(f"{self._file.path}: {survey.damage[0].partition('packet at ')[2]}")
        return survey

    def read(self, entry: np.void) -> Sequence[Array]:
        match = IMAGE_LINE.fullmatch(self._lines[int(entry["offset"])])
        assert match
        path = self._file.path.parent / match["path"].replace("\\", "/")
        try:
            # The list may have only the names, or paths from the machine on which it was made.
            places = path, self._file.path.parent / "images" / path.name
            if not (found := next((each for each in places if each.is_file()), None)):
                raise DamageError(f"{match['path']} does not exist")
            return [decoded_image(found.read_bytes())]
        except OSError as error:
            raise DamageError(one_line(error)) from error

    def place(self, entry: np.void) -> str:
        return f"line {entry['offset'] + 1} of {self.name}"
