import json
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import evlive
from evlive.engine.hdr import inputs
from evlive.engine.hdr.stage import SHIPPED
from tests.support.files import filmed, read, sweep, write
from trainer.hdr import task
from trainer.hdr.flow import BatchFlow

BRIEFLY = "--clips", 2, "--batch", 2, "--workers", 0


@pytest.fixture
def tiny_clips(monkeypatch):
    tiny = partial(task.HdrRecipe, frames=2, parts=2, turns=2, side=32)
    monkeypatch.setattr(task, "HdrRecipe", tiny)


def test_a_stopped_run_resumes_exactly_and_gives_a_model_that_is_used(
    trainer, data, tmp_path, interrupt_after, tiny_clips
):
    train = partial(trainer, "hdr", "--data", data, *BRIEFLY, "--steps", 4, "-o")
    train(tmp_path / "whole").ok()
    interrupt_after(2)
    assert "2 steps are saved" in train(tmp_path / "parts").err
    assert "--hdr-model" in train(tmp_path / "parts").ok().err
    whole, parts = ((tmp_path / run / "model/card.json").read_text() for run in ("whole", "parts"))
    assert whole == parts

    bright = write(tmp_path / "a.aedat4", filmed(sweep(2, gain=4)))
    shipped, trained = (
        [each.image for each in evlive.upscale(bright, "bicubic", hdr=True, hdr_model=model)]
        for model in (None, tmp_path / "parts/model")
    )
    assert not np.array_equal(trained, shipped)


def test_a_run_can_start_from_a_model_and_its_card_says_so(trainer, data, tmp_path, tiny_clips):
    train = partial(trainer, "hdr", "--data", data, *BRIEFLY, "--steps", 1, "-o", tmp_path / "run")
    train("--start-from", tmp_path / "missing").refused("missing")
    train("--start-from", SHIPPED).ok()
    model = tmp_path / "run/model"
    ancestor = dict(training_of(model)["started_from"])
    assert ancestor.pop("model").startswith("hdr ") and ancestor == training_of(SHIPPED)
    before, after = (load_file(each / "weights.safetensors") for each in (SHIPPED, model))
    for name, weight in before.items():
        assert np.allclose(after[name][tuple(map(slice, weight.shape))], weight, atol=0.003)
    train().refused("another recipe")


def training_of(model):
    return json.loads((model / "card.json").read_text())["training"]


def test_the_shipped_weights_come_from_the_default_recipe_at_their_own_size():
    recipe = training_of(SHIPPED)["recipe"]
    size = {name: recipe[name] for name in ("steps", "batch", "clips")}
    assert recipe == json.loads(json.dumps(asdict(task.HdrRecipe(**size))))


@pytest.mark.parametrize("speed, gain, moved", [(0.7, 1, 0), (4, 12, 1)])
def test_training_has_the_flow_of_the_engine(speed, gain, moved):
    size = 64, 64
    scene = sweep(speed, size, gain)
    before, now = (np.log(scene.irradiance(time))[None] for time in (0, 1))
    frame = inputs.frame_planes(np.uint8(255 * scene.irradiance(1).clip(0, 1)), 255)
    guess = np.random.default_rng(0).normal(0, 0.3, (4, 4, 2)).astype(np.float32)
    planes = {"events": now - before, "frame": frame, "moving": np.full((1, 8, 8), moved, "f4")}
    expected = inputs.flow_to(before[0], planes, guess)
    arguments = before, *planes.values(), guess.transpose(2, 0, 1)
    batch_flow = BatchFlow(64, torch.device("cpu"))
    flow = batch_flow(*(torch.from_numpy(each)[None] for each in arguments))
    assert np.abs(expected).mean() > speed / 6
    assert np.allclose(batch_flow.dense(flow)[0], inputs.dense(expected, size), atol=0.01)


def test_simulate_can_overexpose(trainer, data, tmp_path):
    words = "--sensor", "32x24", "--frames", 2, "--gain", 20
    trainer("simulate", data / "photo-0.png", "-o", tmp_path / "a.aedat4", *words).ok()
    frames, events, _ = read(tmp_path / "a.aedat4")
    assert frames[0].image.min() == 255 and len(events) > 100
