"""Each architecture's class, and the shapes that its sizes name."""

from dataclasses import asdict
from typing import Any

from safetensors.torch import load_file

from evlive.models.card import WEIGHTS, Model
from evlive.models.networks.basicvsr import BasicVsr, EvTexturePlugin
from evlive.models.networks.efsr import EfsrNet, EfsrShape
from evlive.models.networks.evtexture import EvTexture, EvTextureShape
from evlive.models.networks.network import Network
from evlive.typed import parse

_COMPACT_EVTEXTURE = {
    "colours": 1,
    "state_channels": 16,
    "gru_kernel": 1,
    "unet_widths": (16,),
    "updater_blocks": 0,
    "context_blocks": 0,
}
ARCHITECTURES: dict[str, tuple[Any, Any]] = {
    "evtexture++": (EvTexture, EvTextureShape),
    "efsr-net": (EfsrNet, EfsrShape),
    "basicvsr": (BasicVsr, EvTextureShape),
    "evtexture++-plugin": (EvTexturePlugin, EvTextureShape),
}
# How each size differs from the published network.
SIZES: dict[tuple[str, str], dict[str, Any]] = {
    ("evtexture++", "live"): _COMPACT_EVTEXTURE
    | {"channels": 48, "inner_channels": 32, "fusion_blocks": 2, "flow": "fast"},
    ("evtexture++", "base"): _COMPACT_EVTEXTURE
    | {"channels": 48, "inner_channels": 48, "fusion_blocks": 5, "flow": "fine"},
    ("efsr-net", "live"): {
        "compact": True,
        "unet_widths": (16, 32),
        "channels": 32,
        "projected_channels": 64,
        "groups": 1,
    },
    ("efsr-net", "base"): {"compact": True, "unet_widths": (32, 64, 64), "groups": 2},
}


def shape_of(architecture: str, size: str, changes: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return every number that defines a size, with any changes made."""
    _, shape_class = ARCHITECTURES[architecture]
    if size != "paper" and (architecture, size) not in SIZES:
        raise ValueError(f"{architecture} has only the size paper")
    return asdict(
        parse(shape_class, SIZES.get((architecture, size), {}) | (changes or {}), "shape")
    )


def build_network(architecture: str, shape: dict[str, Any], scale: int) -> Network:
    network_class, shape_class = ARCHITECTURES[architecture]
    network: Network = network_class(parse(shape_class, shape, "shape"), scale)
    return network


def load_network(model: Model) -> Network:
    network = build_network(model.card.architecture, model.card.shape, model.card.scale)
    network.load_state_dict(load_file(model.folder / WEIGHTS))
    return network.eval()
