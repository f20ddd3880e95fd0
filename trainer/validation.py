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

BORDER = 8
REPEATS = 3  # of a clip that loops, so that a slow drift shows
ROUNDING = (1 / 255) ** 2 / 12  # the squared error that 8 bits add


def validate(network: Network, clips: Sequence[Clip]) -> dict[str, float]:
    """Return the mean gain in dB for each kind of clip, and over all under "mean"."""
    gains = defaultdict(list)
    for clip in clips:
        gain = _gain(network, clip)
        gains[clip.outline.kind].append(gain)
        gains["mean"].append(gain)
    return {kind: round(sum(each) / len(each), 3) for kind, each in sorted(gains.items())}


@torch.no_grad()
def _gain(network: Network, clip: Clip) -> float:
    device, outline = next(network.parameters()).device, clip.outline
    length = len(outline) * (REPEATS if outline.loops and network.state else 1)
    order = [outline.index_at(position) for position in range(length)]
    planes = {
        name: torch.from_numpy(each[order]).to(device).float() for name, each in clip.planes.items()
    }
    planes["sharpen"] = torch.full((length, 1, 1, 1), outline.sharpen, device=device)
    frames = [{name: each[t : t + 1] for name, each in planes.items()} for t in range(length)]
    starts = [t for t, index in enumerate(order) if outline.restarts[index]]
    images = [network.run_clip(frames[a:b])[0][0] for a, b in pairwise([*starts, length])]
    plain = F.interpolate(measured_frame(planes), scale_factor=network.scale, mode="bicubic")
    ground_truth = planes[GROUND_TRUTH]
    usable = F.interpolate(
        planes.get(USABLE, torch.ones_like(ground_truth)), ground_truth.shape[2:]
    )
    return _psnr(torch.cat(images), ground_truth, usable) - _psnr(plain, ground_truth, usable)


def _psnr(images: Tensor, ground_truth: Tensor, usable: Tensor) -> float:
    """The mean over frames, each weighed by how much of it is usable."""
    inside = ..., slice(BORDER, -BORDER), slice(BORDER, -BORDER)
    fractions = usable[inside].mean((1, 2, 3)) + 1e-9
    errors = ((images.clamp(0, 1) - ground_truth).square() * usable)[inside].mean(
        (1, 2, 3)
    ) / fractions
    return float(-10 * (errors + ROUNDING).log10() @ fractions / fractions.sum())
