"""Tiny networks of the published form."""

import numpy as np
import torch

from evlive.engine.inputs import network_inputs
from evlive.models.networks.building import build_network, shape_of
from tests.support.files import SIZE

TINY = {
    "colours": 1,
    "channels": 8,
    "inner_channels": 8,
    "state_channels": 8,
    "context_blocks": 1,
    "updater_blocks": 1,
    "fusion_blocks": 1,
    "unet_widths": [4, 8],
    "spynet_levels": 2,
    "spynet_widths": [4],
}


def network(architecture, size, scale, changes=None, stirred=0.0):
    """`stirred` moves the weights off their start, where most branches are silent."""
    torch.manual_seed(0)
    shape = shape_of(architecture, size, changes)
    built = build_network(architecture, shape, scale)
    for weight in built.parameters():
        weight.data += stirred * torch.randn_like(weight)
    return built, shape


def encoded(packets, recipe, size=SIZE):
    return [each.tensors for each in network_inputs(packets, recipe, size)]


def as_clip(steps):
    return [
        {name: torch.from_numpy(np.array(each))[None] for name, each in step.items()}
        for step in steps
    ]


def levels(images):
    return (255 * images.detach()).round().clamp(0, 255).numpy()
