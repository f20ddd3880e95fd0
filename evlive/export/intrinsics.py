"""The images' intrinsics, as DV and COLMAP read them, in files that accompany the images."""

import json
from pathlib import Path

from evlive.calibration_files.lens import EQUIDISTANT, RADIAL_TANGENTIAL, Lens
from evlive.files.outputs import Output

FORMAT_OF_FILE = {"intrinsics.json": "dv", "cameras.txt": "colmap"}
MAX_BYTES = 4096


class Intrinsics:
    """Making one claims the files' names, so that a clash is reported before the work."""

    def __init__(self, output: Output, prefix: str) -> None:
        self._paths = {kind: output.part(prefix + name) for name, kind in FORMAT_OF_FILE.items()}

    def write(self, lens: Lens) -> None:
        from evlive.calibration_files.writing import FORMATS

        for kind, path in self._paths.items():
            path.write_text(FORMATS[kind](lens), "utf-8")


def earlier_intrinsics(folder: Path, prefix: str = "") -> list[Path]:
    """An export's two files are known by being, to the byte, what it writes for one lens."""
    from evlive.calibration_files.writing import FORMATS

    paths = [folder / (prefix + name) for name in FORMAT_OF_FILE]
    if not all(path.is_file() and path.stat().st_size < MAX_BYTES for path in paths):
        return []
    texts = [path.read_text("utf-8", "replace") for path in paths]
    try:
        lens = _lens_as_written(texts[0])
    except (ValueError, LookupError, TypeError):
        return []
    return paths if texts == [FORMATS[kind](lens) for kind in FORMAT_OF_FILE.values()] else []


def _lens_as_written(dv_text: str) -> Lens:
    """Unlike a reader of lens files, it keeps 50 apart from 50.0, and keeps trailing zeros."""
    camera = json.loads(dv_text)["cameras"]["C0"]
    keys = "resolution", "focalLength", "principalPoint", "distortionCoefficients"
    size, focal, centre, coefficients = (tuple(map(json.loads, camera[key])) for key in keys)
    model = EQUIDISTANT if camera["distortionModel"] == EQUIDISTANT else RADIAL_TANGENTIAL
    return Lens(camera["name"], size, focal, centre, model, coefficients)
