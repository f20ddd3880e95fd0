"""Live super-resolution for DAVIS event cameras."""

from importlib import import_module
from typing import TYPE_CHECKING

from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.api.events_in import events
    from evlive.api.exporting import export_recording
    from evlive.api.reading import read
    from evlive.api.upscaler import Upscaler
    from evlive.api.upscaling import upscale
    from evlive.cameras.settings import CameraSettings
    from evlive.packets import Frame, Imu, Result

__version__ = "0.3.0"
__all__ = [
    "CameraSettings",
    "EvliveError",
    "Frame",
    "Imu",
    "Result",
    "Upscaler",
    "events",
    "export_recording",
    "read",
    "upscale",
]

_HOMES = {
    "CameraSettings": "cameras.settings",
    "Frame": "packets",
    "Imu": "packets",
    "Result": "packets",
    "Upscaler": "api.upscaler",
    "events": "api.events_in",
    "export_recording": "api.exporting",
    "read": "api.reading",
    "upscale": "api.upscaling",
}

if not TYPE_CHECKING:  # or a misspelt name would pass a caller's type check

    def __getattr__(name: str) -> object:
        # On first use, so that the command line and the trainer import only what they need.
        if name not in _HOMES:
            raise AttributeError(f"module 'evlive' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"evlive.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
