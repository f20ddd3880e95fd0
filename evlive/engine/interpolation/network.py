"""Runs the flow network, always on the CPU: it is small, and its results are used there."""

import json
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from evlive.backends.cpu import plain_request
from evlive.engine.interpolation.flow_field import FlowField
from evlive.engine.interpolation.inputs import input_shapes
from evlive.errors import EvliveError, one_line
from evlive.models.card import CARD, STEP_GRAPH, digest
from evlive.models.recipe import Tensors
from evlive.packets import Size
from evlive.typed import parse

SHIPPED = Path(__file__).with_name("weights")
ARCHITECTURE, CARD_VERSION = "interpolator", 1


@dataclass(frozen=True)
class InterpolatorCard:
    format_version: int
    architecture: str
    sha256: dict[str, str]
    training: dict[str, Any]


def graph_of(model: Path | None) -> Path:
    """Check a model's folder, and return its graph. Release 0.2 wrote a bare graph instead."""
    if model is None or model.is_file():
        return model or SHIPPED / STEP_GRAPH
    try:
        table = parse(dict[str, Any], json.loads((model / CARD).read_bytes()))
        if table.get("architecture") != ARCHITECTURE:
            raise ValueError("it holds another kind of network")
        if table.get("format_version") != CARD_VERSION:
            raise ValueError("it is from a newer evlive")
        if digest(model / STEP_GRAPH) != parse(InterpolatorCard, table).sha256.get(STEP_GRAPH):
            raise ValueError(f"{STEP_GRAPH} does not match the checksum in {CARD}")
    except (OSError, ValueError) as error:
        raise EvliveError(f"{model} cannot be the interpolator: {one_line(error)}") from error
    return model / STEP_GRAPH


class FlowNetwork:
    """Threads may share one."""

    def __init__(self, size: Size, graph: Path) -> None:
        try:
            self._request = plain_request(graph, input_shapes(size))
        except RuntimeError as error:
            raise EvliveError(f"{graph} cannot be the interpolator: {one_line(error)}") from error
        self._lock = threading.Lock()

    def predict(self, inputs: Tensors) -> FlowField:
        with self._lock:
            found = self._request.infer(
                {name: each[None] for name, each in inputs.items()}, share_inputs=True
            )
        return FlowField(*(found[name][0] for name in FlowField._fields))


network_for = lru_cache(maxsize=2)(FlowNetwork)  # a camera's whole frames, and a crop of them
