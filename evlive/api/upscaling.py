"""`evlive.upscale`: a recording or a camera, super-resolved."""

import os
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

from evlive.api.keywords import Name, Polarity, calibration_request, file_failures, log
from evlive.cameras.choice import open_camera
from evlive.cameras.live import watch
from evlive.cameras.settings import CameraSettings
from evlive.engine.engine import EngineOptions
from evlive.engine.methods.loading import ModelRequest, load_method
from evlive.engine.timing.timing import Flip, Timing
from evlive.errors import EvliveError
from evlive.packets import Result
from evlive.playback import play
from evlive.recordings.recording import Recording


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
    calibration: Name | Sequence[Name] | None = None,
    calibration_camera: str | None = None,
    undistort: bool = False,
    fps: float | None = None,
    exposure: float | None = None,
    event_offset: float | None = None,
    polarity: Polarity | None = None,
    event_flip: Flip | None = None,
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
    if exposure is not None and recording is None:
        raise EvliveError("a camera's exposure is set by settings=CameraSettings(exposure_ms=...)")
    timing = Timing.stated(exposure, event_offset, polarity, event_flip)
    calibrations = calibration_request(calibration, undistort, calibration_camera)
    request = ModelRequest(os.fspath(model), scale, size, backend, sharpen, two_way)
    with file_failures():
        if recording is None:
            with open_camera(camera, settings, log.warning) as live:
                method = load_method(replace(request, pace=live.pace()), log.warning)
                options = EngineOptions(calibrations.load(live.info, log.warning), timing, fps)
                yield from watch(live, method, options, duration, log.warning)
            return
        with Recording(Path(recording), camera, bits, bayer) as source:
            options = EngineOptions(calibrations.load(source.info, log.warning), timing, fps)
            numbers = source.frames_between(start, duration)
            yield from play(source, load_method(request, log.info), options, numbers, log.warning)
