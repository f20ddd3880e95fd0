"""How far an interpolated frame is from the ground truth."""

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.engine.interpolation.inputs import INPUTS
from trainer.interpolation.geometry import Grid, doubled
from trainer.interpolation.network import InterpolationNetwork

NOISE_LEVELS = 0.7  # an error of less is not worth chasing
EACH_FRAME_WEIGHT = 0.1  # two wrong places can average to the right one, as a double edge
CORRECTION_WEIGHT = 0.15  # light from events is grainy, so motion should explain what it can
CHOICE_WEIGHT = 0.3
# In grey levels. Where the picture does not care, the flow should be plain: real frames do care.
ROUGHNESS_COST = 0.4  # of a pixel's difference in flow between neighbouring blocks
LEAN_COST = 0.3  # of leaning wholly on one frame


def interpolation_loss(
    network: InterpolationNetwork, batch: dict[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """Return the loss, and each example's PSNR. Errors count by their ratio, as they do in dB."""
    field, chosen = network.with_choice(*(batch[name] for name in INPUTS))
    frames = batch["upscaled early"], batch["upscaled late"]
    target = batch["target"]
    x, y, blend, correction = map(doubled, field)
    early, late = map(_warped, frames, torch.split(x, 1, 1), torch.split(y, 1, 1))
    error = early + blend * (late - early) + 255 * correction - target
    apart = (1 - blend) * (early - target).abs() + blend * (late - target).abs()
    cost = error.abs() + EACH_FRAME_WEIGHT * apart + CORRECTION_WEIGHT * 255 * correction.abs()
    leaning = (field.blend - batch["facts"][:, :1]).abs().mean((1, 2, 3))
    fuss = LEAN_COST * leaning + ROUGHNESS_COST * _roughness(torch.cat([field.x, field.y], 1))

    grid = Grid(*batch["margins"].shape[2:])
    blocks = F.pixel_unshuffle(F.avg_pool2d(target, 2), 2).flatten(2)
    choice_cost = (torch.cat(grid.warped(*frames, chosen), 1) - blocks.repeat(1, 2, 1)).abs()
    loss = _log_mean(cost, fuss) + CHOICE_WEIGHT * _log_mean(choice_cost)
    return loss, 10 * torch.log10(255**2 / (error.detach().square().mean((1, 2, 3)) + 0.1))


def _log_mean(cost: Tensor, more: Tensor | float = 0) -> Tensor:
    return torch.log(cost.flatten(1).mean(1) + more + NOISE_LEVELS).mean()


def _roughness(planes: Tensor) -> Tensor:
    down, across = (planes.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))
    return down + across


def _warped(frame: Tensor, x: Tensor, y: Tensor) -> Tensor:
    height, width = x.shape[2:]
    across = (x[:, 0] + (torch.arange(width, device=x.device) + 0.5 - width / 2)) * (2 / width)
    down = (y[:, 0] + (torch.arange(height, device=x.device)[:, None] + 0.5 - height / 2)) * (
        2 / height
    )
    places = torch.stack([across, down], 3)
    return F.grid_sample(frame, places, padding_mode="border", align_corners=False)
