"""How far an interpolated frame is from the ground truth."""

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.engine.interpolation.inputs import INPUTS
from trainer.interpolation.geometry import Grid, cell_means
from trainer.interpolation.network import Choice, InterpolationNetwork

NOISE_LEVELS = 0.7  # an error of less is not worth chasing
RMS_WEIGHT = 1.0  # a few pixels that are far off are what the eye sees
EACH_SOURCE_WEIGHT = 0.1  # two wrong places can average to the right one, as a double edge
FLOW_WEIGHT = 0.2  # the blend can hide a wrong flow, which then would never improve
CHOICE_WEIGHT = 0.3
# In grey levels. Where the picture does not care, the answer should be plain: real frames do care.
ROUGHNESS_COST = 0.4  # of a pixel's difference in flow between neighbouring blocks
LEAN_COST = 0.2  # of leaning wholly on one frame
STILL_COST = 0.25  # of taking the frames unmoved
EVENTS_COST = 1.2  # of taking light from the events, which on a real sensor are grainier


def interpolation_loss(
    network: InterpolationNetwork, batch: dict[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """Return the loss, and each example's PSNR. Errors count by their ratio, as they do in dB."""
    field, choice, reliance = network.with_choice(*(batch[name] for name in INPUTS))
    frames = batch["upscaled early"], batch["upscaled late"]
    target, phase = batch["target"], batch["phase"]
    across, down = torch.split(phase + torch.zeros_like(target), 1, 1)
    x, y, weights, light = (_sampled(each, across, down) for each in field)
    warped = map(_sampled, frames, torch.split(x + across, 1, 1), torch.split(y + down, 1, 1))
    sources = torch.cat([*warped, *(_sampled(each, across, down) for each in frames)], 1)
    error = (weights * sources).sum(1, keepdim=True) + 255 * light - target
    misses = (sources - target).abs()
    fraction = batch["facts"][:, :1]
    power = _mean(error.square())
    cost = (
        _mean(error.abs())
        + RMS_WEIGHT * (power + 0.1).sqrt()
        + EACH_SOURCE_WEIGHT * _mean((weights * misses).sum(1))
        + FLOW_WEIGHT * _mean(torch.minimum(misses[:, 0], misses[:, 1]))
        + ROUGHNESS_COST * _roughness(torch.cat([field.x, field.y], 1))
        + LEAN_COST
        * _mean((weights[:, 1::2] - fraction * (weights[:, ::2] + weights[:, 1::2])).abs())
        + STILL_COST * _mean(weights[:, 2:].sum(1))
        + EVENTS_COST * _mean(reliance)
    )
    loss = _log_mean(cost) + CHOICE_WEIGHT * _log_mean(_choice_cost(choice, frames, batch))
    return loss, 10 * torch.log10(255**2 / (power.detach() + 0.1))


def _choice_cost(choice: Choice, frames: tuple[Tensor, Tensor], batch: dict[str, Tensor]) -> Tensor:
    """Score both flows apart too: on a fence, all that lies between them is worse than either."""
    grid = Grid(*batch["margins"].shape[2:])
    target = _sampled(
        batch["target"], *torch.split(torch.zeros_like(batch["target"]) - batch["phase"], 1, 1)
    )
    blocks = F.pixel_unshuffle(F.avg_pool2d(target, 2), 2).flatten(2).repeat(1, 2, 1)
    steady, other, mixed = (
        cell_means((torch.cat(grid.warped(*frames, each), 1) - blocks).abs())
        for each in (choice.steady, choice.other, choice.steady.towards(choice.other, choice.lean))
    )
    return _mean(mixed + steady + choice.lean * (other - steady)) / 2


def _mean(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)


def _log_mean(costs: Tensor) -> Tensor:
    return torch.log(costs + NOISE_LEVELS).mean()


def _roughness(planes: Tensor) -> Tensor:
    down, across = (_mean(planes.diff(dim=axis).abs()) for axis in (2, 3))
    return down + across


def _sampled(planes: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Look planes of any resolution up at offsets from the centres of the sensor's pixels."""
    height, width = x.shape[2:]
    across = (x[:, 0] + (torch.arange(width, device=x.device) + 0.5 - width / 2)) * (2 / width)
    down = (y[:, 0] + (torch.arange(height, device=x.device)[:, None] + 0.5 - height / 2)) * (
        2 / height
    )
    places = torch.stack([across, down], 3)
    return F.grid_sample(planes, places, padding_mode="border", align_corners=False)
