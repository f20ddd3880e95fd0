"""Runs a few stored frames, and compares the result with the fp32 one stored beside them."""

from dataclasses import replace

import numpy as np
from safetensors.numpy import load_file

from evlive.backends.base import Backend, Graph
from evlive.backends.two_way import with_futures
from evlive.errors import EvliveError, Report, quiet
from evlive.images import unfolded
from evlive.models.card import SELF_CHECK, Model, Precision
from evlive.models.signature import HALVED_RESULT, RESULT
from evlive.packets import Array

# An error of 0.6 grey levels adds 0.05 dB to a typical one of 6; rounding alone can give 0.3.
MAX_RMS_LEVELS = 0.6
MAX_LEVELS = 12


def self_check(
    kind: type[Backend], model: Model, precision: Precision, report: Report = quiet
) -> None:
    stored = load_file(model.folder / SELF_CHECK)
    expected = stored[HALVED_RESULT if model.halved else RESULT]
    steps = [
        {
            name: stored[name][t].astype(np.float32)
            for name in stored.keys() - {RESULT, HALVED_RESULT}
        }
        for t in range(len(expected))
    ]
    _, height, width = steps[0]["frame"].shape
    graph = Graph(model, (width, height), precision)
    if model.card.backward_state is not None:
        steps = with_futures(kind(replace(graph, backward=True), report), steps)
    if kind.unfolds:
        expected = np.stack([unfolded(each, model.card.unfold) for each in expected])
    backend = kind(graph, report)
    backend.reset(steps[0]["frame"])
    error: Array = np.stack([backend.step(step).astype(np.float32) for step in steps]) - expected
    rms, worst = float(np.sqrt(np.mean(error**2))), float(np.abs(error).max())
    if rms > MAX_RMS_LEVELS or worst > MAX_LEVELS:
        raise EvliveError(
            f"in {precision} it fails the self-check of {model.name} "
            f"(off by {rms:.1f} grey levels, {worst:.0f} at worst)"
        )
