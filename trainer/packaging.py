"""Writes a trained network as a model's folder."""

import shutil
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import numpy as numpy_files
from safetensors import torch as torch_files
from torch import Tensor

from evlive.backends.self_check import MAX_RMS_LEVELS
from evlive.engine.inputs import network_inputs
from evlive.models import card as names
from evlive.models.card import Card, Model, Precision
from evlive.models.networks.network import Network
from evlive.models.networks.step import Step
from evlive.models.signature import RESULT, Signature
from evlive.simulator.chart import chart_scene
from evlive.simulator.filming import Shutter, film
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.recipe import ModelRecipe

OPSET = 17
CHECK_SIZE, CHECK_FRAMES = (64, 32), 3
NARROW: dict[Precision, torch.dtype] = {"fp16": torch.float16, "bf16": torch.bfloat16}


def write_model(
    network: Network,
    recipe: ModelRecipe,
    shape: dict[str, Any],
    training: dict[str, Any],
    folder: Path,
) -> Model:
    """Replace `folder` only once the new model is whole."""
    network = network.cpu().eval()
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    weights = {name: each.contiguous() for name, each in network.state_dict().items()}
    (partial / names.WEIGHTS).write_bytes(torch_files.save(weights))
    export_graph(network, partial / names.STEP_GRAPH)
    if network.backward_state is not None:
        export_graph(network, partial / names.BACKWARD_GRAPH, backward=True)
    precisions = _write_self_check(network, partial / names.SELF_CHECK)
    card = Card(
        names.FORMAT_VERSION,
        recipe.architecture,
        recipe.size,
        recipe.scale,
        shape,
        network.recipe,
        network.unfold,
        network.state,
        network.backward_state,
        precisions,
        training=training,
    )
    replace(
        card, sha256={path.name: names.digest(path) for path in sorted(partial.iterdir())}
    ).save(partial)
    shutil.rmtree(folder, ignore_errors=True)
    return Model.open(partial.rename(folder))


def export_graph(network: Network, path: Path, backward: bool = False) -> None:
    signature = Signature.of(network, CHECK_SIZE, backward)
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter is deprecated, but the other needs packages that a bare server lacks.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Step(network, signature, backward).eval(),  # the exporter restores this mode
            tuple(torch.zeros(shape) for shape in signature.arguments.values()),
            path,
            dynamo=False,
            opset_version=OPSET,
            input_names=list(signature.arguments),
            output_names=signature.outputs,
            dynamic_axes={
                name: {2: f"{name}_height", 3: f"{name}_width"} for name in signature.arguments
            },
        )


@torch.no_grad()
def _write_self_check(network: Network, path: Path) -> tuple[Precision, ...]:
    """Return the precisions that reproduce the stored result."""
    sensor = Sensor(SensorProfile(), CHECK_SIZE, np.random.default_rng(0))
    filmed = islice(
        film(chart_scene(CHECK_SIZE), sensor, Shutter(exposure_us=20_000)), 2 * CHECK_FRAMES
    )
    steps = [each.tensors for each in network_inputs(filmed, network.recipe, CHECK_SIZE)]
    stored = {
        name: np.stack([step[name] for step in steps]).astype(np.float16) for name in steps[0]
    }
    clip = [
        {name: torch.from_numpy(each[[t]]).float() for name, each in stored.items()}
        for t in range(len(steps))
    ]

    def levels(dtype: torch.dtype | None = None) -> Tensor:
        with torch.autocast("cpu", dtype, enabled=dtype is not None):
            return (255 * network.run_clip(clip)[0][0].float()).round().clamp(0, 255)

    exact = levels()
    folded = F.pixel_unshuffle(exact, network.unfold).permute(0, 2, 3, 1).to(torch.uint8)
    path.write_bytes(numpy_files.save(stored | {RESULT: folded.contiguous().numpy()}))
    errors = {
        name: (levels(dtype) - exact).square().mean().sqrt() for name, dtype in NARROW.items()
    }
    return ("fp32", *(name for name, error in errors.items() if error <= MAX_RMS_LEVELS))
