"""EvTexture++'s two event-guided branches. Equation numbers are the paper's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from evlive.models.networks.blocks import UNet, conv, residuals, silenced
from evlive.models.networks.geometry import warp
from evlive.models.networks.network import reverse_voxels


class ConvGRU(nn.Module):
    def __init__(self, channels: int, inputs: int, kernel: int) -> None:
        super().__init__()
        self.gates = conv(channels + inputs, 2 * channels, kernel)
        self.candidate = conv(channels + inputs, channels, kernel)

    def forward(self, hidden: Tensor, *inputs: Tensor) -> Tensor:
        update, reset = self.gates(torch.cat([hidden, *inputs], dim=1)).sigmoid().chunk(2, dim=1)
        candidate = self.candidate(torch.cat([reset * hidden, *inputs], dim=1)).tanh()
        return hidden + update * (candidate - hidden)


class TextureBranch(nn.Module):
    """Iterative texture enhancement: the state is refined once for each bin (equations 4 to 6)."""

    def __init__(
        self, channels: int, widths: Sequence[int], blocks: int, fold: int = 1, kernel: int = 3
    ) -> None:
        super().__init__()
        self.extractor = UNet(1, channels, widths, fold, kernel)
        self.gru = ConvGRU(channels, 2 * channels, kernel)
        self.updater = residuals(blocks, channels, kernel=kernel)

    def forward(self, state: Tensor, context: Tensor, voxels: Tensor, bins: int) -> Tensor:
        """(N, C, h, w) state and context, (N, bins, H, W) voxels -> (N, C, h, w)."""
        textures = self.extractor(voxels.transpose(0, 1).flatten(0, 1)[:, None])
        hidden, hiddens = state.to(context.dtype), []
        for texture in textures.unflatten(0, (bins, -1)).unbind():
            hidden = self.gru(hidden, context, texture)
            hiddens.append(hidden)
        # The mean is equation 6's sum, rescaled so that the state does not grow fivefold a frame.
        return state + sum(self.updater(each) for each in hiddens) / bins


class MotionBranch(nn.Module):
    """Temporal texture alignment by flow from frames and from events (equations 7 to 9)."""

    def __init__(
        self, channels: int, bins: int, widths: Sequence[int], fold: int = 1, corrects: bool = False
    ) -> None:
        super().__init__()
        self.corrects = corrects  # a small network only corrects the frames' flow
        self.event_flow = UNet(bins, 2, widths, fold)
        silenced(self.event_flow.head)
        self.fusion = conv(2 * channels, channels, 1)

    def forward(self, state: Tensor, frame_flow: Tensor, voxels: Tensor) -> Tensor:
        event_flow = self.event_flow(reverse_voxels(voxels))
        if self.corrects:
            event_flow = frame_flow + event_flow
        return self.fusion(torch.cat([warp(state, event_flow), warp(state, frame_flow)], dim=1))
