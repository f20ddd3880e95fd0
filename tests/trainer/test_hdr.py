import json
import signal
from dataclasses import asdict
from functools import partial

import numpy as np

import evlive
from evlive.engine.hdr.stage import SHIPPED
from tests.support.files import filmed, read, sweep, write
from trainer.hdr import task
from trainer.learner import Learner


def test_a_stopped_run_resumes_exactly_and_gives_a_model_that_is_used(
    trainer, data, tmp_path, monkeypatch
):
    monkeypatch.setattr(task, "HdrRecipe", partial(task.HdrRecipe, batch=2, frames=2, turns=2))
    train = partial(
        trainer, "hdr", "--data", data, "--clips", 2, "--steps", 4, "--workers", 0, "-o"
    )
    train(tmp_path / "whole").ok()
    learn = Learner.learn

    def stop_after_two(learner, batch, step, progress):
        learn(learner, batch, step, progress)
        if step == 1:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Learner, "learn", stop_after_two)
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


def test_the_shipped_weights_come_from_the_default_recipe():
    recipe = json.loads((SHIPPED / "card.json").read_text())["training"]["recipe"]
    assert recipe == json.loads(json.dumps(asdict(task.HdrRecipe())))


def test_simulate_can_overexpose(trainer, data, tmp_path):
    words = "--sensor", "32x24", "--frames", 2, "--gain", 20
    trainer("simulate", data / "photo-0.png", "-o", tmp_path / "a.aedat4", *words).ok()
    frames, events, _ = read(tmp_path / "a.aedat4")
    assert frames[0].image.min() == 255 and len(events) > 100
