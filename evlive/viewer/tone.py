"""How grey levels are shown: levels that fit a dark source, and the user's gain and gamma."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evlive.figures.tone_curve import ToneCurve
from evlive.packets import Array

# Median grey levels. In between, levels fade in, so that a camera's picture never jumps.
DARK, BRIGHT = 70, 110
HDR_SWITCH = "High dynamic range, in Settings,"


def levels_for(images: Sequence[Array]) -> ToneCurve:
    """A source that is bright enough is shown as it is."""
    if not images:
        return ToneCurve()
    fitted = ToneCurve.fitted(images)
    median = np.median(np.concatenate([each[::4, ::4].ravel() for each in images]))
    fraction = float(np.clip((BRIGHT - median) / (BRIGHT - DARK), 0, 1))
    return ToneCurve(
        round(fraction * fitted.black),
        round(255 + fraction * (fitted.white - 255)),
        round(1 + fraction * (fitted.gamma - 1), 2),
    )


@dataclass
class DisplayTone:
    automatic: bool = True
    gain: float = 1
    gamma: float = 1

    def toggle_automatic(self) -> None:
        self.automatic = not self.automatic

    def levels(self, fitted: ToneCurve) -> ToneCurve:
        base = fitted if self.automatic else ToneCurve()
        white = base.black + (base.white - base.black) / self.gain
        return ToneCurve(base.black, white, base.gamma * self.gamma)
