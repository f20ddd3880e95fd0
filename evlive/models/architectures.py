"""The one list of architectures. It needs no torch, so it names their classes as text."""

from dataclasses import dataclass, field
from typing import Any

PAPER = "paper"

Shape = dict[str, Any]  # "form", and the fields of that form's shape class


@dataclass(frozen=True)
class Architecture:
    title: str
    prefix: str  # how the names of its folders and recipes start
    forms: dict[str, str]  # each one's `module:Class` in `evlive.models.networks`
    compact_sizes: dict[str, Shape] = field(default_factory=dict)

    @property
    def sizes(self) -> dict[str, Shape]:
        """Each size's form, and how it differs from that form's defaults."""
        compact = {size: {"form": "compact"} | each for size, each in self.compact_sizes.items()}
        return compact | {PAPER: {"form": "published"}}


ARCHITECTURES = {
    "evtexture++": Architecture(
        "EvTexture++",
        "evtexture",
        {"published": "evtexture:EvTexture", "compact": "compact_evtexture:CompactEvTexture"},
        {
            "live": {"statistics": True},
            "base": {
                "statistics": True,
                "channels": 64,
                "inner_channels": 48,
                "fusion_blocks": 8,
                "aligner": True,
                "aligner_widths": (16, 24),
                "blur_check": True,
                "oversampled": True,
            },
            "large": {
                "statistics": True,
                "channels": 128,
                "inner_channels": 128,
                "context_blocks": 2,
                "updater_blocks": 1,
                "fusion_blocks": 7,
                "state_channels": 64,
                "unet_widths": (32, 64),
                "memory_scale": 4,
                "blur_check": True,
                "aligner": True,
            },
        },
    ),
    "efsr-net": Architecture(
        "EFSR-Net",
        "efsr",
        {"published": "efsr:EfsrNet", "compact": "compact_efsr:CompactEfsrNet"},
        {
            "live": {"statistics": True},
            "base": {"statistics": True, "joint_blocks": 5},
            "large": {
                "statistics": True,
                "channels": 96,
                "projected_channels": 128,
                "groups": 2,
                "unet_widths": (48, 96, 128),
            },
        },
    ),
    "basicvsr": Architecture("BasicVSR", "basicvsr", {"published": "basicvsr:BasicVsr"}),
    "evtexture++-plugin": Architecture(
        "EvTexture++ plug-in", "evtexture-plugin", {"published": "basicvsr:EvTexturePlugin"}
    ),
}
# Those that `--model` names; the others exist only as folders that a user trains.
NETWORKS = {name: each for name, each in ARCHITECTURES.items() if each.compact_sizes}
SIZES = tuple(dict.fromkeys(size for each in NETWORKS.values() for size in each.sizes))
