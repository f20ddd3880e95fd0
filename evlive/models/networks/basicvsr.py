"""BasicVSR (Chan et al., 2021), which sees frames only, and the EvTexture++ plug-in for it."""

import torch
import torch.nn.functional as F
from torch import Tensor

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


class EvTexturePlugin(Network):
    """Equations 11 to 13. Of the backbone, only the upsampler learns."""

    shape_class = EvTextureShape

    def __init__(self, shape: EvTextureShape, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self._bins = shape.bins
        channels = shape.channels
        self.backbone = BasicVsr(shape, scale).requires_grad_(False)
        self.backbone.upsampler.requires_grad_(True)
        multiple = max(self.backbone.recipe.multiple, 2 ** (len(shape.unet_widths) - 1))
        self.recipe = EventRecipe(shape.colours, multiple, shape.bins, "percentile")
        self.backward_state = self.backbone.backward_state
        self.state = self.backbone.state | {"propagated": StateSpec(channels, 1)}
        # BasicVSR has no features before propagation but the frame itself.
        self.context = blocks.conv(shape.colours, channels)
        self.texture = TextureBranch(channels, shape.unet_widths, shape.updater_blocks)
        self.motion = MotionBranch(channels, shape.bins, shape.unet_widths)
        self.fusion = Propagation(
            3 * channels, shape, min(shape.fusion_blocks, PLUGIN_FUSION_BLOCKS)
        )
        self.refinement = blocks.silenced(blocks.conv(channels, channels))

    def look_back(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        return self.backbone.look_back(inputs, state)

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        frame, voxels, previous = inputs["frame"], inputs["voxels"], state["propagated"]
        features, flow, state = self.backbone.propagated(inputs, state)
        texture = self.texture(previous, F.leaky_relu(self.context(frame), 0.1), voxels, self._bins)
        fused = self.fusion(features, self.motion(previous, flow, voxels), texture)
        image = self.backbone.reconstruct(frame, features + self.refinement(fused))
        return image, state | {"propagated": features}
