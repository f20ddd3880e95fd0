"""From a size's name to its shape, and from a shape or a model's folder to a network."""

import pkgutil
from dataclasses import asdict
from typing import Any

from safetensors.torch import load_file

from evlive.models.architectures import ARCHITECTURES, Shape
from evlive.models.card import WEIGHTS, Model
from evlive.models.networks.network import Network
from evlive.typed import parse


def shape_of(architecture: str, size: str, changes: Shape | None = None) -> Shape:
    """Return every number that defines a size, with any changes made."""
    sizes = ARCHITECTURES[architecture].sizes
    if size not in sizes:
        raise ValueError(f"{architecture} has only the size {', '.join(sizes)}")
    shape = sizes[size] | (changes or {})
    _, parsed = _class_and_shape(architecture, shape)
    return {"form": shape["form"]} | asdict(parsed)


def build_network(architecture: str, shape: Shape, scale: int) -> Network:
    network_class, parsed = _class_and_shape(architecture, shape)
    network: Network = network_class(parsed, scale)
    return network


def load_network(model: Model) -> Network:
    network = build_network(model.card.architecture, model.card.shape, model.card.scale)
    network.load_state_dict(load_file(model.folder / WEIGHTS))
    return network.eval()


def _class_and_shape(architecture: str, shape: Shape) -> tuple[Any, Any]:
    forms = ARCHITECTURES[architecture].forms
    numbers = dict(shape)
    form = numbers.pop("form", None)
    if form not in forms:
        raise ValueError(f"shape.form must be one of {', '.join(forms)}, not {form!r}")
    network_class = pkgutil.resolve_name(f"{__package__}.{forms[form]}")
    return network_class, parse(network_class.shape_class, numbers, "shape")
