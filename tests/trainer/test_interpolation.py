import json
import signal

import numpy as np
import onnx
import pytest
import torch

from evlive.engine.interpolation.inputs import INPUTS
from evlive.engine.interpolation.network import FlowNetwork
from trainer.checkpoint import load_checkpoint
from trainer.data.library import Library
from trainer.interpolation.examples import OF_INSTANTS, SIDE, film_pairs
from trainer.interpolation.network import InterpolationNetwork
from trainer.interpolation.run import InterpolationRun


def arguments(data, folder, steps=4):
    return "between", "--data", data, "-o", folder, "--clips", 1, "--steps", steps


def weights(folder):
    return load_checkpoint(folder / "checkpoint.safetensors")["weights"]


def test_a_stopped_run_resumes_exactly_and_its_graph_is_the_network(
    trainer, data, tmp_path, monkeypatch
):
    trainer(*arguments(data, tmp_path / "whole")).ok()

    learn = InterpolationRun._learn

    def stop_after_two(run, pool):
        learn(run, pool)
        if run.step == 2:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(InterpolationRun, "_learn", stop_after_two)
    assert "2 steps are saved" in trainer(*arguments(data, tmp_path / "parts")).err
    trainer(*arguments(data, tmp_path / "parts")).ok()
    torch.testing.assert_close(
        weights(tmp_path / "parts"), weights(tmp_path / "whole"), rtol=0, atol=0
    )

    graph = tmp_path / "parts/between.onnx"
    assert json.loads(onnx.load(graph).metadata_props[0].value)["steps"] == 4
    network = InterpolationNetwork()
    network.load_state_dict(weights(tmp_path / "parts"))
    pair = film_pairs(np.random.default_rng(0), Library.scan([data]))[1]
    inputs = {
        name: (pair[name][1] if name in OF_INSTANTS else pair[name]).astype(np.float32)
        for name in INPUTS
    }
    with torch.no_grad():
        drawing = network(*(torch.from_numpy(each)[None] for each in inputs.values()))
    for ran, learned in zip(FlowNetwork((SIDE, SIDE), graph).predict(inputs), drawing, strict=True):
        assert ran == pytest.approx(learned[0].numpy(), abs=0.01)

    assert "another recipe" in trainer(*arguments(data, tmp_path / "parts"), "--clips", 2).err


def test_a_strangers_graph_is_kept(trainer, data, tmp_path):
    (tmp_path / "between.onnx").write_text("mine")
    assert "not from this run" in trainer(*arguments(data, tmp_path)).err
    assert (tmp_path / "between.onnx").read_text() == "mine"
