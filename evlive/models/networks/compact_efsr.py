"""EFSR-Net for live use: grey, at half resolution, with its projections kept folded, and with
bins that span the exposure as a further input."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.compact import (
    DETAIL_GAIN,
    EVENT_GAIN,
    FOLD,
    CompactShape,
    ImageHead,
    RegionStatistics,
    Stem,
    deblurring_planes,
    with_detail,
)
from evlive.models.networks.feedback import FeedbackBlock, SubNetwork, exchanged
from evlive.models.networks.geometry import FoldedBicubic, unfolded
from evlive.models.networks.network import Named, Network
from evlive.models.recipe import EXPOSURE_BINS, EventRecipe


@dataclass(frozen=True)
class CompactEfsrShape(CompactShape):
    stack_channels: int = 3
    unet_widths: tuple[int, ...] = (16, 32)
    channels: int = 32
    projected_channels: int = 64
    groups: int = 1
    joint_blocks: int = 0  # residual blocks that refine both sides' features together


class ResidualFeedback(FeedbackBlock):
    def forward(self, *inputs: Tensor) -> Tensor:
        return inputs[0] + super().forward(*inputs)


class CompactEfsrNet(Network):
    shape_class = CompactEfsrShape

    def __init__(self, shape: CompactEfsrShape, scale: int) -> None:
        super().__init__()
        self.shape = shape
        self.scale = scale
        self.unfold = scale * FOLD
        self.state = {}
        self.recipe = EventRecipe(
            multiple=FOLD * 2 ** (len(shape.unet_widths) - 1),
            stack_channels=shape.stack_channels,
            exposure_bins=True,
            sharpen=shape.sharpen,
            cleaning=shape.cleaning,
            deblurring=shape.deblurring,
        )
        planes = shape.stack_channels + EXPOSURE_BINS + 2 + shape.deblurring_planes
        self.unet = blocks.UNet(planes, FOLD**2, shape.unet_widths, FOLD)
        self.unet.stem = Stem(planes, shape.unet_widths[0], shape.sharpen)
        blocks.silenced(self.unet.head)
        self.bicubic = FoldedBicubic(scale, FOLD, 1, averaged_from=shape.internal_scale(scale))
        self.event_side = self._side(2 + EXPOSURE_BINS)
        self.frame_side = self._side(2 + shape.deblurring_planes)
        channels = shape.channels
        self.statistics = RegionStatistics(channels, channels) if shape.statistics else None
        self.joint = blocks.residuals(shape.joint_blocks, 2 * channels)
        self.mix = nn.Parameter(torch.full((2,), 0.5))

    def _side(self, planes: int) -> SubNetwork:
        shape = self.shape

        def up(inputs: int, outputs: int) -> nn.Module:
            # A transposed convolution is this and a pixel shuffle.
            return nn.Sequential(blocks.conv(inputs, outputs), nn.ReLU())

        down = partial(blocks.conv, kernel=1)
        widths = shape.channels, shape.projected_channels
        feedback = partial(ResidualFeedback, *widths, shape.groups, up, down, nn.ReLU)
        return SubNetwork(
            Stem(planes, shape.channels, shape.sharpen),
            feedback(inputs=1),
            feedback(inputs=3),
            ImageHead(shape.channels, shape.internal_scale(self.scale), self.scale),
        )

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        frame, sharpen = inputs["frame"], inputs.get("sharpen")
        frame_planes = torch.cat([with_detail(frame), *deblurring_planes(inputs)], dim=1)
        exposure = EVENT_GAIN * inputs["exposure"]
        seen = torch.cat([inputs["stack"], exposure, frame_planes], dim=1)
        change = self.unet.after_stem(self.unet.stem(seen, sharpen))
        from_events = frame + unfolded(change, FOLD) / DETAIL_GAIN
        events, frames = self.event_side, self.frame_side
        low_e = events.feb(torch.cat([with_detail(from_events), exposure], dim=1), sharpen)
        low_a = frames.feb(frame_planes, sharpen)
        if self.statistics is not None:
            low_a = low_a + F.interpolate(self.statistics(low_a), scale_factor=2.0)
        mixed_e, mixed_a = exchanged(events, frames, low_e, low_a)
        if self.shape.joint_blocks:
            mixed_e, mixed_a = self.joint(torch.cat([mixed_e, mixed_a], dim=1)).chunk(2, dim=1)
        # Equations 9 to 11. All is linear here, so the two images are mixed before they are large.
        base = self.bicubic(self.mix[0] * from_events + self.mix[1] * frame)
        detail = events.reb(self.mix[0] * mixed_e) + frames.reb(self.mix[1] * mixed_a)
        return base + detail / DETAIL_GAIN, {}
