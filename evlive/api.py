"""The Python API."""

import logging
import os
from collections.abc import Generator, Sequence
from os import PathLike
from pathlib import Path

from evlive.calibration_files.use import CalibrationRequest
from evlive.cameras.choice import open_camera
from evlive.cameras.live import watch
from evlive.cameras.settings import CameraSettings
from evlive.engine.engine import EngineOptions
from evlive.engine.painters.loading import ModelRequest, load_painter
from evlive.errors import EvliveError
from evlive.packets import Result
from evlive.playback import play
from evlive.recordings.recording import Recording

__all__ = ["CameraSettings", "Result", "upscale"]

Name = str | PathLike[str]

_log = logging.getLogger("evlive")


def upscale(
    recording: Name | None = None,
    model: Name = ModelRequest.model,
    scale: int | None = None,
    *,
    size: str | None = None,
    backend: str = ModelRequest.backend,
    sharpen: float | None = None,
    two_way: bool = False,
    camera: str | None = None,
    settings: CameraSettings | None = None,
    start: float = 0,
    duration: float | None = None,
    calibration: Name | Sequence[Name] = (),
    calibration_camera: str | None = None,
    undistort: bool = False,
    fps: float | None = None,
    bits: int | None = None,
    bayer: str | None = None,
) -> Generator[Result, None, None]:
    """Yield every frame of a recording super-resolved, or the newest ones of a `camera`.

    The arguments are the command line's options. Failures raise EvliveError. Damage and other
    things worth knowing are warnings of the logger `evlive`.
    """
    if recording is None and camera is None:
        raise EvliveError("name a recording, or a camera such as camera='davis346'")
    if start < 0 or (duration is not None and duration <= 0):
        raise EvliveError("start must not be negative, and duration must be more than 0")
    if (settings and recording is not None) or (start and recording is None):
        raise EvliveError("settings are for a camera, and start is for a recording")
    if two_way and recording is None:
        raise EvliveError("two_way needs later frames, so it is for a recording")
    files = [calibration] if isinstance(calibration, str | PathLike) else calibration
    calibrations = CalibrationRequest(tuple(map(Path, files)), undistort, calibration_camera)
    request = ModelRequest(os.fspath(model), scale, size, backend, sharpen, two_way)
    if recording is None:
        painter = load_painter(request, _log.info)
        with open_camera(camera, settings, _log.warning) as live:
            options = EngineOptions(calibrations.load(live.info, _log.warning), fps=fps)
            yield from watch(live, painter, options, duration, _log.warning)
        return
    with Recording(Path(recording), camera, bits, bayer) as source:
        options = EngineOptions(calibrations.load(source.info, _log.warning), fps=fps)
        numbers = source.frames_between(start, duration)
        yield from play(source, load_painter(request, _log.info), options, numbers, _log.warning)
