"""Reads the cards of earlier format versions."""

from typing import Any

from evlive.typed import parse

_ONLY_IN = {
    "published": {"colours", "spynet_levels", "spynet_widths", "extractor_channels"},
    "compact": {"flow", "memory_scale", "memory_kept"},
}


def migrated(card: dict[str, Any], version: int) -> dict[str, Any]:
    for migrate in (_from_version_1, _from_version_2)[max(version - 1, 0) :]:
        card = migrate(card)
    return card


def _from_version_2(card: dict[str, Any]) -> dict[str, Any]:
    """Its compact networks took the frame as it was measured."""
    shape = parse(dict[str, Any], card.get("shape"), "shape")
    is_compact = shape.get("form") == "compact"
    return card | {"shape": shape | {"deblurring": False}} if is_compact else card


def _from_version_1(card: dict[str, Any]) -> dict[str, Any]:
    """Its shapes had one set of keys for both forms."""
    shape = dict(parse(dict[str, Any], card.get("shape"), "shape"))
    is_compact = shape.pop("compact", False)
    if card.get("architecture") == "evtexture++":
        is_compact = shape.get("flow") != "spynet"
    added: dict[str, Any]
    if is_compact:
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
