"""The blocks that both forms of EFSR-Net are made of. Equation numbers are the paper's."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from evlive.models.networks.blocks import conv

Projection = Callable[[int, int], nn.Module]  # made from its input and output channels


class FeedbackBlock(nn.Module):
    """SRFBN's dense up- and down-projections: the SRB with one input, the CRB with three."""

    def __init__(
        self,
        low: int,
        high: int,
        groups: int,
        up: Projection,
        down: Projection,
        activation: Callable[[], nn.Module],
        inputs: int,
    ) -> None:
        super().__init__()

        def squeeze(count: int, width: int) -> nn.Module:
            if count == 1:
                return nn.Identity()
            return nn.Sequential(conv(count * width, width, 1), activation())

        counts = range(1, groups + 1)
        self.entry = squeeze(inputs, low)
        self.ups = nn.ModuleList(nn.Sequential(squeeze(k, low), up(low, high)) for k in counts)
        self.downs = nn.ModuleList(nn.Sequential(squeeze(k, high), down(high, low)) for k in counts)
        self.exit = squeeze(groups, low)

    def forward(self, *inputs: Tensor) -> Tensor:
        lows = [self.entry(_joined(list(inputs)))]
        highs = []
        for up, down in zip(self.ups, self.downs, strict=True):
            highs.append(up(_joined(lows)))
            lows.append(down(_joined(highs)))
        return self.exit(_joined(lows[1:]))


class SubNetwork(nn.Module):
    """The four blocks of one of the two images."""

    def __init__(self, feb: nn.Module, srb: nn.Module, crb: nn.Module, reb: nn.Module) -> None:
        super().__init__()
        self.feb = feb
        self.srb = srb
        self.crb = crb
        self.reb = reb


def exchanged(
    events: SubNetwork, frames: SubNetwork, low_e: Tensor, low_a: Tensor
) -> tuple[Tensor, Tensor]:
    """Equations 5 to 8: each side refines its features, then draws on the other's."""
    high_e = events.srb(low_e)
    high_a = frames.srb(low_a)
    return events.crb(high_e, high_a, low_e), frames.crb(high_a, high_e, low_a)


def _joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]
