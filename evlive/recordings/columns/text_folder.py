"""The Event Camera Dataset's folders: events.txt, images.txt, and perhaps imu.txt and calib.txt."""

from collections.abc import Callable, Sequence
from pathlib import Path

from evlive.calibration_files.lens import RADIAL_TANGENTIAL, Lens
from evlive.packets import Size
from evlive.recordings.cache import Progress
from evlive.recordings.columns.reader import ONE_CAMERA, ColumnReader, Series
from evlive.recordings.columns.text import TextFile
from evlive.recordings.columns.text_series import EventLines, ImageLines, ImuLines
from evlive.recordings.shared_file import SharedFile

SERIES: dict[str, Callable[[TextFile], Series]] = {
    "events": EventLines,
    "images": ImageLines,
    "imu": ImuLines,
}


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
        numbers = [each for line in file.sample for each in file.numbers_in(line)]
        try:
            if len(numbers) not in (4, 8, 9, 12):
                raise ValueError(f"it has {len(numbers)} numbers, not fx fy cx cy k1 k2 p1 p2 k3")
            fx, fy, cx, cy, *distortion = numbers
            coefficients = tuple(distortion or [0.0] * 4)
            return Lens(ONE_CAMERA, size, (fx, fy), (cx, cy), RADIAL_TANGENTIAL, coefficients)
        except ValueError as error:
            damage.append(f"left out the lens of {file.path.name}: {error}")
            return None
