"""EvTexture++. Equation numbers are the paper's; docs/models.md lists differences."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.branches import MotionBranch, TextureBranch
from evlive.models.networks.geometry import (
    FoldedBicubic,
    folded_resize_kernel,
    sensor_view_kernel,
    warp_folded,
)
from evlive.models.networks.network import Named, Network
from evlive.models.networks.spynet import PUBLISHED_WIDTHS, SpyNet
from evlive.models.recipe import EXPOSURE_BINS, FLOW_STRIDE, EventRecipe
from evlive.models.state import StateSpec

# Typical inputs are brought near unit size, and the output back down from it.
DETAIL_GAIN, EVENT_GAIN, SMEAR_GAIN = 8.0, 4.0, 0.25


@dataclass(frozen=True)
class EvTextureShape:
    """The defaults are the published network."""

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
    # Anything but SpyNet makes the compact form: causal, with its trunk at half and its state at
    # quarter resolution, and with a memory of the scene that is finer than the sensor.
    flow: Literal["spynet", "fast", "fine"] = "spynet"
    memory_scale: int = 2
    # Training leaves the memory's loop gain near 1, and just above 1 stripes grow in long pans.
    # Keeping only this share of the detail in use, but all of it in training, is the margin.
    memory_kept: float = 0.95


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
    def __init__(self, shape: EvTextureShape, scale: int) -> None:
        super().__init__()
        self.shape, self.scale, self.compact = shape, scale, shape.flow != "spynet"
        self.fold, state_fold = (FLOW_STRIDE, 2 * FLOW_STRIDE) if self.compact else (1, 1)
        width, widths = shape.state_channels, shape.unet_widths
        self.bicubic = FoldedBicubic(scale, self.fold, shape.colours)
        self.texture = TextureBranch(
            width, widths, shape.updater_blocks, state_fold, shape.gru_kernel
        )
        self.motion = MotionBranch(width, shape.bins, widths, state_fold, corrects=self.compact)
        self.unfold = scale * self.fold if self.compact else 1
        self.context = blocks.residuals(shape.context_blocks, shape.channels, shape.inner_channels)
        self.state = {"features": StateSpec(width, 1 / state_fold)}
        multiple = state_fold * 2 ** (len(widths) - 1)
        if shape.flow == "spynet":
            multiple = max(multiple, 2 ** (shape.spynet_levels - 1))
            self.recipe = EventRecipe(shape.colours, multiple, shape.bins, "percentile")
            self._build_published()
        else:
            self.recipe = EventRecipe(1, multiple, shape.bins, exposure_bins=True, flow=shape.flow)
            self._build_compact()

    def _build_published(self) -> None:
        shape = self.shape
        self.spynet = SpyNet(shape.colours, shape.spynet_levels, shape.spynet_widths)
        self.stem = blocks.conv(shape.colours, shape.channels)
        self.backward_fusion = Propagation(shape.colours + 2 * shape.channels, shape)
        self.forward_fusion = Propagation(shape.colours + 3 * shape.channels, shape)
        self.upsampler = blocks.upsampler(shape.channels, self.scale, shape.colours)
        self.state["neighbour"] = StateSpec(shape.colours, 1, "frame")
        self.backward_state = self.state

    def _build_compact(self) -> None:
        shape, fold = self.shape, self.fold
        channels, width = shape.channels, shape.state_channels
        remembered, drawn = (shape.memory_scale * fold) ** 2, (self.scale * fold) ** 2
        self.memory_bicubic = FoldedBicubic(shape.memory_scale, fold, 1, faithful=True)
        self.stem = blocks.folding_conv(2 + EXPOSURE_BINS, channels, fold)
        self.memory_entry = blocks.conv(remembered + 2, channels, 1)
        self.to_state = nn.Conv2d(channels, width, 2, stride=2)
        self.from_state = blocks.conv(2 * width, channels, 1)
        self.fusion = blocks.residuals(shape.fusion_blocks, channels, shape.inner_channels)
        self.next_state = blocks.conv(channels, width, 1)
        self.sensor_view = blocks.starting_as(sensor_view_kernel(shape.memory_scale, fold))
        self.trust_unseen = blocks.silenced(blocks.conv(channels, remembered, 1), bias=1)
        self.trust_seen = blocks.silenced(blocks.conv(channels, remembered, 1), bias=-1)
        self.residual = blocks.silenced(blocks.conv(channels, remembered, 1))
        self.enlarge = blocks.starting_as(
            folded_resize_kernel(shape.memory_scale * fold, self.scale * fold)
        )
        self.finish = blocks.silenced(blocks.conv(channels, drawn, 1))
        self.state["memory"] = StateSpec(1, shape.memory_scale, "frame")

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        if self.compact:
            return self._compact_step(inputs, state)
        frame = inputs["frame"]
        features = self.forward_fusion(
            frame, inputs["future"], *self._published_branches(inputs, state)
        )
        image = F.pixel_shuffle(self.bicubic(frame), self.scale) + self.upsampler(features)
        return image, {"features": features, "neighbour": frame}

    def look_back(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        features = self.backward_fusion(inputs["frame"], *self._published_branches(inputs, state))
        return features, {"features": features, "neighbour": inputs["frame"]}

    def _published_branches(self, inputs: Named, state: Named) -> tuple[Tensor, Tensor]:
        context = self.context(F.leaky_relu(self.stem(inputs["frame"]), 0.1))
        flow = self.spynet(inputs["frame"], state["neighbour"])
        return self._branches(state["features"], context, flow, inputs["voxels"])

    def _branches(
        self, features: Tensor, context: Tensor, flow: Tensor, voxels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return f^M and f^T."""
        motion = self.motion(features, flow, voxels)
        return motion, self.texture(features, context, voxels, self.shape.bins)

    def _compact_step(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        """The trunk is (N, C, H/2, W/2); finer images are folded to that, a channel a subpixel."""
        frame, block = inputs["frame"], self.shape.memory_scale * self.fold
        flow = inputs["flow"] / self.fold
        plain = self.memory_bicubic(frame)
        remembered = DETAIL_GAIN * (warp_folded(state["memory"], flow, block) - plain)
        measured = torch.cat([blocks.with_detail(frame), EVENT_GAIN * inputs["exposure"]], dim=1)
        recalled = torch.cat([remembered, SMEAR_GAIN * inputs["smear"]], dim=1)
        trunk = self.context(self.stem(measured) + self.memory_entry(recalled))
        branches = self._branches(
            state["features"],
            F.relu(self.to_state(trunk)),
            F.avg_pool2d(flow, 2) / 2,
            inputs["voxels"],
        )
        guidance = self.from_state(torch.cat(branches, dim=1))
        trunk = self.fusion(trunk + F.interpolate(guidance, scale_factor=2.0))
        # The frame has just measured one part of the memory again; the rest only the memory knows.
        seen = self.sensor_view(remembered)
        kept = self.trust_seen(trunk).sigmoid() * seen + self.trust_unseen(trunk).sigmoid() * (
            remembered - seen
        )
        detail = kept + self.residual(trunk)
        features = self.next_state(F.avg_pool2d(trunk, 2)).tanh().float()
        share = 1.0 if self.training else self.shape.memory_kept
        memory = F.pixel_shuffle(plain + detail * (share / DETAIL_GAIN), block)
        image = self.bicubic(frame) + (self.enlarge(detail) + self.finish(trunk)) / DETAIL_GAIN
        return image, {"features": features, "memory": memory}
