"""BasicVSR (Chan et al., 2021), which sees frames only, and the EvTexture++ plug-in for it."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.branches import MotionBranch, TextureBranch
from evlive.models.networks.evtexture import EvTextureShape, Propagation
from evlive.models.networks.geometry import FoldedBicubic, warp
from evlive.models.networks.network import Named, Network
from evlive.models.networks.spynet import SpyNet
from evlive.models.recipe import EventRecipe
from evlive.models.state import StateSpec

PLUGIN_FUSION_BLOCKS = 15


class BasicVsr(Network):
    """It takes EvTexture++'s shape, so that the two differ only in the events."""

    shape_class = EvTextureShape

    def __init__(self, shape: EvTextureShape, scale: int) -> None:
        super().__init__()
        self.scale = scale
        colours, channels = shape.colours, shape.channels
        self.recipe = EventRecipe(
            colours, 2 ** (shape.spynet_levels - 1), normalisation="percentile"
        )
        self.state = self.backward_state = {
            "features": StateSpec(channels, 1),
            "neighbour": StateSpec(colours, 1, "frame"),
        }
        self.spynet = SpyNet(colours, shape.spynet_levels, shape.spynet_widths)
        self.backward_trunk = Propagation(colours + channels, shape)
        self.forward_trunk = Propagation(colours + channels, shape)
        self.fusion = blocks.conv(2 * channels, channels, 1)
        self.upsampler = blocks.upsampler(channels, scale, colours)
        self.bicubic = FoldedBicubic(scale, 1, colours)

    def look_back(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        _, state = self._propagate(self.backward_trunk, inputs["frame"], state)
        return state["features"], state

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        features, _, state = self.propagated(inputs, state)
        return self.reconstruct(inputs["frame"], features), state

    def propagated(self, inputs: Named, state: Named) -> tuple[Tensor, Tensor, Named]:
        """Return the features after propagation, the flow to the frame before, and the state."""
        flow, state = self._propagate(self.forward_trunk, inputs["frame"], state)
        both = torch.cat([inputs["future"], state["features"]], dim=1)
        return F.leaky_relu(self.fusion(both), 0.1), flow, state

    def reconstruct(self, frame: Tensor, features: Tensor) -> Tensor:
        return F.pixel_shuffle(self.bicubic(frame), self.scale) + self.upsampler(features)

    def _propagate(self, trunk: Propagation, frame: Tensor, state: Named) -> tuple[Tensor, Named]:
        flow = self.spynet(frame, state["neighbour"])
        return flow, {"features": trunk(frame, warp(state["features"], flow)), "neighbour": frame}


class Plugin(nn.Module):
    """Equations 12 and 13: events refine the features of any backbone, ahead of its upsampler.

    Untrained, it changes nothing.
    """

    def __init__(self, shape: EvTextureShape) -> None:
        super().__init__()
        channels = shape.channels
        self.recipe = EventRecipe(
            shape.colours, 2 ** (len(shape.unet_widths) - 1), shape.bins, "percentile"
        )
        # BasicVSR has no features before propagation but the frame itself.
        self.context = blocks.conv(shape.colours, channels)
        self.texture = TextureBranch(channels, shape.unet_widths, shape.updater_blocks)
        self.motion = MotionBranch(channels, shape.bins, shape.unet_widths)
        self.fusion = Propagation(
            3 * channels, shape, min(shape.fusion_blocks, PLUGIN_FUSION_BLOCKS)
        )
        self.refinement = blocks.silenced(blocks.conv(channels, channels))

    def refined(self, features: Tensor, previous: Tensor, flow: Tensor, inputs: Named) -> Tensor:
        """`previous` are the backbone's features of the frame before, into which `flow` leads."""
        voxels = inputs["voxels"]
        context = F.leaky_relu(self.context(inputs["frame"]), 0.1)
        texture = self.texture(previous, context, voxels, self.recipe.voxel_bins)
        fused = self.fusion(features, self.motion(previous, flow, voxels), texture)
        return features + self.refinement(fused)


class EvTexturePlugin(Plugin, Network):
    """The plug-in on a BasicVSR, of which only the upsampler learns."""

    shape_class = EvTextureShape

    def __init__(self, shape: EvTextureShape, scale: int) -> None:
        super().__init__(shape)
        self.scale = scale
        self.backbone = BasicVsr(shape, scale).requires_grad_(False)
        self.backbone.upsampler.requires_grad_(True)
        multiple = max(self.backbone.recipe.multiple, self.recipe.multiple)
        self.recipe = replace(self.recipe, multiple=multiple)
        self.backward_state = self.backbone.backward_state
        self.state = self.backbone.state | {"propagated": StateSpec(shape.channels, 1)}

    def look_back(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        return self.backbone.look_back(inputs, state)

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        previous = state["propagated"]
        features, flow, state = self.backbone.propagated(inputs, state)
        refined = self.refined(features, previous, flow, inputs)
        return self.backbone.reconstruct(inputs["frame"], refined), state | {"propagated": features}
