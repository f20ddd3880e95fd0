"""`evlive.upscale`: a recording or a camera, super-resolved."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

from evlive.api.keywords import Name, config_of, file_failures, log
from evlive.cameras.choice import open_camera
from evlive.cameras.live import watch
from evlive.cameras.settings import CameraSettings
from evlive.config import DEFAULT_MODEL, Config, UserFunction, option_names
from evlive.engine.engine import EngineOptions
from evlive.engine.methods.loading import load_method
from evlive.errors import EvliveError
from evlive.packets import Result
from evlive.playback import open_recording, play


def upscale(
    recording: Name | None = None,
    model: Name | UserFunction = DEFAULT_MODEL,
    scale: int | None = None,
    *,
    settings: CameraSettings | None = None,
    **options: Any,
) -> Generator[Result, None, None]:
    """Yield every frame of a recording super-resolved, or the newest ones of a `camera`.

    The keywords are the command line's options, such as `size`, `fps` or `use_events`. Failures
    raise EvliveError. Damage and other things worth knowing are warnings of the logger `evlive`.
    """
    config = config_of("upscale", option_names(), model=model, scale=scale, **options)
    with file_failures():
        if recording is None:
            yield from _of_camera(config, settings)
            return
        if settings:
            raise EvliveError("settings are for a camera, and cannot change a recording")
        with open_recording(Path(recording), config) as source:
            engine = EngineOptions.of(config, source.info, log.warning)
            numbers = source.frames_between(config.start, config.duration)
            yield from play(source, load_method(config, log.info), engine, numbers, log.warning)


def _of_camera(config: Config, settings: CameraSettings | None) -> Generator[Result, None, None]:
    if config.camera is None:
        raise EvliveError("name a recording, or a camera such as camera='davis346'")
    if config.start:
        raise EvliveError("start is for a recording")
    if option := config.look_ahead:
        raise EvliveError(f"{option.name} needs later frames, so it is for a recording")
    if config.exposure:
        raise EvliveError("a camera's exposure is set by settings=CameraSettings(exposure_ms=...)")
    with open_camera(config.camera, settings, log.warning) as camera:
        method = load_method(config, log.warning, camera.pace())
        engine = EngineOptions.of(config, camera.info, log.warning)
        yield from watch(camera, method, engine, config.duration, log.warning)
