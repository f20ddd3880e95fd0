"""A text file with a line for each frame: its time, and the path of its image."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from evlive.errors import EvliveError, one_line
from evlive.packets import Array
from evlive.recordings.cache import Progress
from evlive.recordings.columns.header import TIME, headers
from evlive.recordings.columns.reader import ONE_CAMERA, Series, SeriesIndex
from evlive.recordings.columns.text import TextFile, whole_columns
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import FRAMES
from evlive.recordings.stored_images import decoded_image

# Perhaps numbers, an image's path, and whatever follows it.
IMAGE_LINE = re.compile(
    r"""(?:[-+\d.,eE\s;|"'\ufeff\uff0e]*\d\.?["']?[\s,;|]++)?[\s"'\ufeff]*+"""
    r"""(?P<path>.+?\.(?:png|jpe?g|bmp|tiff?|p[gp]m|webp))(?:[\s,;|"'].*)?""",
    re.IGNORECASE,
)
LABELS = re.compile(r""".*[,;\t|]["' ]*""")
MAX_LINE = 1000
MAX_COUNTER_STEP = 5  # frames are further apart in any unit in which their times are whole
EXPOSURE_START, EXPOSURE_END = (
    (rf"(.*_)?({words})(_.*)?",) for words in ("start|begin", "end|stop")
)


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
        parsed = enumerate(map(self._parse, self._lines))
        lines = {number: found[1] for number, found in parsed if found}
        numbers, table = self._table(lines)
        index = SeriesIndex()
        times = self._times(table, [lines[n] for n in numbers[:2]], numbers[0]) if numbers else None
        if times is not None:
            rows = zip(numbers, times.tolist(), strict=True)
            index.rows = [
                (n, 1, 0, 1, start, end) for n, (start, end) in rows if math.isfinite(start + end)
            ]
        bad = list(self._bad_lines({row[0] for row in index.rows}))
        if len(bad) > len(index.rows):
            place, line = bad[0]
            advice = "; a header can name the column timestamp" if table.shape[-1] > 1 else ""
            raise EvliveError(
                f"{place} in {self._file.path.parent} is {line}, not a time and a file{advice}"
            )
        index.damage = [skipped(place, f"{line} is not a time and a file") for place, line in bad]
        return index

    def _table(self, lines: dict[int, str]) -> tuple[list[int], Array]:
        """Return the lines that have the commonest shape, and their numbers."""
        by_shape: dict[tuple[int, ...], dict[int, list[float]]] = defaultdict(dict)
        for number, line in lines.items():
            words = enumerate(self._file.words_in(line))
            if values := {place: word for place, word in words if word is not None}:
                by_shape[tuple(values)][number] = list(values.values())
        rows = max(by_shape.values(), key=len, default={})
        return list(rows), np.array(list(rows.values()))

    def _bad_lines(self, used: set[int]) -> Iterator[tuple[str, str]]:
        """Yield places and texts. Words before the first frame are a title or a header."""
        first = min(used, default=len(self._lines))
        for number, line in enumerate(self._lines):
            if number in used or self._file.is_blank(line):
                continue
            if number > first or self._parse(line) or self._file.numbers_in(line):
                yield f"line {number + 1} of {self.name}", repr(line[:60])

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
        places = path, self._file.path.parent / "images" / path.name
        return next(filter(os.path.isfile, places), None)

    def place(self, entry: np.void) -> str:
        return f"line {entry['offset'] + 1} of {self.name}"


def _time_column(table: Array, has_commas: bool) -> int | None:
    """Tell the time from a frame's number or exposure, by their values alone."""
    steps = np.diff(np.nan_to_num(table), axis=0) if len(table) > 1 else table
    is_whole = whole_columns(table)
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
