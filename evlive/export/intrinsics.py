"""The images' intrinsics, as DV and COLMAP read them, in files that accompany the images."""

import re
from pathlib import Path

from evlive.calibration_files.lens import Lens
from evlive.files.outputs import Output

FORMAT_OF_FILE = {"intrinsics.json": "dv", "cameras.txt": "colmap"}
OWN_COLMAP = re.compile(r"# CAMERA_ID MODEL WIDTH HEIGHT PARAMS\n1 \w+ \d+ \d+ (\S+) (\S+) .*\n")
MAX_BYTES = 4096


class Intrinsics:
    """Making one claims the files' names, so that a clash is told before the work."""

    def __init__(self, output: Output, prefix: str) -> None:
        self._paths = {kind: output.part(prefix + name) for name, kind in FORMAT_OF_FILE.items()}

    def write(self, lens: Lens) -> None:
        from evlive.calibration_files.writing import FORMATS

        for kind, path in self._paths.items():
            path.write_text(FORMATS[kind](lens), "utf-8")


def earlier_intrinsics(folder: Path, prefix: str = "") -> list[Path]:
    """An export's two files are known by their form, and by agreeing with each other."""
    paths = [folder / (prefix + name) for name in FORMAT_OF_FILE]
    if not all(path.is_file() and path.stat().st_size < MAX_BYTES for path in paths):
        return []
    dv, colmap = (path.read_text("utf-8", "replace") for path in paths)
    found = OWN_COLMAP.fullmatch(colmap)
    return paths if found and all(f'"{focal}"' in dv for focal in found.groups()) else []
