"""Losses between (N, T, C, H, W) images and their truth."""

from collections.abc import Callable

import torch
from torch import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]

# A crop that is closer than this, plus this share of its brightness, is good enough. Without the
# floor, the network would spend itself on smoothing flat areas that are nearly right already.
FLOOR_LEVEL, FLOOR_SHARE = 1 / 255, 0.04
CHARBONNIER_EPSILON = 1e-12
LPIPS_WEIGHT = 0.3


def log_mse(images: Tensor, truth: Tensor) -> Tensor:
    """Follows PSNR, so that dark and easy clips count as much as hard ones."""
    floor = (FLOOR_LEVEL + FLOOR_SHARE * truth.flatten(1).mean(1)).square()
    return ((images - truth).square().flatten(1).mean(1) + floor).log().mean()


def charbonnier(images: Tensor, truth: Tensor) -> Tensor:
    return ((images - truth).square() + CHARBONNIER_EPSILON).sqrt().mean()


def make_loss(name: str, device: torch.device) -> Loss:
    if name != "l1+lpips":
        return {"log-mse": log_mse, "charbonnier": charbonnier}[name]
    from trainer.lpips import Lpips

    lpips = Lpips.pretrained().to(device)

    def l1_and_lpips(images: Tensor, truth: Tensor) -> Tensor:
        perceptual: Tensor = lpips(images.flatten(0, 1), truth.flatten(0, 1)).mean()
        return (images - truth).abs().mean() + LPIPS_WEIGHT * perceptual

    return l1_and_lpips
