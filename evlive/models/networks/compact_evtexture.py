"""EvTexture++ for live use: causal and grey, with its trunk at half and its state at quarter
resolution, and with a memory of the scene that is finer than the sensor."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.aligner import Aligner
from evlive.models.networks.blur_check import BlurCheck
from evlive.models.networks.branches import MotionBranch, TextureBranch
from evlive.models.networks.compact import (
    DETAIL_GAIN,
    EVENT_GAIN,
    FOLD,
    SMEAR_GAIN,
    CompactShape,
    ImageHead,
    RegionStatistics,
    Stem,
    deblurring_planes,
    with_detail,
)
from evlive.models.networks.geometry import (
    FoldedBicubic,
    FoldedDoubling,
    folded_resize_kernel,
    sensor_view_kernel,
    unfolded,
    warp_folded,
)
from evlive.models.networks.network import Named, Network
from evlive.models.recipe import EXPOSURE_BINS, EventRecipe
from evlive.models.state import StateSpec

STATE_FOLD = 2 * FOLD


@dataclass(frozen=True)
class CompactEvTextureShape(CompactShape):
    bins: int = 5
    channels: int = 48
    inner_channels: int = 32
    context_blocks: int = 0
    updater_blocks: int = 0
    fusion_blocks: int = 2
    state_channels: int = 16
    gru_kernel: int = 1
    unet_widths: tuple[int, ...] = (16,)
    flow: Literal["fast", "fine"] = "fast"
    aligner: bool = False
    aligner_widths: tuple[int, ...] = (32, 48, 64)
    blur_check: bool = False
    memory_scale: int = 2
    # Cubic warping wears the finest detail down at every frame. It spares a memory that is stored
    # at twice its scale.
    oversampled: bool = False
    # Training leaves the memory's loop gain near 1, and just above 1 stripes grow in long pans.
    # Keeping only this fraction of the detail in use, but all of it in training, is the margin.
    memory_kept: float = 0.98


class CompactEvTexture(Network):
    shape_class = CompactEvTextureShape

    def __init__(self, shape: CompactEvTextureShape, scale: int) -> None:
        super().__init__()
        self.shape = shape
        self.scale = scale
        self.unfold = scale * FOLD
        multiple = STATE_FOLD * 2 ** (len(shape.unet_widths) - 1)
        self.recipe = EventRecipe(
            multiple=max(multiple, FOLD * 2 ** (len(shape.aligner_widths) - 1) * shape.aligner),
            voxel_bins=shape.bins,
            exposure_bins=True,
            flow=shape.flow,
            sharpen=shape.sharpen,
            cleaning=shape.cleaning,
            deblurring=shape.deblurring,
        )
        self.state = {
            "features": StateSpec(shape.state_channels, 1 / STATE_FOLD),
            "memory": StateSpec(1, shape.memory_scale * (1 + shape.oversampled), "frame"),
        }
        self._memory_block = shape.memory_scale * FOLD
        self._build_trunk()
        self._build_memory()
        self._build_output()

    def _build_trunk(self) -> None:
        shape = self.shape
        channels, width = shape.channels, shape.state_channels
        self.stem = Stem(2 + EXPOSURE_BINS + shape.deblurring_planes, channels, shape.sharpen)
        self.memory_entry = blocks.conv(self._memory_block**2 + 2, channels, 1)
        self.context = blocks.residuals(shape.context_blocks, channels, shape.inner_channels)
        self.to_state = nn.Conv2d(channels, width, 2, stride=2)
        self.texture = TextureBranch(
            width, shape.unet_widths, shape.updater_blocks, STATE_FOLD, shape.gru_kernel
        )
        self.motion = MotionBranch(width, shape.bins, shape.unet_widths, STATE_FOLD, corrects=True)
        self.from_state = blocks.conv(2 * width, channels, 1)
        self.statistics = RegionStatistics(channels, channels) if shape.statistics else None
        self.fusion = blocks.residuals(shape.fusion_blocks, channels, shape.inner_channels)
        self.next_state = blocks.conv(channels, width, 1)

    def _build_memory(self) -> None:
        shape, subpixels = self.shape, self._memory_block**2
        self.aligner = None
        if shape.aligner:
            self.aligner = Aligner(shape.bins, shape.memory_scale, shape.aligner_widths)
        self.blur_check = (
            BlurCheck(shape.channels, shape.memory_scale) if shape.blur_check else None
        )
        self.doubled = FoldedDoubling(self._memory_block) if shape.oversampled else None
        self.memory_bicubic = FoldedBicubic(shape.memory_scale, FOLD, 1, faithful=True)
        self.sensor_view = blocks.starting_as(sensor_view_kernel(shape.memory_scale, FOLD))
        self.trust_unseen = blocks.silenced(blocks.conv(shape.channels, subpixels, 1), bias=1)
        self.trust_seen = blocks.silenced(blocks.conv(shape.channels, subpixels, 1), bias=-1)
        self.residual = blocks.silenced(blocks.conv(shape.channels, subpixels, 1))

    def _build_output(self) -> None:
        finest = self.shape.internal_scale(self.scale)
        self.bicubic = FoldedBicubic(self.scale, FOLD, 1, averaged_from=finest)
        self.enlarge = ImageHead(self._memory_block**2, finest, self.scale, kernel=3)
        self.enlarge.weight.data = folded_resize_kernel(self._memory_block, finest * FOLD)
        self.finish = ImageHead(self.shape.channels, finest, self.scale)

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        frame = inputs["frame"]
        flow = inputs["flow"] if self.aligner is None else self.aligner(inputs, state["memory"])
        flow = flow / FOLD
        plain = self.memory_bicubic(frame)
        warped = warp_folded(state["memory"], flow, self._memory_block)
        remembered = DETAIL_GAIN * (warped - plain)
        trunk = self._entry(inputs, remembered)
        if self.blur_check is not None:
            trunk = trunk + self.blur_check(inputs, warped)
        trunk = self._trunk(trunk, inputs, state["features"], flow)
        detail = self._detail(trunk, remembered)
        features = self.next_state(F.avg_pool2d(trunk, 2)).tanh().float()
        fraction = 1.0 if self.training else self.shape.memory_kept
        memory = self._stored(plain + detail * (fraction / DETAIL_GAIN))
        image = self.bicubic(frame) + (self.enlarge(detail) + self.finish(trunk)) / DETAIL_GAIN
        return image, {"features": features, "memory": memory}

    def _stored(self, memory: Tensor) -> Tensor:
        if self.doubled is None:
            return unfolded(memory, self._memory_block)
        return unfolded(self.doubled(memory), 2 * self._memory_block)

    def _entry(self, inputs: Named, remembered: Tensor) -> Tensor:
        planes = with_detail(inputs["frame"]), EVENT_GAIN * inputs["exposure"]
        measured = torch.cat([*planes, *deblurring_planes(inputs)], dim=1)
        recalled = torch.cat([remembered, SMEAR_GAIN * inputs["smear"]], dim=1)
        return self.stem(measured, inputs.get("sharpen")) + self.memory_entry(recalled)

    def _trunk(self, trunk: Tensor, inputs: Named, features: Tensor, flow: Tensor) -> Tensor:
        trunk = self.context(trunk)
        context = F.relu(self.to_state(trunk))
        motion = self.motion(features, F.avg_pool2d(flow, 2) / 2, inputs["voxels"])
        texture = self.texture(features, context, inputs["voxels"], self.shape.bins)
        guidance = self.from_state(torch.cat([motion, texture], dim=1))
        if self.statistics is not None:
            guidance = guidance + self.statistics(trunk)
        return self.fusion(trunk + F.interpolate(guidance, scale_factor=2.0))

    def _detail(self, trunk: Tensor, remembered: Tensor) -> Tensor:
        # The frame has just measured one part of the memory again; the rest only the memory knows.
        seen = self.sensor_view(remembered)
        kept_seen = self.trust_seen(trunk).sigmoid() * seen
        kept_unseen = self.trust_unseen(trunk).sigmoid() * (remembered - seen)
        return kept_seen + kept_unseen + self.residual(trunk)
