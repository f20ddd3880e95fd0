"""Tables of numbers in text files, however people saved them."""

import io
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np

from evlive.packets import Array
from evlive.recordings.damage import DamageError
from evlive.recordings.scanning import Span
from evlive.recordings.shared_file import SharedFile

BLOCK_BYTES = 1 << 20
SAMPLE_BYTES = 1 << 14
# Whatever separates or wraps numbers becomes a space.
_PLAIN = {**dict.fromkeys("\t;|\"'`\ufeff\x1a", " "), "\r": "\n", "\u2212": "-"}
_WITH_POINTS = str.maketrans(_PLAIN | {",": " "})
_WITH_COMMAS = str.maketrans(_PLAIN | {",": "."})
_QUOTED_FRACTION = re.compile(r'"(-?\d+),(\d+(?:[eE][-+]?\d+)?)"')
# A number with one comma in it, and another kind of separator beside it.
_FRACTION = re.compile(r"(?:^|[ \t;|])-?\d+,\d+(?:[eE][-+]?\d+)?[ \t;|]+[^,\s;|]", re.MULTILINE)
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)")  # is no comment
_WORDS = {"true": "1", "false": "0", "off": "0", "on": "1"}

Shape = tuple[bool, ...]  # for each word of a line, whether it is a number


class Row(NamedTuple):
    shape: Shape
    numbers: list[float]


class TextFile:
    def __init__(self, file: SharedFile) -> None:
        self.path = file.path
        self._file = file
        start = file.read(0, SAMPLE_BYTES)
        self._encoding = json.detect_encoding(start)
        self._mark = start[: len("".encode(self._encoding))]  # of the byte order
        self._unit = len("  ".encode(self._encoding)) - len(" ".encode(self._encoding))
        self.sample = self.text((0, SAMPLE_BYTES)).splitlines()
        if file.length > SAMPLE_BYTES:
            self.sample.pop()
        lines_with_commas = sum(bool(_FRACTION.search(line)) for line in self.sample)
        decimal_commas = lines_with_commas > len(list(filter(str.strip, self.sample))) // 4
        self._table = _WITH_COMMAS if decimal_commas else _WITH_POINTS

    def text(self, span: Span | None = None) -> str:
        offset, size = span or (0, self._file.length)
        data = self._file.read(offset, size)
        return (self._mark + data if offset else data).decode(self._encoding, "replace")

    def blocks(self) -> Iterator[Span]:
        """Yield spans of whole lines."""
        offset = 0
        while offset < self._file.length:
            size = BLOCK_BYTES
            tail = self._file.read(offset + size, SAMPLE_BYTES)
            if end := re.search(rb"\r\0*\n|[\r\n]", tail):
                size += end.end() + -end.end() % self._unit
            else:
                size += len(tail)
            yield offset, size
            offset += size

    def fraction_before(self, offset: int) -> float:
        return offset / self._file.length

    def plain(self, text: str) -> str:
        """Return the text with spaces between its numbers, and points in them."""
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text)
        if '"' in text:
            text = _QUOTED_FRACTION.sub(r"\1.\2", text)
        if "#" in text:
            text = _SPREADSHEET_ERROR.sub("nan", text)
        return text.translate(self._table)

    def words_in(self, line: str) -> list[float | None]:
        """Return a line's numbers, with None for each other word. A comment has neither."""
        return [_number(word) for word in self.plain(line).partition("#")[0].lower().split()]

    def is_blank(self, line: str) -> bool:
        """A rule of dashes, or a fence around pasted text, is no damaged row either."""
        return not any(map(str.isalnum, self.plain(line).partition("#")[0]))

    def numbers_in(self, line: str) -> list[float]:
        """Return the numbers with which a line starts."""
        words = [*self.words_in(line), None]
        return [each for each in words[: words.index(None)] if each is not None]

    def row_in(self, line: str, least: int) -> Row:
        """Return a line's words, up to the first that follows `least` numbers and is none."""
        words, count = self.words_in(line), 0
        for place, word in enumerate(words):
            if word is None and count >= least:
                words = words[:place]
                break
            count += word is not None
        numbers = [each for each in words if each is not None]
        return Row(tuple(each is not None for each in words), numbers)

    def columns(self, text: str, shape: Shape, least: int, whole: list[bool]) -> list[Array]:
        """Parse the numbers of rows. Those in the `whole` columns are likely to be whole.

        A line of another shape becomes a row that is not a number.
        """
        text = self.plain(text)
        for types in ["i4" if each else "f8" for each in whole], ["f8"] * len(whole):
            remaining = iter(types)
            layout = np.dtype([("", next(remaining) if each else "U1") for each in shape])
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of no lines
                rows = np.loadtxt(io.StringIO(text), layout, ndmin=1)
                return [rows[name] for name in compress(layout.names or (), shape)]
            text = text.lower()
            for word, digit in _WORDS.items():
                text = text.replace(word, digit)
        unreadable = [np.nan] * len(whole)
        found = (self.row_in(line, least) for line in text.splitlines() if not self.is_blank(line))
        table = [row.numbers if row.shape == shape else unreadable for row in found]
        if not table:
            raise DamageError("it holds no numbers")
        return list(np.array(table).T)


def whole_columns(table: Array) -> Array:
    return (np.nan_to_num(table, posinf=0, neginf=0) % 1 == 0).all(0)


def _number(word: str) -> float | None:
    try:
        return float(_WORDS.get(word, word))
    except ValueError:
        return None
