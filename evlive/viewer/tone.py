"""How grey levels are shown: levels that fit a dark source, and the user's gain and gamma."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evlive.figures.levels import Levels
from evlive.packets import Array

# Median grey levels. In between, levels fade in, so that a camera's picture never jumps.
DARK, BRIGHT = 70, 110


def levels_for(images: Sequence[Array]) -> Levels:
    """A source that is bright enough is shown as it is."""
    if not images:
        return Levels()
    fitted = Levels.fitted(images)
    median = np.median(np.concatenate([each[::4, ::4].ravel() for each in images]))
    share = float(np.clip((BRIGHT - median) / (BRIGHT - DARK), 0, 1))
    return Levels(
        round(share * fitted.black),
        round(255 + share * (fitted.white - 255)),
        round(1 + share * (fitted.gamma - 1), 2),
    )


@dataclass
class DisplayTone:
    automatic: bool = True
    gain: float = 1
    gamma: float = 1

    def toggle_automatic(self) -> None:
        self.automatic = not self.automatic

    def levels(self, fitted: Levels) -> Levels:
        base = fitted if self.automatic else Levels()
        white = base.black + (base.white - base.black) / self.gain
        return Levels(base.black, white, base.gamma * self.gamma)
