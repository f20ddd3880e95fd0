"""What the HDR network is scored by. Images are log intensities, as (N, 1, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor

EDGE_WEIGHTS = {1: 1.0, 2: 1.0, 4: 0.4, 8: 0.1}  # by the side of the blocks that are compared
# Below these, a clip has little left to teach.
LEAST_ERROR, LEAST_SHADING, LEAST_RAGGEDNESS = 0.005, 0.03, 0.002
SHADING_WEIGHT, RAGGED_WEIGHT, PULSE_WEIGHT = 0.7, 0.45, 3.0
BRIGHTNESS_WEIGHT, TOO_DARK_WEIGHT = 0.1, 1.0
BLANK_SIDES = 1, 2, 4, 8, 16
BLANK_STEP = 0.04  # in log intensity; a true step of this size counts half as blank


def hdr_loss(levels: Tensor, truth: Tensor, measured: Tensor, moving: Tensor) -> Tensor:
    """Take clips. The eye finds streaks, ragged edges and pulsing first, so they cost extra."""
    swings = (levels - truth).mean((2, 3, 4)).diff(n=2, dim=0)
    pulsing = swings.abs().sum() / levels.shape[:2].numel()
    levels, truth, measured, moving = (
        each.flatten(0, 1) for each in (levels, truth, measured, moving)
    )
    error = levels - truth
    losses = detail_error(error).log()
    losses = losses + SHADING_WEIGHT * (false_shading(error, truth) + LEAST_SHADING).log()
    losses = losses + RAGGED_WEIGHT * (raggedness(error, truth) + LEAST_RAGGEDNESS).log()
    # Beside areas that are held, a better guess at the brightness would show as a patch.
    all_moving = moving.amin((1, 2, 3))
    # What lies below the saturation level is lost from a white area when the motion stops.
    too_dark = (measured - levels).relu() * (truth > 0)
    brightness = BRIGHTNESS_WEIGHT * error.abs() + TOO_DARK_WEIGHT * too_dark
    return (losses + all_moving * brightness.mean((1, 2, 3))).mean() + PULSE_WEIGHT * pulsing


def detail_error(error: Tensor) -> Tensor:
    """Return each image's squared error in the steps between neighbours, over several scales."""
    total = error.new_full((len(error),), LEAST_ERROR)
    for side, weight in EDGE_WEIGHTS.items():
        for steps in _steps(error, side):
            total = total + weight * steps.square().mean(1)
    return total


def false_shading(error: Tensor, truth: Tensor) -> Tensor:
    """Return each image's absolute error where it is blank. Squared, soft shading costs nothing."""
    total = error.new_zeros(len(error))
    for side in BLANK_SIDES:
        for steps, true_steps in zip(_steps(error, side), _steps(truth, side), strict=True):
            total = total + (steps.abs() / (1 + (true_steps / BLANK_STEP).square())).mean(1)
    return total


def raggedness(error: Tensor, truth: Tensor) -> Tensor:
    """Return each image's absolute error in the slope along its edges."""
    across, down = _slopes(truth)
    products = torch.cat([across * across - down * down, 2 * across * down, across**2 + down**2], 1)
    cosine, sine, energy = F.avg_pool2d(products, 3, 1, 1).chunk(3, 1)
    clarity = torch.hypot(cosine, sine) / (energy + BLANK_STEP**2)
    normal = torch.atan2(sine, cosine) / 2
    across, down = _slopes(error)
    return (clarity.square() * (down * normal.cos() - across * normal.sin()).abs()).mean((1, 2, 3))


def _steps(images: Tensor, side: int) -> list[Tensor]:
    """Return the differences between neighbouring blocks, down and across."""
    blocks = F.avg_pool2d(images, side) if side > 1 else images
    return [blocks.diff(dim=axis).flatten(1) for axis in (2, 3)]


def _slopes(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return them across and down, at the corners between pixels."""
    across, down = images.diff(dim=3), images.diff(dim=2)
    return (across[:, :, 1:] + across[:, :, :-1]) / 2, (down[..., 1:] + down[..., :-1]) / 2
