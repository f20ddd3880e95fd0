"""SpyNet (Ranjan and Black, 2017): flow refined over an image pyramid."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks.blocks import conv, silenced
from evlive.models.networks.geometry import warp

PUBLISHED_WIDTHS = 32, 64, 32, 16
# Published weights expect ImageNet's statistics.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WINDOW, STEPS = 11, 2  # of Lucas-Kanade, at each level
DAMPING = 2e-3  # a squared slope, in those deviations a pixel


class _Level(nn.Module):
    # `basic_module` is the name in BasicSR's published weights, so those load as they are.
    def __init__(self, colours: int, widths: Sequence[int]) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([2 * colours + 2, *widths]):
            layers += [conv(inputs, outputs, 7), nn.ReLU()]
        self.basic_module = nn.Sequential(*layers, silenced(conv(widths[-1], 2, 7)))

    def forward(self, frame: Tensor, other: Tensor, flow: Tensor) -> Tensor:
        return flow + self.basic_module(torch.cat([frame, warp(other, flow), flow], dim=1))


class _LucasKanadeLevel(nn.Module):
    """A level without weights, for trainings that are too short to learn a flow."""

    def forward(self, frame: Tensor, other: Tensor, flow: Tensor) -> Tensor:
        frame, other = (_box(each.mean(1, keepdim=True), 3) for each in (frame, other))
        padded = F.pad(frame, (1, 1, 1, 1), mode="replicate")
        dx = (padded[:, :, 1:-1, 2:] - padded[:, :, 1:-1, :-2]) / 2
        dy = (padded[:, :, 2:, 1:-1] - padded[:, :, :-2, 1:-1]) / 2
        slopes = torch.cat([dx, dy], dim=1)
        xx, yy = (_box(slopes * slopes, WINDOW) + DAMPING).chunk(2, dim=1)
        xy = _box(dx * dy, WINDOW)
        for _ in range(STEPS):
            # Solving for the whole flow, not a step, also smooths it.
            change = frame - warp(other, flow) + (slopes * flow).sum(1, keepdim=True)
            xt, yt = (_box(slopes * change, WINDOW) + DAMPING * flow).chunk(2, dim=1)
            flow = torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], dim=1) / (xx * yy - xy * xy)
        return flow


def _box(planes: Tensor, side: int) -> Tensor:
    for kernel, padding in ((side, 1), (side // 2, 0)), ((1, side), (0, side // 2)):
        planes = F.avg_pool2d(planes, kernel, 1, padding, count_include_pad=False)
    return planes


class SpyNet(nn.Module):
    """Two (N, C, H, W) frames -> (N, 2, H, W): where the first one's pixels are in the second.

    With no `widths`, it is pyramidal Lucas-Kanade, which needs no training.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, colours: int, levels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.basic_module = nn.ModuleList(
            _Level(colours, widths) if widths else _LucasKanadeLevel() for _ in range(levels)
        )
        self.register_buffer("mean", torch.tensor(MEAN[:colours]).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(DEVIATION[:colours]).view(1, -1, 1, 1))

    def forward(self, frame: Tensor, other: Tensor) -> Tensor:
        pyramid = [((frame - self.mean) / self.std, (other - self.mean) / self.std)]
        for _ in self.basic_module[1:]:
            pyramid.append((F.avg_pool2d(pyramid[-1][0], 2), F.avg_pool2d(pyramid[-1][1], 2)))
        flow = 0 * pyramid[-1][0][:, :1].expand(-1, 2, -1, -1)
        for index, level in enumerate(self.basic_module):
            if index:
                flow = 2 * F.interpolate(
                    flow, scale_factor=2.0, mode="bilinear", align_corners=True
                )
            flow = level(*pyramid.pop(), flow)
        return flow
