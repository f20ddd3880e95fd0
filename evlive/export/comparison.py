"""One frame of a recording as several methods show it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from evlive.engine.engine import EngineOptions
from evlive.engine.methods.loading import load_compared
from evlive.errors import EvliveError, Report, quiet
from evlive.export.layout import INTERPOLATIONS, plainly_enlarged
from evlive.export.provenance import (
    Provenance,
    describe_measurements,
    describe_method,
    describe_settings,
)
from evlive.models.card import digest
from evlive.models.catalogue import checked_scale
from evlive.packets import Array, Frame
from evlive.playback import play
from evlive.recordings.recording import Recording


def is_picture_file(name: str) -> bool:
    return name.lower().endswith(".png")


@dataclass(frozen=True)
class Comparison:
    recording: Recording
    frame: Frame
    options: EngineOptions
    report: Report = quiet
    _methods: dict[str, Provenance] = field(default_factory=dict, init=False)

    @property
    def provenance(self) -> Provenance:
        """Of the pictures that were asked for so far."""
        return describe_settings(self.options.config, self.recording) | {
            "range": {"first": self.frame.number, "count": 1},
            "methods": self._methods,
            "measured": describe_measurements(self.recording, self.options),
        }

    def picture(self, name: str) -> Array:
        """`name` is "raw", a model, or a PNG file. A model gives what a whole export would."""
        if is_picture_file(name):
            return self._read(Path(name))
        if name in INTERPOLATIONS:
            scale = checked_scale(self.options.config.scale)
            return plainly_enlarged(self.frame, scale, name, self.options.calibration)
        config = self.options.config.for_model(name)
        method = load_compared(config, self.report)
        self._methods[Path(name).name] = describe_method(method)
        options = replace(self.options, config=config)
        numbers = range(self.frame.number, self.frame.number + 1)
        (result,) = play(self.recording, method, options, numbers, self.report)
        return result.image

    def _read(self, path: Path) -> Array:
        content = np.frombuffer(path.read_bytes(), np.uint8)
        self._methods[path.name] = {"sha256": digest(path)}
        image = cv2.imdecode(content, cv2.IMREAD_ANYCOLOR) if len(content) else None
        if image is None:
            raise EvliveError(f"{path} is not a picture")
        width, height = self.frame.size
        scale = image.shape[1] // width
        if image.shape[:2] != (scale * height, scale * width):
            raise EvliveError(
                f"{path} is {image.shape[1]}x{image.shape[0]}, "
                f"which is no whole multiple of the frame's {width}x{height}"
            )
        return image
