"""EFSR-Net as published. Equation numbers are the paper's; docs/papers.md lists differences."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.feedback import FeedbackBlock, SubNetwork, exchanged
from evlive.models.networks.geometry import FoldedBicubic
from evlive.models.networks.network import Named, Network
from evlive.models.recipe import EventRecipe


@dataclass(frozen=True)
class EfsrShape:
    """The defaults are the size `paper`, with SRFBN's widths where the paper gives none."""

    colours: int = 1
    stack_channels: int = 3
    unet_widths: tuple[int, ...] = (32, 64, 128, 256)
    extractor_channels: int = 256
    channels: int = 64
    projected_channels: int = 64
    groups: int = 6


class EfsrNet(Network):
    shape_class = EfsrShape

    def __init__(self, shape: EfsrShape, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.state = {}
        self.recipe = EventRecipe(
            shape.colours,
            multiple=2 ** (len(shape.unet_widths) - 1),
            normalisation="percentile",
            stack_channels=shape.stack_channels,
        )
        self.unet = blocks.UNet(shape.stack_channels, shape.colours, shape.unet_widths)
        blocks.silenced(self.unet.head)
        self.bicubic = FoldedBicubic(scale, 1, shape.colours)
        self.event_side = _side(shape, scale)
        self.frame_side = _side(shape, scale)
        self.mix = nn.Parameter(torch.full((2,), 0.5))

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        frame = inputs["frame"]
        from_events = self.unet(inputs["stack"])
        events, frames = self.event_side, self.frame_side
        mixed_e, mixed_a = exchanged(events, frames, events.feb(from_events), frames.feb(frame))
        # Equations 9 to 11. The two images are mixed before they are large.
        base = self.bicubic(self.mix[0] * from_events + self.mix[1] * frame)
        detail = events.reb(self.mix[0] * mixed_e) + frames.reb(self.mix[1] * mixed_a)
        return F.pixel_shuffle(base, self.scale) + detail, {}


def _side(shape: EfsrShape, scale: int) -> SubNetwork:
    low, high = shape.channels, shape.projected_channels

    def up(inputs: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(nn.ConvTranspose2d(inputs, outputs, scale + 4, scale, 2), nn.PReLU())

    def down(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, scale + 4, scale, 2), nn.PReLU())

    feb = nn.Sequential(
        blocks.conv(shape.colours, shape.extractor_channels),
        nn.PReLU(),
        blocks.conv(shape.extractor_channels, low, 1),
        nn.PReLU(),
    )
    feedback = partial(FeedbackBlock, low, high, shape.groups, up, down, nn.PReLU)
    reb = up(low, low).append(blocks.silenced(blocks.conv(low, shape.colours)))
    return SubNetwork(feb, feedback(inputs=1), feedback(inputs=3), reb)
