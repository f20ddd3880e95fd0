"""Writes a trained network as a model's folder."""

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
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
from evlive.errors import EvliveError
from evlive.files.outputs import OutputFolder
from evlive.models import card as names
from evlive.models.architectures import Shape
from evlive.models.card import Card, Model, Precision
from evlive.models.networks.building import build_network
from evlive.models.networks.network import Named, Network
from evlive.models.networks.step import Step
from evlive.models.recipe import EventRecipe
from evlive.models.signature import HALVED_RESULT, RESULT, Signature
from evlive.packets import Array
from evlive.simulator.chart import chart_scene
from evlive.simulator.filming import Shutter, film
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.recipe import ModelRecipe

OPSET = 17
CHECK_SIZE = 64, 32
CHECK_FRAMES = 3
CHECK_SHARPEN = 0.5
NARROW: dict[Precision, torch.dtype] = {"fp16": torch.float16, "bf16": torch.bfloat16}


def write_model(
    network: Network, recipe: ModelRecipe, shape: Shape, training: dict[str, Any], folder: Path
) -> Model:
    """An earlier model in `folder` is replaced once the new one is whole. Nothing else is."""
    weights = {name: each.cpu().half().contiguous() for name, each in network.state_dict().items()}
    if not all(each.isfinite().all() for each in weights.values()):
        raise EvliveError("training diverged: some weights do not fit in 16 bits; lower its rate")

    def as_stored(scale: int) -> Network:
        rebuilt = build_network(recipe.architecture, shape, scale)
        rebuilt.load_state_dict(weights)
        return rebuilt.eval()

    whole = as_stored(recipe.scale)
    inputs = _check_inputs(whole.recipe)
    exact = _levels(whole, inputs)
    results = {RESULT: _folded(exact, whole)}
    with OutputFolder(folder, overwrite=True, earlier=files_of_model) as output:
        output.part(names.WEIGHTS).write_bytes(torch_files.save(weights))
        export_graph(whole, output.part(names.STEP_GRAPH))
        if whole.backward_state is not None:
            export_graph(whole, output.part(names.BACKWARD_GRAPH), backward=True)
        if recipe.scale == shape.get("finest_scale") == 4:
            halved = as_stored(2)
            export_graph(halved, output.part(names.HALVED_GRAPH))
            results[HALVED_RESULT] = _folded(_levels(halved, inputs), halved)
        output.part(names.SELF_CHECK).write_bytes(numpy_files.save(inputs | results))
        card = Card(
            names.FORMAT_VERSION,
            recipe.architecture,
            recipe.size,
            recipe.scale,
            shape,
            whole.recipe,
            whole.unfold,
            whole.state,
            whole.backward_state,
            _precisions(whole, inputs, exact),
            {path.name: names.digest(path) for path in sorted(output.partial.iterdir())},
            training,
        )
        output.part(names.CARD).write_text(card.to_json(), "utf-8")
    return Model.open(folder)


def export_graph(network: Network, path: Path, backward: bool = False) -> None:
    signature = Signature.of(network, CHECK_SIZE, backward)
    arguments = {name: torch.zeros(shape) for name, shape in signature.arguments.items()}
    trace(Step(network, signature, backward), arguments, signature.outputs, path)


def trace(
    module: torch.nn.Module,
    arguments: Named,
    outputs: Sequence[str],
    path: Path,
    with_weights: bool = False,
) -> None:
    """Write an ONNX graph that takes planes of any size."""
    planes = [name for name in arguments if name != "sharpen"]
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter is deprecated, but the other needs packages that a bare server lacks.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),  # the exporter restores this mode
            tuple(arguments.values()),
            path,
            dynamo=False,
            opset_version=OPSET,
            export_params=with_weights,
            keep_initializers_as_inputs=not with_weights,
            do_constant_folding=with_weights,
            input_names=list(arguments),
            output_names=list(outputs),
            dynamic_axes={name: {2: f"{name}_height", 3: f"{name}_width"} for name in planes},
        )


def files_of_model(folder: Path) -> list[Path]:
    """The card, and those of its files that are still as they were written."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        digests = json.loads((folder / names.CARD).read_bytes())["sha256"]
        listed = [folder / name for name in digests if (folder / name).is_file()]
        unchanged = [path for path in listed if names.digest(path) == digests.get(path.name)]
        return [folder / names.CARD, *unchanged]
    return []


def _check_inputs(recipe: EventRecipe) -> dict[str, Array]:
    """Each is (frames, C, H, W), in 16 bits."""
    sensor = Sensor(SensorProfile(), CHECK_SIZE, np.random.default_rng(0))
    packets = film(chart_scene(CHECK_SIZE), sensor, Shutter(exposure_us=20_000))
    encoded = network_inputs(islice(packets, 2 * CHECK_FRAMES), recipe, CHECK_SIZE)
    steps = [each.tensors for each in encoded]
    inputs = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
    if recipe.sharpen:
        inputs["sharpen"][:] = CHECK_SHARPEN
    return {name: each.astype(np.float16) for name, each in inputs.items()}


@torch.no_grad()
def _levels(network: Network, inputs: dict[str, Array], dtype: torch.dtype | None = None) -> Tensor:
    clip: list[Named] = [
        {name: torch.from_numpy(each[[t]]).float() for name, each in inputs.items()}
        for t in range(len(inputs["frame"]))
    ]
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        images, _ = network.run_clip(clip)
    return (255 * images[0].float()).round().clamp(0, 255)


def _folded(levels: Tensor, network: Network) -> Array:
    folded = F.pixel_unshuffle(levels, network.unfold).permute(0, 2, 3, 1)
    return folded.to(torch.uint8).contiguous().numpy()


def _precisions(network: Network, inputs: dict[str, Array], exact: Tensor) -> tuple[Precision, ...]:
    """Return those that reproduce the stored result."""

    def error(dtype: torch.dtype) -> Tensor:
        return (_levels(network, inputs, dtype) - exact).square().mean().sqrt()

    return "fp32", *(name for name, dtype in NARROW.items() if error(dtype) <= MAX_RMS_LEVELS)
