"""EFSR-Net. Equation numbers are the paper's; docs/models.md lists differences."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.geometry import FoldedBicubic
from evlive.models.networks.network import Named, Network
from evlive.models.recipe import EXPOSURE_BINS, EventRecipe

EVENT_GAIN, OUTPUT_GAIN = 4.0, 0.125


@dataclass(frozen=True)
class EfsrShape:
    """The defaults are the published network, with SRFBN's widths where the paper gives none."""

    colours: int = 1
    stack_channels: int = 3
    unet_widths: tuple[int, ...] = (32, 64, 128, 256)
    extractor_channels: int = 256
    channels: int = 64
    projected_channels: int = 64
    groups: int = 6
    # The compact form works at half resolution, keeps its projections folded, and also takes
    # bins that span the exposure.
    compact: bool = False


class FeedbackBlock(nn.Module):
    """SRFBN's dense up- and down-projections: the SRB with one input, the CRB with three."""

    def __init__(self, inputs: int, shape: EfsrShape, scale: int) -> None:
        super().__init__()
        low, high, self.compact = shape.channels, shape.projected_channels, shape.compact

        def unit(layer: nn.Module) -> nn.Module:
            return nn.Sequential(layer, nn.ReLU() if shape.compact else nn.PReLU())

        def squeeze(count: int, width: int) -> nn.Module:
            return unit(blocks.conv(count * width, width, 1)) if count > 1 else nn.Identity()

        def up() -> nn.Module:
            if shape.compact:  # a transposed convolution is this and a pixel shuffle
                return unit(blocks.conv(low, high))
            return unit(nn.ConvTranspose2d(low, high, scale + 4, scale, 2))

        def down() -> nn.Module:
            if shape.compact:
                return blocks.conv(high, low, 1)
            return unit(nn.Conv2d(high, low, scale + 4, scale, 2))

        groups = range(1, shape.groups + 1)
        self.entry = squeeze(inputs, low)
        self.ups = nn.ModuleList(nn.Sequential(squeeze(k, low), up()) for k in groups)
        self.downs = nn.ModuleList(nn.Sequential(squeeze(k, high), down()) for k in groups)
        self.exit = squeeze(shape.groups, low)

    def forward(self, *inputs: Tensor) -> Tensor:
        lows, highs = [self.entry(torch.cat(inputs, dim=1))], []
        for up, down in zip(self.ups, self.downs, strict=True):
            highs.append(up(torch.cat(lows, dim=1)))
            lows.append(down(torch.cat(highs, dim=1)))
        features = self.exit(torch.cat(lows[1:], dim=1))
        return inputs[0] + features if self.compact else features


class SubNetwork(nn.Module):
    """FEB, SRB, CRB and REB for one of the two images."""

    def __init__(self, inputs: int, shape: EfsrShape, scale: int) -> None:
        super().__init__()
        self.feb: nn.Module
        self.reb: nn.Module
        self.srb, self.crb = FeedbackBlock(1, shape, scale), FeedbackBlock(3, shape, scale)
        if shape.compact:
            self.feb = blocks.folding_conv(inputs, shape.channels, 2)
            self.reb = blocks.silenced(
                blocks.conv(shape.channels, shape.colours * (2 * scale) ** 2, 1)
            )
            return
        self.feb = nn.Sequential(
            blocks.conv(inputs, shape.extractor_channels),
            nn.PReLU(),
            blocks.conv(shape.extractor_channels, shape.channels, 1),
            nn.PReLU(),
        )
        self.reb = nn.Sequential(
            nn.ConvTranspose2d(shape.channels, shape.channels, scale + 4, scale, 2),
            nn.PReLU(),
            blocks.silenced(blocks.conv(shape.channels, shape.colours)),
        )


class EfsrNet(Network):
    def __init__(self, shape: EfsrShape, scale: int) -> None:
        super().__init__()
        self.shape, self.scale, self.state = shape, scale, {}
        self.fold = 2 if shape.compact else 1
        self.unfold = scale * self.fold if shape.compact else 1
        colours, guides = shape.colours, EXPOSURE_BINS * shape.compact
        self.recipe = EventRecipe(
            colours,
            multiple=self.fold * 2 ** (len(shape.unet_widths) - 1),
            normalisation="contrast" if shape.compact else "percentile",
            stack_channels=shape.stack_channels,
            exposure_bins=shape.compact,
        )
        seen = 2 * colours if shape.compact else colours
        unet_inputs = shape.stack_channels + (seen + guides) * shape.compact
        self.unet = blocks.UNet(unet_inputs, colours * self.fold**2, shape.unet_widths, self.fold)
        blocks.silenced(self.unet.head)
        self.bicubic = FoldedBicubic(scale, self.fold, colours)
        self.event_side = SubNetwork(seen + guides, shape, scale)
        self.frame_side = SubNetwork(seen, shape, scale)
        self.mix = nn.Parameter(torch.full((2,), 0.5))

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        frame = inputs["frame"]
        if self.shape.compact:
            frame_input, exposure = blocks.with_detail(frame), EVENT_GAIN * inputs["exposure"]
            change = self.unet(torch.cat([inputs["stack"], exposure, frame_input], dim=1))
            from_events = frame + OUTPUT_GAIN * F.pixel_shuffle(change, self.fold)
            event_input = torch.cat([blocks.with_detail(from_events), exposure], dim=1)
        else:
            frame_input = frame
            from_events = event_input = self.unet(inputs["stack"])
        events, frames = self.event_side, self.frame_side
        low_e, low_a = events.feb(event_input), frames.feb(frame_input)  # equations 3, 4
        high_e, high_a = events.srb(low_e), frames.srb(low_a)  # 5, 6
        mixed_e = events.crb(high_e, high_a, low_e)  # 7
        mixed_a = frames.crb(high_a, high_e, low_a)  # 8
        # Equations 9 to 11. All is linear here, so the two images are mixed before they are large.
        base = self.bicubic(self.mix[0] * from_events + self.mix[1] * frame)
        detail = events.reb(self.mix[0] * mixed_e) + frames.reb(self.mix[1] * mixed_a)
        if self.shape.compact:
            return base + OUTPUT_GAIN * detail, {}
        return F.pixel_shuffle(base, self.scale) + detail, {}
