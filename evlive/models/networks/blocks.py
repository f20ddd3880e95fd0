"""Layers that more than one network uses."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def folding_conv(inputs: int, outputs: int, fold: int) -> nn.Conv2d:
    """A 3x3 convolution's reach around each block of fold x fold pixels."""
    return nn.Conv2d(inputs, outputs, fold + 2, stride=fold, padding=1)


def silenced(layer: nn.Conv2d, bias: float = 0) -> nn.Conv2d:
    """Start a layer at zero, so that an untrained branch changes nothing."""
    assert layer.bias is not None
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, bias)
    return layer


def starting_as(kernel: Tensor) -> nn.Conv2d:
    """A convolution that starts as a known filter, and learns from there."""
    layer = silenced(conv(kernel.shape[1], len(kernel), kernel.shape[2]))
    layer.weight.data = kernel.contiguous()
    return layer


class Residual(nn.Module):
    def __init__(self, channels: int, inner: int, kernel: int = 3) -> None:
        super().__init__()
        self.first = conv(channels, inner, kernel)
        self.second = silenced(conv(inner, channels, kernel))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features)))


def residuals(count: int, channels: int, inner: int = 0, kernel: int = 3) -> nn.Sequential:
    chain = [Residual(channels, inner or channels, kernel) for _ in range(count)]
    # As in Fixup; otherwise the first steps of thirty blocks add up and diverge.
    for block in chain:
        for weight in block.first.parameters():
            weight.data /= count**0.5
    return nn.Sequential(*chain)


class UNet(nn.Module):
    """(N, inputs, H, W) -> (N, outputs, H/fold, W/fold), halving once for each further width."""

    def __init__(
        self, inputs: int, outputs: int, widths: Sequence[int], fold: int = 1, kernel: int = 3
    ) -> None:
        super().__init__()
        self.stem = folding_conv(inputs, widths[0], fold)
        self.down = nn.ModuleList(_double_conv(fine, coarse) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(conv(coarse, fine) for fine, coarse in pairwise(widths))
        self.merge = nn.ModuleList(conv(2 * fine, fine) for fine in widths[:-1])
        self.head = conv(widths[0], outputs, kernel)

    def forward(self, image: Tensor) -> Tensor:
        return self.after_stem(self.stem(image))

    def after_stem(self, features: Tensor) -> Tensor:
        features = F.relu(features)
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(F.avg_pool2d(features, 2))
        for up, merge in reversed(list(zip(self.up, self.merge, strict=True))):
            features = F.relu(up(F.interpolate(features, scale_factor=2.0)))
            features = F.relu(merge(torch.cat([features, skips.pop()], dim=1)))
        return self.head(features)


def _double_conv(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs), nn.ReLU(), conv(outputs, outputs), nn.ReLU())


def upsampler(channels: int, scale: int, colours: int) -> nn.Sequential:
    """BasicVSR's reconstruction: a pixel shuffle for each doubling, then two convolutions."""
    layers: list[nn.Module] = []
    for _ in range(scale.bit_length() - 1):
        layers += [conv(channels, 4 * channels), nn.PixelShuffle(2), nn.LeakyReLU(0.1)]
    last = silenced(conv(channels, colours))
    return nn.Sequential(*layers, conv(channels, channels), nn.LeakyReLU(0.1), last)
