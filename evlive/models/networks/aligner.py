"""Corrects the flow against the memory, which is less aliased and noisy than the last frame."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks import blocks
from evlive.models.networks.compact import DETAIL_GAIN, FOLD, SMEAR_GAIN, with_detail
from evlive.models.networks.geometry import warp_folded
from evlive.models.networks.network import Named

DAMPING = (1 / 255) ** 2
OUTLIER = 0.05  # an error of this fraction of white counts half
MAX_STEP_PIXELS = 1.5
NEAR_WINDOW, FAR_WINDOW = 3, 7
VOXEL_GAIN, STEP_GAIN = 2.0, 4.0


class Aligner(nn.Module):
    """Two Lucas-Kanade steps are offered, for a near and a far window. A U-Net that also sees the
    events weighs them, and adds a step of its own."""

    def __init__(self, bins: int, memory_scale: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self._memory_scale = memory_scale
        self.unet = blocks.UNet(FOLD**2 * (3 + bins) + 8, 4, widths)
        blocks.silenced(self.unet.head)

    def forward(self, inputs: Named, memory: Tensor) -> Tensor:
        frame, flow = inputs["frame"], inputs["flow"]
        with torch.no_grad():
            block = self._memory_scale * FOLD
            warped = F.pixel_shuffle(warp_folded(memory, flow / FOLD, block), block)
            expected = F.avg_pool2d(warped, self._memory_scale)
            error = frame - expected
            near_moments = _blurred(_moments(expected, error, flow), NEAR_WINDOW)
            near, near_texture = _solved(near_moments, flow)
            far, far_texture = _solved(_blurred(near_moments, FAR_WINDOW), flow)
            fine = [with_detail(frame), DETAIL_GAIN * error, VOXEL_GAIN * inputs["voxels"]]
            seen = [
                F.pixel_unshuffle(torch.cat(fine, dim=1), FOLD),
                STEP_GAIN * near,
                STEP_GAIN * far,
                near_texture,
                far_texture,
                SMEAR_GAIN * inputs["smear"],
            ]
        own, take_near, take_far = self.unet(torch.cat(seen, dim=1)).float().split([2, 1, 1], 1)
        return flow + own / STEP_GAIN + take_near.sigmoid() * near + take_far.sigmoid() * far


def _moments(expected: Tensor, error: Tensor, flow: Tensor) -> Tensor:
    """The normal equations of each block's whole flow, so that neighbours' can be summed."""
    padded = F.pad(expected, (1, 1, 1, 1), mode="replicate")
    dx = (padded[:, :, 1:-1, 2:] - padded[:, :, 1:-1, :-2]) / 2
    dy = (padded[:, :, 2:, 1:-1] - padded[:, :, :-2, 1:-1]) / 2
    products = torch.cat([dx * dx, dx * dy, dy * dy, dx * error, dy * error], dim=1)
    weighed = products / (1 + (error / OUTLIER) ** 2)
    xx, xy, yy, along_x, along_y = F.avg_pool2d(weighed, FOLD).chunk(5, dim=1)
    u, v = flow.chunk(2, dim=1)
    return torch.cat([xx, xy, yy, along_x + xx * u + xy * v, along_y + xy * u + yy * v], dim=1)


def _blurred(planes: Tensor, side: int) -> Tensor:
    for _ in range(2):
        planes = F.avg_pool2d(planes, side, 1, side // 2)
    return planes


def _solved(moments: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    """Return the step from `flow`, and how much texture it rests on."""
    xx, xy, yy, along_x, along_y = (moments / DAMPING).chunk(5, dim=1)
    u, v = flow.chunk(2, dim=1)
    along_x = along_x - xx * u - xy * v
    along_y = along_y - xy * u - yy * v
    xx, yy = xx + 1, yy + 1
    determinant = (xx * yy - xy * xy).clamp(min=1)
    step = torch.cat([yy * along_x - xy * along_y, xx * along_y - xy * along_x], dim=1)
    return (step / determinant).clamp(-MAX_STEP_PIXELS, MAX_STEP_PIXELS), determinant.log() / 8
