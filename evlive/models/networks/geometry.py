"""Resampling. It stays in fp32: half precision holds neither a position nor a fine grey level."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CUBIC_A = -0.75  # as in OpenCV and torch


def _cubic(offset: Tensor) -> Tensor:
    distance = offset.abs()
    near = ((CUBIC_A + 2) * distance - (CUBIC_A + 3)) * distance**2 + 1
    far = CUBIC_A * (((distance - 5) * distance + 8) * distance - 4)
    return torch.where(distance <= 1, near, far) * (distance < 2)


def folded_resize_kernel(source: int, target: int) -> Tensor:
    """The 3x3 kernel that resizes folded blocks of source x source pixels to target x target."""
    centres = (torch.arange(target) + 0.5) * source / target - 0.5
    taps = _cubic(centres[:, None] - torch.arange(-source, 2 * source)).view(target, 3, source)
    return (
        torch.einsum("ayi,bxj->abijyx", taps, taps).reshape(target**2, source**2, 3, 3).contiguous()
    )


def merged_subpixels(weight: Tensor, source: int, target: int) -> Tensor:
    """Average a filter's source^2 output channels, which are a block's subpixels, to target^2."""
    if source == target:
        return weight
    rest = [int(length) for length in weight.shape[1:]]
    groups = weight.reshape(target, source // target, target, source // target, -1)
    return groups.mean((1, 3)).reshape(target**2, *rest)


class FoldedBicubic(nn.Module):
    """(N, C, H, W) -> (N, C (scale fold)^2, H/fold, W/fold), which a pixel shuffle unfolds.

    A fixed convolution runs over ten times as fast as the Resize operator.
    """

    kernel: Tensor

    def __init__(
        self, scale: int, fold: int, colours: int, faithful: bool = False, averaged_from: int = 0
    ) -> None:
        super().__init__()
        self.fold = fold
        self.colours = colours
        finest = averaged_from or scale
        centres = (torch.arange(finest * fold) + 0.5) / finest - 0.5
        taps = _cubic(centres[:, None] - torch.arange(-2, fold + 2))
        taps = taps.view(scale * fold, finest // scale, -1).mean(1)
        if faithful:  # each pixel's subpixels then average to exactly that pixel
            excess = taps.view(fold, scale, -1).mean(1) - torch.eye(fold + 4)[2:-2]
            taps = taps - excess.repeat_interleave(scale, 0)
        kernel = torch.einsum("ay,bx->abyx", taps, taps).flatten(0, 1)[:, None]
        self.register_buffer("kernel", kernel.repeat(colours, 1, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            padded = F.pad(image.float(), (2, 2, 2, 2), mode="replicate")
            folded, kernel = (F.pixel_unshuffle(each, self.fold) for each in (padded, self.kernel))
            return F.conv2d(folded, kernel, groups=self.colours)


class FoldedDoubling(nn.Module):
    """(N, block^2, H, W) -> (N, (2 block)^2, H, W): a folded image enlarged by Lanczos's filter."""

    kernel: Tensor

    def __init__(self, block: int) -> None:
        super().__init__()
        centres = (torch.arange(2 * block) + 0.5) / 2 - 0.5
        offsets = centres[:, None] - torch.arange(-block, 2 * block)
        reach = block + 0.5  # all that the neighbouring blocks hold
        taps = offsets.sinc() * (offsets / reach).sinc() * (offsets.abs() < reach)
        taps = (taps / taps.sum(1, keepdim=True)).view(2 * block, 3, block)
        kernel = torch.einsum("ayi,bxj->abijyx", taps, taps).reshape(-1, block**2, 3, 3)
        self.register_buffer("kernel", kernel.contiguous(), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            return F.conv2d(F.pad(image.float(), (1, 1, 1, 1), mode="replicate"), self.kernel)


def enlarged_linearly(plane: Tensor, factor: int) -> Tensor:
    """Bilinear enlargement of one channel, which OpenVINO's Resize does several times slower."""
    centres = (torch.arange(factor, device=plane.device).float() + 0.5) / factor - 0.5
    taps = (centres[:, None] - torch.arange(-1, 2, device=plane.device)).abs().neg().add(1).relu()
    kernel = (taps[:, None, :, None] * taps[:, None]).reshape(factor**2, 1, 3, 3)
    with torch.autocast(plane.device.type, enabled=False):
        folded = F.conv2d(F.pad(plane.float(), (1, 1, 1, 1), mode="replicate"), kernel)
    return F.pixel_shuffle(folded, factor)


def unfolded(image: Tensor, block: int) -> Tensor:
    """A pixel shuffle to one plane, which moves rows of a block and not single pixels."""
    height, width = image.shape[2:]
    rows = image.permute(0, 2, 3, 1).reshape(-1, width, block, block).transpose(1, 2)
    return rows.reshape(-1, 1, height * block, width * block)


def sensor_view_kernel(scale: int, fold: int) -> Tensor:
    """The 3x3 kernel that keeps, of a folded image, the part that the sensor's pixels measure."""
    sensor_pixel = torch.arange(scale * fold) // scale
    inside = (sensor_pixel == torch.arange(fold)[:, None]).float()
    average = torch.einsum("ai,bj->abij", inside, inside).reshape(fold**2, -1) / scale**2
    enlarge = F.pixel_unshuffle(FoldedBicubic(scale, fold, 1, faithful=True).kernel, fold)
    return torch.einsum("opyx,pi->oiyx", enlarge, average)


def _positions(flow: Tensor) -> Tensor:
    """(N, 2, H, W) offsets in pixels -> positions between -1 and 1, in the same layout."""
    height, width = flow.shape[2:]
    columns = (torch.arange(width, device=flow.device).float() + 0.5).expand(height, -1)
    rows = (torch.arange(height, device=flow.device).float()[:, None] + 0.5).expand(-1, width)
    one = torch.ones(1, 1, device=flow.device)
    pixel = torch.stack([2 * one / width, 2 * one / height])
    return (flow.float() + torch.stack([columns, rows])) * pixel - 1


def warp(source: Tensor, flow: Tensor, outside: str = "border") -> Tensor:
    """Backward warping, EvTexture++'s W."""
    return _sample(source, _positions(flow).permute(0, 2, 3, 1), "bilinear", outside)


def warp_folded(image: Tensor, flow: Tensor, block: int, mode: str = "bicubic") -> Tensor:
    """Warp (N, 1, H block, W block) by one vector a block, in blocks; -> (N, block^2, H, W).

    The samples are taken straight in the folded order, so the large image is never rearranged.
    """
    height, width = flow.shape[2:]
    steps = (torch.arange(block, device=flow.device).float() + 0.5) * 2 / block - 1
    offsets = torch.stack([steps.repeat(block) / width, steps.repeat_interleave(block) / height], 1)
    # A block's pairs of x and y lie in one row, which vectorises as rows of two do not.
    is_y = (torch.arange(2 * block**2, device=flow.device) % 2).float()
    x, y = _positions(flow).flatten(2)[..., None].unbind(1)
    rows = x * (1 - is_y) + y * is_y + offsets.flatten()
    grid = torch.unflatten(rows, 2, (block**2, 2))
    return _sample(image, grid, mode).reshape(-1, height, width, block**2).permute(0, 3, 1, 2)


def _sample(source: Tensor, grid: Tensor, mode: str, outside: str = "border") -> Tensor:
    with torch.autocast(source.device.type, enabled=False):
        return F.grid_sample(source.float(), grid, mode, outside, align_corners=False)
