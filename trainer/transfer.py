"""Starts a network from weights that exist: a smaller size's, another scale's, or a part's."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from evlive.errors import EvliveError
from evlive.models.card import WEIGHTS, Model
from evlive.models.catalogue import DEFAULT_SCALE
from evlive.models.networks.network import Network

OUTPUT_LAYERS = "enlarge.", "finish.", ".reb."  # these have a channel for each output subpixel


@torch.no_grad()
def inherit(network: Network, source: Model) -> None:
    """Copy what overlaps. New channels start unheard, so the output is the source's.

    A compact network of a larger scale then trains only its output layers, since its trunk has
    nothing new to learn and a short run would unsettle it.
    """
    if network.unfold > source.card.unfold > 1 and source.card.scale == DEFAULT_SCALE:
        for name, each in network.named_parameters():
            each.requires_grad_(any(part in name for part in OUTPUT_LAYERS))
    own = network.state_dict()
    for name, weight in load_file(source.folder / WEIGHTS).items():
        if name not in own or own[name].ndim != weight.ndim:
            continue
        target = own[name]
        if network.unfold > 1 and any(part in name for part in OUTPUT_LAYERS):
            weight = _resampled(weight.float(), math.isqrt(len(target)))
        copy_overlap(target, weight)


def copy_overlap(target: Tensor, weight: Tensor) -> None:
    """The outputs that both layers have ignore the inputs that are new."""
    overlap = tuple(slice(min(pair)) for pair in zip(target.shape, weight.shape, strict=True))
    target[overlap[:1]] = 0
    target[overlap] = weight[overlap]


def load_part(part: nn.Module, path: str, what: str) -> None:
    try:
        weights = load_file(Path(path) / WEIGHTS if Path(path).is_dir() else path)
        buffers = dict(part.named_buffers())  # constants, which published files may leave out
        part.load_state_dict(
            {name: each for name, each in part.state_dict().items() if name in buffers} | weights
        )
    except (OSError, SafetensorError) as error:
        raise EvliveError(
            f"model.{what} in the recipe must be a safetensors file, and {path} is not"
        ) from error
    except RuntimeError as error:
        raise EvliveError(f"{path} does not hold the weights of this recipe's {what}") from error


def _resampled(weight: Tensor, block: int) -> Tensor:
    side = math.isqrt(len(weight))
    blocks = weight.reshape(side, side, -1).permute(2, 0, 1)
    blocks = F.interpolate(blocks[None], block, mode="bicubic" if block > side else "area")[0]
    return blocks.permute(1, 2, 0).reshape(block**2, *weight.shape[1:])
