"""Losses between images and ground truth. Both are (N, C block^2, h, w), folded by `block`."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]

# A crop that is closer than this, plus this fraction of its brightness, is good enough. Without the
# floor, the network would spend itself on smoothing flat areas that are nearly right already.
FLOOR_LEVEL, FLOOR_FRACTION = 0.8 / 255, 0.022
WHOLE_WEIGHT, HALVED_WEIGHT, PATCH_WEIGHT = 0.55, 0.2, 0.25
PATCH_CELLS = 4
CHARBONNIER_EPSILON = 1e-12
LPIPS_WEIGHT = 0.3


class LogMse:
    """The logarithm follows PSNR, so that dark and easy clips count as much as hard ones.

    It is taken of each crop; of the crop at half the scale, which is derived from the same weights;
    and of small patches, where speckle on a flat area cannot hide behind the error at an edge.
    """

    def __init__(self, block: int, device: torch.device) -> None:
        subpixels = torch.eye(block**2).view(-1, 1, block, block)
        self._halving = F.avg_pool2d(subpixels, 2).flatten(1).to(device)

    def __call__(self, images: Tensor, ground_truth: Tensor) -> Tensor:
        error = (images - ground_truth).movedim(1, -1)
        floor = (FLOOR_LEVEL + FLOOR_FRACTION * ground_truth.mean((1, 2, 3))).square()
        cells = error.square().mean(-1)
        halved = error.reshape(len(error), -1, len(self._halving)) @ self._halving
        patches = F.avg_pool2d(cells, PATCH_CELLS, ceil_mode=True)
        return (
            WHOLE_WEIGHT * (cells.mean((1, 2)) + floor).log().mean()
            + HALVED_WEIGHT * (halved.square().flatten(1).mean(1) + floor).log().mean()
            + PATCH_WEIGHT * (patches + floor[:, None, None]).log().mean()
        )


def charbonnier(images: Tensor, ground_truth: Tensor) -> Tensor:
    return ((images - ground_truth).square() + CHARBONNIER_EPSILON).sqrt().mean()


def make_loss(name: str, block: int, device: torch.device) -> Loss:
    if name == "log-mse":
        return LogMse(block, device)
    if name == "charbonnier":
        return charbonnier
    from trainer.lpips import Lpips

    lpips = Lpips.pretrained().to(device)

    def l1_and_lpips(images: Tensor, ground_truth: Tensor) -> Tensor:
        perceptual: Tensor = lpips(
            F.pixel_shuffle(images, block), F.pixel_shuffle(ground_truth, block)
        )
        return (images - ground_truth).abs().mean() + LPIPS_WEIGHT * perceptual.mean()

    return l1_and_lpips
