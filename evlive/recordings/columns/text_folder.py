"""The Event Camera Dataset's folders: events.txt, images.txt, and perhaps imu.txt and calib.txt."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from evlive.calibration_files.lens import RADIAL_TANGENTIAL, Lens
from evlive.packets import Size
from evlive.recordings.cache import Progress
from evlive.recordings.columns.header import headers
from evlive.recordings.columns.image_list import ImageLines
from evlive.recordings.columns.number_lines import EventLines, ImuLines
from evlive.recordings.columns.reader import ONE_CAMERA, ColumnReader, Series
from evlive.recordings.columns.text import TextFile
from evlive.recordings.shared_file import SharedFile

SERIES: dict[str, Callable[[TextFile], Series]] = {
    "events": EventLines,
    "images": ImageLines,
    "imu": ImuLines,
}
LENS_NAMES = "fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"
LENS_ALIASES = {"fu": "fx", "fv": "fy", "cu": "cx", "cv": "cy", "u0": "cx", "v0": "cy"}
LENS_COUNTS = 4, 8, 9, 12
EMPTY_CELL = re.compile(r"(^|[,;])\s*[,;]\s*[-\d]")


def text_files(folder: Path) -> dict[str, Path]:
    """Return the folder's tables by their usual stem."""
    found = sorted(each for each in folder.iterdir() if each.suffix.lower() in (".csv", ".txt"))
    return {each.stem.lower(): each for each in found if each.stem.lower() in (*SERIES, "calib")}


class TextFolder(ColumnReader):
    format = "text folder"

    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        paths = text_files(path)
        self._texts = {
            stem: TextFile(self.resources.enter_context(SharedFile(each)))
            for stem, each in paths.items()
        }
        self._series = [
            make(self._texts[stem]) for stem, make in SERIES.items() if stem in self._texts
        ]
        self._images = next((each for each in self._series if isinstance(each, ImageLines)), None)
        files = sorted(paths.values(), key=lambda each: -each.stat().st_size)
        # Of the images, which may come and go, the index holds only the size.
        self._open(path, files, progress, self._images and self._images.first_shape())

    def image_files(self) -> Sequence[Path]:
        return [*self.files, *(self._images.existing_files() if self._images else ())]

    def _lens(self, size: Size, damage: list[str]) -> Lens | None:
        if not (file := self._texts.get("calib")):
            return None
        try:
            fx, fy, cx, cy, *distortion = _lens_numbers(file)
            coefficients = tuple(distortion or [0.0] * 4)
            return Lens(ONE_CAMERA, size, (fx, fy), (cx, cy), RADIAL_TANGENTIAL, coefficients)
        except ValueError as error:
            damage.append(f"left out the lens of {file.path.name}: {error}")
            return None


def _lens_numbers(file: TextFile) -> list[float]:
    """Return the numbers in the order of LENS_NAMES. Raises ValueError."""
    if named := _named_lens_numbers(file):
        count = next(each for each in LENS_COUNTS if not set(LENS_NAMES[each:]) & named.keys())
        numbers = [named.get(name, None if name in LENS_NAMES[:4] else 0.0) for name in LENS_NAMES]
        if None in numbers:
            raise ValueError(f"it has no number for {LENS_NAMES[numbers.index(None)]}")
        return [each or 0.0 for each in numbers[:count]]
    lines = [line for line in file.sample if file.numbers_in(line)]
    found = [each for line in lines for each in file.numbers_in(line)]
    words = [word for line in lines for word in file.words_in(line)]
    if len(found) not in LENS_COUNTS or None in words[:9] or any(map(EMPTY_CELL.search, lines)):
        raise ValueError(f"it does not hold the numbers {' '.join(LENS_NAMES[:9])} in a row")
    return found


def _named_lens_numbers(file: TextFile) -> dict[str, float | None]:
    """Read a header above a row, or each name before its value. A name may lack its value."""
    for number, line in enumerate(file.sample):
        values = [each for each in file.words_in(line) if each is not None]
        for header in headers(file, number, [line]) if len(values) >= 3 else ():
            names = [_lens_name(each.name) for each in header.columns]
            listed = dict.fromkeys(
                map(_lens_name, re.findall(r"\w+", file.sample[header.line - 1]))
            )
            if len(listed) < 3:
                continue
            # A header such as "fx fy cx cy d0 d1 d2 d3" names only some, in the usual order.
            if (
                names[:4] == list(LENS_NAMES[:4])
                and not any(names[4:])
                and len(values) in LENS_COUNTS
            ):
                return dict(zip(LENS_NAMES, values, strict=False))
            return listed | dict(zip(names, values, strict=True))
    text = file.plain("\n".join(line for line in file.sample if not line.startswith("#")))
    pairs = re.findall(r"^\s*(\w+)[ :=]+(\S+) *$", text, re.MULTILINE)
    named = {_lens_name(name): [*file.numbers_in(value), None][0] for name, value in pairs}
    return named if "fx" in named else {}


def _lens_name(name: str) -> str:
    name = name.lower().replace("_", "")
    return name if name in LENS_NAMES else LENS_ALIASES.get(name, "")
