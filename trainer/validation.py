"""Gain over bicubic on clips that training never sees."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.models.networks.compact import measured_frame
from evlive.models.networks.network import Network
from trainer.data.clips import GROUND_TRUTH, USABLE, Clip

BATCH = 8
BORDER = 8
REPEATS = 3  # of a clip that loops, so that a slow drift shows
ROUNDING = (1 / 255) ** 2 / 12  # the squared error that 8 bits add


def validate(network: Network, clips: Sequence[Clip]) -> dict[str, float]:
    """Return the mean gain in dB for each kind of clip, and over all under "mean"."""
    alike = defaultdict(list)  # clips that can run as one batch
    for clip in clips:
        outline = clip.outline
        alike[outline.kind, outline.restarts, outline.side, tuple(clip.planes)].append(clip)
    gains: dict[str, list[float]] = defaultdict(list)
    for (kind, _, _, _), group in alike.items():
        for first in range(0, len(group), BATCH):
            found = _gains(network, group[first : first + BATCH])
            gains[kind] += found
            gains["mean"] += found
    return {kind: round(sum(each) / len(each), 3) for kind, each in sorted(gains.items())}


def results_of(network: Network, clips: Sequence[Clip], order: Sequence[int]) -> Tensor:
    """Run clips that restart at the same frames, in this order; return (N, T, C, H, W)."""
    device = next(network.parameters()).device
    planes = {
        name: torch.stack([torch.from_numpy(clip.planes[name]) for clip in clips]).to(device)
        for name in clips[0].planes.keys() - {GROUND_TRUTH}
    }
    sharpen = torch.tensor([clip.outline.sharpen for clip in clips], device=device)
    frames = [
        {name: each[:, index].float() for name, each in planes.items()}
        | {"sharpen": sharpen.view(-1, 1, 1, 1)}
        for index in order
    ]
    starts = [t for t, index in enumerate(order) if clips[0].outline.restarts[index]]
    runs = pairwise([*starts, len(order)])
    return torch.cat([network.run_clip(frames[first:stop])[0] for first, stop in runs], dim=1)


@torch.no_grad()
def _gains(network: Network, clips: Sequence[Clip]) -> list[float]:
    outline = clips[0].outline
    length = len(outline) * (REPEATS if outline.loops and network.state else 1)
    order = [outline.index_at(position) for position in range(length)]
    results = results_of(network, clips, order)
    return [_gain(images, clip, order) for images, clip in zip(results, clips, strict=True)]


def _gain(images: Tensor, clip: Clip, order: list[int]) -> float:
    planes = {name: torch.from_numpy(each).to(images)[order] for name, each in clip.planes.items()}
    ground_truth = planes[GROUND_TRUTH]
    plain = F.interpolate(measured_frame(planes), ground_truth.shape[2:], mode="bicubic")
    usable = F.interpolate(
        planes.get(USABLE, torch.ones_like(ground_truth)), ground_truth.shape[2:]
    )
    return _psnr(images, ground_truth, usable) - _psnr(plain, ground_truth, usable)


def _psnr(images: Tensor, ground_truth: Tensor, usable: Tensor) -> float:
    """The mean over frames, each weighed by how much of it is usable."""
    inside = ..., slice(BORDER, -BORDER), slice(BORDER, -BORDER)
    fractions = usable[inside].mean((1, 2, 3)) + 1e-9
    errors = ((images.clamp(0, 1) - ground_truth).square() * usable)[inside].mean(
        (1, 2, 3)
    ) / fractions
    return float(-10 * (errors + ROUNDING).log10() @ fractions / fractions.sum())
