"""The baseline that every gain is measured against."""

from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.windows import Window
from evlive.images import enlarged
from evlive.models.catalogue import BICUBIC


class BicubicMethod(Method):
    def __init__(self, scale: int) -> None:
        super().__init__(BICUBIC, scale)

    def push(self, window: Window) -> list[UpscaledFrame]:
        return [UpscaledFrame(window, enlarged(window.frame.image, self.scale), window.first)]
