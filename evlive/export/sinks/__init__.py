"""One sink for each format. A sink takes results, and knows nothing of frame numbers."""

from pathlib import Path

from evlive.files.png import png_bytes
from evlive.packets import Array


def write_png(path: Path, image: Array) -> None:
    path.write_bytes(png_bytes(image))
