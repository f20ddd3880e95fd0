"""The baseline that every gain is measured against."""

from evlive.engine.painters.base import Painted, Painter
from evlive.engine.windows import Window
from evlive.images import enlarged
from evlive.models.catalogue import BICUBIC


class BicubicPainter(Painter):
    def __init__(self, scale: int) -> None:
        super().__init__(BICUBIC, scale)

    def push(self, window: Window) -> list[Painted]:
        return [Painted(window, enlarged(window.frame.image, self.scale), window.first)]
