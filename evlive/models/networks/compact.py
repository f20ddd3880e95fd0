"""What the compact forms of both networks share. They work at half resolution, where a finer
image is folded: it has a channel for each subpixel."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.geometry import merged_subpixels
from evlive.models.networks.network import Named
from evlive.models.recipe import (
    ALL_CLEANING,
    DEBLURRING_GAIN,
    DEBLURRING_PLANES,
    FLOW_STRIDE,
    CleaningStep,
)

FOLD = FLOW_STRIDE
# Typical inputs are brought near unit size, and the output back down from it.
DETAIL_GAIN = 8.0
EVENT_GAIN = 4.0
SMEAR_GAIN = 0.25
STATISTICS, STATISTICS_HIDDEN = 16, 48  # channels
LEAST_RESPONSE = 0.01


@dataclass(frozen=True)
class CompactShape:
    sharpen: bool = True  # whether it takes that input
    deblurring: bool = True
    cleaning: tuple[CleaningStep, ...] = ALL_CLEANING
    finest_scale: int = 4  # that the weights draw; a coarser image is that one averaged
    statistics: bool = False  # whether it has `RegionStatistics`

    @property
    def deblurring_planes(self) -> int:
        return DEBLURRING_PLANES * self.deblurring

    def internal_scale(self, scale: int) -> int:
        return max(self.finest_scale, scale)


class Stem(nn.Conv2d):
    """A first layer: a 3x3 reach around each folded block, and a bias that follows `sharpen`."""

    def __init__(self, inputs: int, outputs: int, sharpen: bool) -> None:
        super().__init__(inputs, outputs, FOLD + 2, stride=FOLD, padding=1)
        self.sharpen_bias = nn.Parameter(0.1 * torch.randn(outputs)) if sharpen else None

    def forward(self, planes: Tensor, sharpen: Tensor | None = None) -> Tensor:
        """`sharpen` is (N, 1, 1, 1)."""
        features = super().forward(planes)
        if sharpen is None or self.sharpen_bias is None:
            return features
        return features + (sharpen * self.sharpen_bias.view(-1, 1, 1)).to(features.dtype)


class ImageHead(nn.Conv2d):
    """A last layer, which starts silent. It is linear, so a coarser scale averages its weights."""

    bias: nn.Parameter

    def __init__(self, inputs: int, internal_scale: int, scale: int, kernel: int = 1) -> None:
        super().__init__(inputs, (internal_scale * FOLD) ** 2, kernel, padding=kernel // 2)
        self._blocks = internal_scale * FOLD, scale * FOLD
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        weight = merged_subpixels(self.weight, *self._blocks)
        bias = merged_subpixels(self.bias, *self._blocks)
        return F.conv2d(features, weight, bias, padding=self.padding)


class RegionStatistics(nn.Module):
    """Features from the mean responses of a filter bank over some 80 pixels, at half their size.

    A camera's noise, aperture and softness show only over an area that is far wider than the
    other layers' reach. In logarithms, the ratio of two responses is a linear function.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.filters = nn.Conv2d(inputs, STATISTICS, 2, stride=2)
        self.hidden = blocks.conv(STATISTICS, STATISTICS_HIDDEN, 1)
        self.head = blocks.silenced(blocks.conv(STATISTICS_HIDDEN, outputs, 1))

    def forward(self, features: Tensor) -> Tensor:
        means = responses = F.relu(self.filters(features))
        for stride in 4, 1:
            means = F.avg_pool2d(means, 5, stride, 2, count_include_pad=False)
        found = self.head(F.relu(self.hidden((means.float() / LEAST_RESPONSE + 1).log() - 2)))
        return F.interpolate(found, responses.shape[2:], mode="bilinear")


def with_detail(frame: Tensor) -> Tensor:
    """Add an amplified high-pass copy, which survives half precision and dark frames."""
    padded = F.pad(frame, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    mean = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9  # pooling one plane is slower
    return torch.cat([frame - 0.4, DETAIL_GAIN * (frame - mean)], dim=1)


def deblurring_planes(inputs: Named) -> list[Tensor]:
    """These come last among a stem's inputs, so that it can start from a stem without them."""
    return [inputs["deblurring"]] if "deblurring" in inputs else []


def measured_frame(inputs: Named) -> Tensor:
    frame = inputs["frame"]
    return (
        frame + inputs["deblurring"][:, :1] / DEBLURRING_GAIN if "deblurring" in inputs else frame
    )
