"""Gain over bicubic on clips that training never sees."""

from collections import defaultdict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.models.networks.network import Network
from trainer.data.clips import LOOPING, Clip

BORDER = 8
REPEATS = 5  # of a clip that loops, so that a slow drift shows


@torch.no_grad()
def validate(network: Network, clips: Sequence[Clip]) -> dict[str, float]:
    """Return the mean gain in dB for each kind of clip, and over all under "mean"."""
    device = next(network.parameters()).device
    gains = defaultdict(list)
    for clip in clips:
        length = len(clip) * (REPEATS if clip.kind in LOOPING and network.state else 1)
        order = [clip.index_at(position) for position in range(length)]
        tensors = {
            name: torch.from_numpy(each[order]).to(device).float()
            for name, each in (clip.tensors | {"truth": clip.truth}).items()
        }
        truth = tensors.pop("truth")
        steps = [{name: each[t : t + 1] for name, each in tensors.items()} for t in range(length)]
        plain = F.interpolate(tensors["frame"], scale_factor=network.scale, mode="bicubic")
        gain = _psnr(network.run_clip(steps)[0][0], truth) - _psnr(plain, truth)
        gains[clip.kind].append(gain)
        gains["mean"].append(gain)
    return {kind: round(sum(each) / len(each), 3) for kind, each in sorted(gains.items())}


def _psnr(images: Tensor, truth: Tensor) -> float:
    height, width = truth.shape[2:]
    error = (images[..., :height, :width].clamp(0, 1) - truth)[..., BORDER:-BORDER, BORDER:-BORDER]
    rounding = (1 / 255) ** 2 / 12  # what 8 bits would add
    return float(-10 * (error.square().mean(dim=(1, 2, 3)) + rounding).log10().mean())
