"""Live super-resolution for DAVIS event cameras."""

from importlib import import_module
from typing import TYPE_CHECKING

from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.api import CameraSettings, Result, upscale

__version__ = "0.1.0"
__all__ = ["CameraSettings", "EvliveError", "Result", "upscale"]


def __getattr__(name: str) -> object:
    # On first use, so that the command line and the trainer import only what they need.
    if name in __all__:
        return getattr(import_module("evlive.api"), name)
    raise AttributeError(f"module 'evlive' has no attribute {name!r}")
