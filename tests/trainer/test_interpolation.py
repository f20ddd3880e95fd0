import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import evlive
from evlive.engine.interpolation.inputs import INPUTS, input_shapes
from evlive.engine.interpolation.network import SHIPPED, FlowNetwork, graph_of
from evlive.models.catalogue import shipped_models
from trainer.data.library import Library
from trainer.interpolation.examples import OF_INSTANTS, film_pairs
from trainer.interpolation.loss import interpolation_loss
from trainer.interpolation.network import InterpolationNetwork
from trainer.interpolation.scenes import SIDE
from trainer.packaging import trace


def arguments(data, folder, clips=1):
    return "between", "--data", data, "-o", folder, "--clips", clips, "--steps", 4, "--workers", 0


@pytest.fixture(scope="module")
def example(data):
    pair = film_pairs(np.random.default_rng(0), Library.scan([data]))[1]
    return {
        name: (each[1] if name in OF_INSTANTS else each).astype(np.float32)
        for name, each in pair.items()
    }


def assert_its_graph_is_its_weights(model, example):
    network = InterpolationNetwork()
    network.load_state_dict(load_file(model / "weights.safetensors"))
    inputs = {name: example[name] for name in INPUTS}
    with torch.no_grad():
        expected = network(*(torch.from_numpy(each)[None] for each in inputs.values()))
    found = FlowNetwork((SIDE, SIDE), graph_of(model)).predict(inputs)
    for ran, learned in zip(found, expected, strict=True):
        error = np.abs(ran - learned[0].numpy())
        assert error.mean() < 0.005 and error.max() < 0.25  # its layers may run in 16 bits


def test_a_stopped_run_resumes_exactly_and_gives_a_model_that_is_used(
    trainer, data, example, take, tmp_path, interrupt_after
):
    trainer(*arguments(data, tmp_path / "whole")).ok()
    interrupt_after(2)
    assert "2 steps are saved" in trainer(*arguments(data, tmp_path / "parts")).err
    assert "--interpolator" in trainer(*arguments(data, tmp_path / "parts")).ok().err
    model = tmp_path / "parts/model"
    card, other = (
        json.loads((each / "card.json").read_text()) for each in (model, tmp_path / "whole/model")
    )
    assert card == other and card["training"]["steps"] == 4
    assert_its_graph_is_its_weights(model, example)
    assert "another recipe" in trainer(*arguments(data, tmp_path / "parts", clips=2)).err

    shipped, trained, bare = (
        [each.image for each in evlive.upscale(take, "bicubic", fps=50, interpolator=chosen)]
        for chosen in (None, model, model / "step.onnx")
    )
    assert np.array_equal(trained, bare) and not np.array_equal(trained, shipped)


def test_the_shipped_folder_is_whole(example):
    assert_its_graph_is_its_weights(SHIPPED, example)


def test_a_graph_of_an_earlier_release_still_runs(take, tmp_path):
    class CrossFade(torch.nn.Module):
        """It has the inputs and outputs of such a graph, and adds ten grey levels."""

        def forward(self, early, late, events, guesses, margins, facts):
            nothing = 0 * (
                events[:, :1] + sum(each.mean() for each in (early, late, guesses, margins))
            )
            still = torch.cat([nothing, nothing], 1)
            return still, still + 0, nothing + facts[:, :1], nothing + 10 / 255

    shapes = input_shapes((80, 64))
    del shapes["pixels"]
    given = {name: torch.zeros(1, *shape) for name, shape in shapes.items()}
    graph = tmp_path / "between.onnx"
    trace(CrossFade(), given, ["x", "y", "blend", "correction"], graph, with_weights=True)
    results = evlive.upscale(take, "bicubic", fps=100, duration=0.05, interpolator=graph)
    early, quarter, *_, late = (each.image.astype(float) for each in results)
    assert np.abs(quarter - (0.75 * early + 0.25 * late + 10)).mean() < 1.5


def test_a_step_keeps_to_the_networks_device(example):
    batch = {name: torch.from_numpy(each)[None].to("meta") for name, each in example.items()}
    assert interpolation_loss(InterpolationNetwork().to("meta"), batch)[0].is_meta


def test_what_is_no_interpolator_is_refused(app, take, tmp_path):
    for wrong in tmp_path / "missing", shipped_models()[0].folder, take:
        words = "--model", "bicubic", "--fps", 50, "--interpolator", wrong
        app("export", take, "-o", tmp_path / "out", *words).refused(wrong.name)
