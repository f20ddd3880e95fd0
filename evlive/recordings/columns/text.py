"""Tables of numbers in text files, however people saved them."""

import io
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress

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
_WORDS = {"true": 1.0, "false": 0.0}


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

    def numbers_in(self, line: str) -> list[float]:
        """Return the numbers with which a line starts."""
        words = [*self.words_in(line), None]
        return [each for each in words[: words.index(None)] if each is not None]

    def columns(self, text: str, whole: list[bool]) -> list[Array]:
        """Parse lines of numbers, of which those in the `whole` columns are likely to be whole.

        A line that does not parse becomes a row that is not a number.
        """
        text = self.plain(text)
        likely = np.dtype([("", "i4" if each else "f8") for each in whole])
        for layout in likely, np.dtype([("", "f8")] * len(whole)):
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of no lines
                rows = np.loadtxt(io.StringIO(text), layout, ndmin=1)
                return [rows[name] for name in layout.names or ()]
            text = text.lower().replace("true", "1").replace("false", "0")
        unreadable = [np.nan] * len(whole)
        found = (self.numbers_in(line) for line in text.splitlines() if self.words_in(line))
        table = [each if len(each) == len(whole) else unreadable for each in found]
        if not table:
            raise DamageError("it holds no numbers")
        return list(np.array(table).T)


def _number(word: str) -> float | None:
    try:
        return _WORDS[word] if word in _WORDS else float(word)
    except ValueError:
        return None
