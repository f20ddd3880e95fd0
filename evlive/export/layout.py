"""How a result is presented: beside what, how much of it, how bright, and under which labels."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np

from evlive.calibration_files.use import Calibration
from evlive.config import Config
from evlive.errors import Report
from evlive.export.targets import STANDARD_OUTPUT, VIDEOS, Target
from evlive.figures.crop import Crop
from evlive.figures.labels import INTERPOLATED_NOTE, NEAREST_NOTE, SLOWED_NOTE, draw_label, title_of
from evlive.figures.text import lettering
from evlive.figures.tone_curve import ToneCurve
from evlive.images import enlarged
from evlive.packets import Array, Frame, Result, Size
from evlive.recordings.recording import Recording

Plain = Literal["raw", "bicubic"]
INTERPOLATIONS: dict[Plain, int] = {"raw": cv2.INTER_NEAREST, "bicubic": cv2.INTER_CUBIC}
FITTED_FRAMES = 16


@dataclass(frozen=True)
class Layout:
    left: Plain | None = None  # the measured frame, enlarged, beside the result
    labels: tuple[str, ...] = ()  # from the left
    crop: Crop | None = None
    levels: ToneCurve | None = None
    between_labels: tuple[str, ...] = ()  # of an interpolated picture, if they are others

    @property
    def panes(self) -> int:
        return 2 if self.left else 1

    def to_json(self) -> dict[str, Any]:
        """Return it under the names of its options."""
        crop, levels = (each and str(each) for each in (self.crop, self.levels))
        return {"left": self.left, "label": list(self.labels), "crop": crop, "levels": levels}

    def check(self, frame_size: Size) -> None:
        """Fail now on what the first picture would fail on."""
        if self.crop:
            self.crop.check(frame_size)
        for label in *self.labels, *self.between_labels:
            lettering(label, 1)

    def applied(self, result: Result, calibration: Calibration) -> Result:
        """It may draw on the result's image. A crop is also taken from the `original`."""
        frame = result.original
        panes = [result.image]
        if self.left:
            scale = result.image.shape[1] // frame.size[0]
            panes.insert(0, plainly_enlarged(frame, scale, self.left, calibration))
        panes = [self.framed(pane, frame.size) for pane in panes]
        labels = (result.between and self.between_labels) or self.labels
        for pane, label in zip(panes, labels, strict=False):
            draw_label(pane, label)
        image = np.hstack(panes) if self.left else np.ascontiguousarray(panes[0])
        return replace(result, image=image, original=self._cropped(frame))

    def framed(self, image: Array, frame_size: Size) -> Array:
        """Apply the crop and the levels to one pane."""
        if self.crop:
            image = self.crop.of(image, frame_size)
        return self.levels.applied(image) if self.levels else image

    def _cropped(self, frame: Frame) -> Frame:
        if not self.crop:
            return frame
        position = frame.position[0] + self.crop.x, frame.position[1] + self.crop.y
        return replace(frame, image=self.crop.of(frame.image, frame.size), position=position)


def side_labels(
    config: Config, left: Plain | None, target: Target, slow: float
) -> list[tuple[str, ...]]:
    """Name the sides of a measured picture, and those of an interpolated one.

    In a slowed video they are the same, since a note that came and went would flicker.
    """
    is_video = target.format in VIDEOS or target is STANDARD_OUTPUT
    is_slowed = is_video and (config.fps is not None or slow != 1)
    sides = [(title_of(left), NEAREST_NOTE)] if left else []
    result = title_of(config.model_name, not config.use_events)
    sides.append((result, SLOWED_NOTE if is_slowed else INTERPOLATED_NOTE))
    noted = tuple(f"{title} ({note})" for title, note in sides)
    return [noted if is_slowed else tuple(title for title, _ in sides), noted]


def plainly_enlarged(frame: Frame, scale: int, kind: Plain, calibration: Calibration) -> Array:
    method = INTERPOLATIONS[kind]
    return calibration.rectified(enlarged(frame.image, scale, method), frame, method)


def fitted_levels(recording: Recording, numbers: range, report: Report) -> ToneCurve:
    """One curve serves the whole range, so that the brightness does not pump."""
    sample = recording.frames_at(numbers[:: max(len(numbers) // FITTED_FRAMES, 1)])
    fitted = ToneCurve.fitted(frame.image for frame in sample)
    report(f"{recording.info.label}: shown with --levels {fitted}")
    return fitted
