"""What the API's entry points share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Literal

from evlive.calibration_files.use import CalibrationRequest
from evlive.errors import EvliveError, one_line

Name = str | PathLike[str]
Polarity = Literal["normal", "inverted"]

log = logging.getLogger("evlive")


def calibration_request(
    files: Name | Sequence[Name] | None, undistort: bool, camera: str | None
) -> CalibrationRequest:
    names = [files] if isinstance(files, str | PathLike) else files or ()
    return CalibrationRequest(tuple(map(Path, names)), undistort, camera)


@contextmanager
def file_failures() -> Iterator[None]:
    """Callers need to catch only EvliveError."""
    try:
        yield
    except OSError as error:
        raise EvliveError(one_line(error)) from error
