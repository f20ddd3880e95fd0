"""Tells the trunk what motion blur has taken from the frame.

Events mark only steps of a whole threshold, so faint texture must be restored from the motion. A
few layers cannot learn a filter that turns and stretches with the flow, so this applies it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.compact import DETAIL_GAIN, FOLD, measured_frame
from evlive.models.networks.geometry import warp
from evlive.models.networks.network import Named

INSTANTS = -0.375, -0.125, 0.125, 0.375  # in exposures, from the middle


class BlurCheck(nn.Module):
    """Blurs the memory and the frame as the exposure would, and compares each with the
    measured frame.

    The differences, blurred once more, are the steps of a least-squares deconvolution.
    """

    def __init__(self, channels: int, memory_scale: int) -> None:
        super().__init__()
        self._memory_scale = memory_scale
        self.entry = blocks.silenced(blocks.conv(4 * FOLD**2, channels))

    def forward(self, inputs: Named, memory: Tensor) -> Tensor:
        """`memory` is folded, and already warped to this frame."""
        with torch.no_grad():
            frame = inputs["frame"]
            unfolded = F.pixel_shuffle(memory, FOLD * self._memory_scale)
            expected = F.avg_pool2d(unfolded, self._memory_scale)
            smear = F.interpolate(inputs["smear"], scale_factor=float(FOLD))
            errors = measured_frame(inputs) - _smeared(torch.cat([expected, frame], dim=1), smear)
            found = torch.cat([errors, _smeared(errors, smear)], dim=1)
        return self.entry(F.pixel_unshuffle(DETAIL_GAIN * found, FOLD))


def _smeared(planes: Tensor, smear: Tensor) -> Tensor:
    first, *others = (warp(planes, instant * smear) for instant in INSTANTS)
    return sum(others, first) / len(INSTANTS)
