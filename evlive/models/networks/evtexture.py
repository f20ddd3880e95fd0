"""EvTexture++ as published. Equation numbers are the paper's; docs/papers.md lists differences."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.branches import MotionBranch, TextureBranch
from evlive.models.networks.geometry import FoldedBicubic
from evlive.models.networks.network import Named, Network
from evlive.models.networks.spynet import PUBLISHED_WIDTHS, SpyNet
from evlive.models.recipe import EventRecipe
from evlive.models.state import StateSpec


@dataclass(frozen=True)
class EvTextureShape:
    """The defaults are the size `paper`."""

    colours: int = 3
    bins: int = 5
    channels: int = 64
    inner_channels: int = 64
    context_blocks: int = 8
    updater_blocks: int = 5
    fusion_blocks: int = 30
    state_channels: int = 64
    gru_kernel: int = 3
    unet_widths: tuple[int, ...] = (8, 16, 32, 64, 128, 128)
    spynet_levels: int = 6
    spynet_widths: tuple[int, ...] = PUBLISHED_WIDTHS


class Propagation(nn.Module):
    """The fusion network F of equation 10, of which each direction has its own."""

    def __init__(self, inputs: int, shape: EvTextureShape, count: int = 0) -> None:
        super().__init__()
        self.entry = blocks.conv(inputs, shape.channels)
        self.blocks = blocks.residuals(
            count or shape.fusion_blocks, shape.channels, shape.inner_channels
        )

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.blocks(F.leaky_relu(self.entry(torch.cat(inputs, dim=1)), 0.1))


class EvTexture(Network):
    shape_class = EvTextureShape

    def __init__(self, shape: EvTextureShape, scale: int) -> None:
        super().__init__()
        self.shape = shape
        self.scale = scale
        multiple = 2 ** (max(len(shape.unet_widths), shape.spynet_levels) - 1)
        self.recipe = EventRecipe(shape.colours, multiple, shape.bins, "percentile")
        self.state = self.backward_state = {
            "features": StateSpec(shape.state_channels, 1),
            "neighbour": StateSpec(shape.colours, 1, "frame"),
        }
        self.bicubic = FoldedBicubic(scale, 1, shape.colours)
        self.texture = TextureBranch(
            shape.state_channels, shape.unet_widths, shape.updater_blocks, kernel=shape.gru_kernel
        )
        self.motion = MotionBranch(shape.state_channels, shape.bins, shape.unet_widths)
        self.context = blocks.residuals(shape.context_blocks, shape.channels, shape.inner_channels)
        self.spynet = SpyNet(shape.colours, shape.spynet_levels, shape.spynet_widths)
        self.stem = blocks.conv(shape.colours, shape.channels)
        self.backward_fusion = Propagation(shape.colours + 2 * shape.channels, shape)
        self.forward_fusion = Propagation(shape.colours + 3 * shape.channels, shape)
        self.upsampler = blocks.upsampler(shape.channels, scale, shape.colours)

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        frame = inputs["frame"]
        features = self.forward_fusion(frame, inputs["future"], *self._branches(inputs, state))
        image = F.pixel_shuffle(self.bicubic(frame), self.scale) + self.upsampler(features)
        return image, {"features": features, "neighbour": frame}

    def look_back(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        features = self.backward_fusion(inputs["frame"], *self._branches(inputs, state))
        return features, {"features": features, "neighbour": inputs["frame"]}

    def _branches(self, inputs: Named, state: Named) -> tuple[Tensor, Tensor]:
        """Return f^M and f^T."""
        context = self.context(F.leaky_relu(self.stem(inputs["frame"]), 0.1))
        flow = self.spynet(inputs["frame"], state["neighbour"])
        motion = self.motion(state["features"], flow, inputs["voxels"])
        texture = self.texture(state["features"], context, inputs["voxels"], self.shape.bins)
        return motion, texture
