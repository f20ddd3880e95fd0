"""Numbered PNGs, and a table of their times."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from evlive.backends.cpu import core_count
from evlive.export.backlog import Backlog
from evlive.export.intrinsics import earlier_intrinsics
from evlive.export.sinks.base import Sink
from evlive.figures.labels import INTERPOLATED_NOTE
from evlive.files.manifest import MANIFEST, unchanged_files
from evlive.files.outputs import Output
from evlive.files.png import is_own_png, png_bytes
from evlive.packets import Array, Result

TABLE = "timestamps.csv"
HEADER = "file,timestamp_us,exposure_us"
MAX_THREADS = 4


class PngSink(Sink):
    """Encodes several images at once."""

    def __init__(self, output: Output) -> None:
        super().__init__()
        self._output = output
        self._encoders = Backlog(min(core_count(), MAX_THREADS))
        self._held.callback(self._encoders.close)

    def _save(self, name: str, image: Array, is_interpolated: bool) -> None:
        comment = INTERPOLATED_NOTE if is_interpolated else ""
        self._encoders.add(_write_png, self._output.part(name), image, comment)

    def _table(self, name: str, header: str) -> TextIO:
        file = self._output.part(name).open("w", encoding="ascii", newline="\n")
        print(header, file=self._held.enter_context(file))
        return file

    def _finish(self) -> None:
        self._encoders.finish()


class PngFolder(PngSink):
    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._times = self._table(TABLE, HEADER)
        self._count = 0

    def write(self, result: Result) -> None:
        name = f"{self._count:06}.png"
        self._save(name, result.image, result.between)
        print(name, result.timestamp_us, result.exposure_us, sep=",", file=self._times)
        self._count += 1


def earlier_pngs(folder: Path) -> list[Path]:
    return unchanged_files(folder, MANIFEST) or _without_manifest(folder)


def _without_manifest(folder: Path) -> list[Path]:
    """An earlier release's export is known by its table, and its frames by their signature."""
    rows = table_rows(folder / TABLE, HEADER)
    if not (names := [row[0] for row in rows]):
        return []
    if any(name != f"{number:06}.png" for number, name in enumerate(names)):
        return []
    frames = own_pngs(folder / name for name in names)
    return [folder / TABLE, *frames, *earlier_intrinsics(folder)]


def own_pngs(paths: Iterable[Path]) -> list[Path]:
    return list(filter(is_own_png, paths))


def table_rows(path: Path, header: str) -> Iterator[list[str]]:
    """Yield nothing unless the file has this header."""
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline(len(header) + 1).strip() == header:
                yield from (line.strip().split(",") for line in file if line.strip())


def _write_png(path: Path, image: Array, comment: str) -> None:
    path.write_bytes(png_bytes(image, comment=comment))
