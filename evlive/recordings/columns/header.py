"""What the header of a text table calls its columns, and in which units."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evlive.recordings.columns.text import TextFile

SEPARATORS = "\t;|,"
# A comment's mark, and a label such as "columns:".
LEAD = re.compile(r"^[\s\ufeff]*[#%/]*\s*(?:[^\W\d][\w ]*:\s+(?!\d))?")
BRACKETS = re.compile(r"\(.*?\)|\[.*?]")
WORD = re.compile(r'"[^"]*"|[^\s(\[]+(?:\s*(?:\(.*?\)|\[.*?]))?')
TIME_UNITS = {
    "seconds": r"s|sec(ond)?s?",
    "milliseconds": r"ms|msecs?|milli\w*",
    "microseconds": r"[uµμ]s|usecs?|micro\w*",
    "nanoseconds": r"ns|nsecs?|nano\w*",
}
# A role is a list of patterns for a column's name, the surest first.
Role = Sequence[str]
ANY_UNIT = "|".join(TIME_UNITS.values())
TIME: Role = (
    rf"((events?|frame|image)_)?(ts?|times?|time_?stamps?|stamp)(_({ANY_UNIT}))?",
    r"(.*_)?(header_stamp|ts)",
    rf"(?!.*(expos|duration))(t_.*|.*_t|.*(time|stamp).*|{ANY_UNIT})",
)


class Column(NamedTuple):
    name: str  # in lower case, with its words joined by "_"
    unit: str  # what follows it in brackets, or in a row of units

    @property
    def time_unit(self) -> str | None:
        stated = self.unit or self.name.rpartition("_")[2]
        return next((unit for unit, each in TIME_UNITS.items() if re.fullmatch(each, stated)), None)


class Header(NamedTuple):
    line: int  # from 1
    columns: list[Column]  # one for each number in a row

    def find(self, role: Role) -> int | None:
        """Return the one column that has a role, or None if there are none or several."""
        for pattern in role:
            found = [at for at, each in enumerate(self.columns) if re.fullmatch(pattern, each.name)]
            if found:
                return found[0] if len(found) == 1 else None
        return None


def headers(file: TextFile, count: int, rows: Sequence[str]) -> Iterator[Header]:
    """Yield those of the first `count` lines that fit the `rows` of data, the nearest first."""
    starts = [file.numbers_in(row)[:1] for row in rows[:2]]
    is_numbered = all(starts) and starts[-1][0] == starts[0][0] + len(starts) - 1
    below: list[Column] = []
    for number in reversed(range(count)):
        names = _names_of_numbers(file, LEAD.sub("", file.sample[number]), rows[0], is_numbered)
        columns = list(map(_column, names))
        if len(below) == len(columns):
            columns = [
                each._replace(unit=each.unit or under.unit or under.name)
                for each, under in zip(columns, below, strict=True)
            ]
        if any(each.name or each.unit for each in columns):
            below = columns
            yield Header(number + 1, columns)


def _names_of_numbers(file: TextFile, line: str, row: str, is_numbered: bool) -> list[str]:
    separator = next((each for each in SEPARATORS if each in BRACKETS.sub("", line)), "")
    names = _cells(line, separator) if separator else WORD.findall(line)
    if separator and separator in row:
        cells = [file.words_in(each.replace(",", ".")) for each in _cells(row, separator)]
        names = names[: len(cells)]  # a column for notes may be empty
    else:
        cells = [[word] for word in file.words_in(row)]
    if len(names) == len(cells) - 1:  # R and pandas leave their numbering of the rows unnamed
        names = ["", *names] if is_numbered else [*names, ""]
    if len(names) != len(cells):
        return []
    pairs = zip(names, cells, strict=True)
    return [name for name, words in pairs for word in words if word is not None]


def _cells(line: str, separator: str) -> list[str]:
    line = BRACKETS.sub(lambda found: found[0].replace(separator, " "), line)
    reader = csv.reader([line.rstrip(f"{separator} ")], delimiter=separator, skipinitialspace=True)
    return next(reader, [])


def _column(text: str) -> Column:
    unit = BRACKETS.search(text)
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", BRACKETS.sub("", text)))
    return Column("_".join(words).lower(), unit[0][1:-1].strip().lower() if unit else "")
