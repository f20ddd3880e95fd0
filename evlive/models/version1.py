"""Reads the cards of format version 1, whose shapes had one set of keys for both forms."""

from typing import Any

from evlive.typed import parse

_ONLY_IN = {
    "published": {"colours", "spynet_levels", "spynet_widths", "extractor_channels"},
    "compact": {"flow", "memory_scale", "memory_kept"},
}


def migrated(card: dict[str, Any]) -> dict[str, Any]:
    shape = dict(parse(dict[str, Any], card.get("shape"), "shape"))
    flagged = shape.pop("compact", False)
    has_own_flow = shape.get("flow", "spynet") != "spynet"
    if has_own_flow if card.get("architecture") == "evtexture++" else flagged:
        added = {
            "form": "compact",
            "sharpen": False,
            "cleaning": [],
            "finest_scale": card.get("scale"),
        }
        dropped = _ONLY_IN["published"]
    else:
        added = {"form": "published"}
        dropped = _ONLY_IN["compact"]
    return card | {"shape": added | {key: shape[key] for key in shape if key not in dropped}}
