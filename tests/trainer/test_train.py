import json
import os
import signal
from itertools import product

import pytest
import torch
from safetensors.torch import load_file, save_file

import evlive
from evlive.files.staging import locked
from evlive.models.card import Model
from evlive.models.catalogue import NETWORKS, SCALES, SIZES, find_model, shipped_models
from evlive.models.networks.building import load_network, shape_of
from tests.support.commands import finish, python
from tests.support.files import filmed
from tests.support.networks import TINY, as_clip, encoded, network
from trainer.checkpoint import load_checkpoint
from trainer.cli import EVERYTHING
from trainer.learner import Learner
from trainer.recipe import RECIPES, load_recipe, recipe_names
from trainer.transfer import inherit

SMALL = """
steps = 16
batch = 2
crop = 32
frames = 2
[model]
architecture = "evtexture++"
size = "live"
scale = 2
[optimiser]
learning_rate = 2e-3
warmup_steps = 10
[data]
clip_side = 36
clip_frames = 6
pool_clips = 4
clips_per_step = 0.5
validation_clips = 2
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    return tmp_path / "small.toml"


def weights(runs):
    return load_checkpoint(runs / "small/checkpoint.safetensors")["network"]


def test_every_model_that_can_be_asked_for_has_a_valid_recipe():
    for name, size, scale in product(NETWORKS, SIZES, SCALES):
        model = load_recipe(f"{NETWORKS[name].prefix}-{size}-x{scale}").model
        assert (model.architecture, model.size, model.scale) == (name, size, scale)
    assert set(EVERYTHING) == {model.folder.name for model in shipped_models()}
    order = list(EVERYTHING)
    for name in recipe_names():
        model = load_recipe(name).model
        assert shape_of(model.architecture, model.size, model.shape)
        assert not model.start_from or order.index(model.start_from) < order.index(name)


def test_training_gives_a_model_that_beats_bicubic_with_logs(trainer, recipe, data, take, tmp_path):
    recipe.write_text(SMALL.replace("validation_clips = 2", "validation_clips = 8"))
    trainer("train", recipe, "--data", data, "-o", tmp_path, "--steps", 60).ok()
    model = Model.open(tmp_path / "small/model")
    gains = model.card.training["validation_gain_db"]
    assert gains["mean"] > 0.3
    assert gains["slow"] > 0.15  # nothing is deblurred there, so this gain is the network's own
    assert str(tmp_path) not in json.dumps(model.card.training)
    assert next(evlive.upscale(take, model.folder)).image.shape == (96, 128)
    assert list((tmp_path / "small/logs").iterdir())


def test_a_stopped_run_keeps_its_steps_and_resumes_exactly_whoever_films(
    trainer, recipe, data, tmp_path, monkeypatch
):
    words = "train", recipe, "--data", data, "--steps", 30
    trainer(*words, "-o", tmp_path / "whole", "--workers", 1).ok()
    learn = Learner.learn

    def signalled(self, batch, step, progress):
        if step == 15:
            signal.raise_signal(signal.SIGTERM)
        return learn(self, batch, step, progress)

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "learn", signalled)
        stopped = trainer(*words, "-o", tmp_path / "broken", "--workers", 0)
        stopped.refused("16 steps are saved", status=130)
        trainer(*words, "-o", tmp_path / "broken", "--workers", 0).ok()
    whole, resumed = weights(tmp_path / "whole"), weights(tmp_path / "broken")
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    trainer(*words, "--data", data / "000", "-o", tmp_path / "broken").refused("data")
    recipe.write_text(SMALL.replace("batch = 2", "batch = 3"))
    trainer(*words, "-o", tmp_path / "broken").refused("another recipe")


def test_a_run_replaces_its_own_model_and_nobody_elses(trainer, recipe, data, tmp_path):
    words = "train", recipe, "--data", data, "-o", tmp_path, "--steps"
    model = tmp_path / "small/model"
    model.mkdir(parents=True)
    (model / "notes.txt").write_text("mine")
    (model / "card.json").write_text("mine")
    trainer(*words, 1).refused("not from this run")
    assert (model / "card.json").read_text() == "mine"
    (model / "card.json").unlink()
    for steps in 1, 2:
        trainer(*words, steps).ok()
        assert Model.open(model).card.training["steps"] == steps
    assert (model / "notes.txt").read_text() == "mine"


def test_a_busy_folder_a_foreign_checkpoint_and_no_data_are_refused(
    trainer, recipe, data, tmp_path
):
    words = "train", recipe, "-o", tmp_path
    trainer(*words).refused("--data")
    with locked(tmp_path / "small"):
        trainer(*words, "--data", data).refused("another run")
    (tmp_path / "small").mkdir()
    save_file({"weight": torch.ones(1)}, tmp_path / "small/checkpoint.safetensors")
    trainer(*words, "--data", data).refused("not from evlive-train")
    assert list(load_file(tmp_path / "small/checkpoint.safetensors")) == ["weight"]


def test_a_picture_that_a_worker_cannot_read_is_named_in_one_line(trainer, recipe, tmp_path):
    (tmp_path / "data").mkdir()
    for name in "ab":
        (tmp_path / f"data/{name}.jpg").write_text("no picture")
    refusal = trainer("train", recipe, "--data", tmp_path / "data", "-o", tmp_path, "--workers", 1)
    refusal.refused("a.jpg is not a picture")
    assert "Traceback" not in refusal.err


def test_two_processes_train_one_model_on_a_bare_server_within_a_budget(recipe, data, tmp_path):
    absent = [
        "openvino",
        "dv_processing",
        "PyQt6",
        "av",
        "lz4",
        "zstandard",
        "flatbuffers",
        "yaml",
        "tensorboard",
        "platformdirs",
    ]
    (tmp_path / "bare.py").write_text(
        "import sys\nsys.path.insert(0, "
        f"'.')\nsys.modules.update(dict.fromkeys({absent}))\nfrom trainer.cli import "
        "main\nsys.exit(main())"
    )
    launch = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    )
    words = (
        "train",
        recipe,
        "--data",
        data,
        "-o",
        tmp_path,
        "--steps",
        10**6,
        "--minutes",
        0.03,
        "--workers",
        0,
    )
    finish(
        python(*launch, tmp_path / "bare.py", *words, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    ).ok()
    first, second = load_checkpoint(tmp_path / "small/checkpoint.safetensors")["members"]
    assert first["lanes"] != second["lanes"]
    assert 0 < Model.open(tmp_path / "small/model").card.training["steps"] < 10**6


def test_the_published_recipes_train_with_their_own_degradation(trainer, data, tmp_path):
    spynet = network("basicvsr", "paper", 4, TINY | {"colours": 3}, stirred=0.01)[0].spynet
    save_file(dict(spynet.named_parameters()), tmp_path / "spynet.safetensors")
    shape = "".join(f"{key} = {value}\n" for key, value in (TINY | {"colours": 3}).items())
    for name in "basicvsr-paper-x4", "evtexture-plugin-x4", "evtexture-paper-x8":
        text = (RECIPES / f"{name}.toml").read_text().replace("= 64", "= 16").replace("= 15", "= 3")
        text = text.replace('"spynet.', f'"{tmp_path}/spynet.').replace('"runs/', f'"{tmp_path}/')
        (tmp_path / f"{name}.toml").write_text(
            text.replace("[data]", f"[model.shape]\n{shape}[data]\nvalidation_clips = 1")
        )
        trainer(
            "train", tmp_path / f"{name}.toml", "--data", data, "-o", tmp_path, "--steps", 2
        ).ok()
        trained = load_file(tmp_path / name / "model/weights.safetensors")
        prefix = "backbone." * ("plugin" in name)
        assert all(
            torch.equal(trained[f"{prefix}spynet.{key}"], each.half())
            for key, each in spynet.state_dict().items()
        )


@pytest.mark.parametrize(
    ("name", "changes"),
    [("evtexture++", {"aligner": False, "oversampled": False}), ("efsr-net", {})],
)
def test_a_larger_size_starts_where_its_source_is(name, changes):
    source = find_model(name, 4, "live")
    clip = as_clip(encoded(filmed(frames=3), source.card.recipe))
    expected = load_network(source).run_clip(clip)[0][0]
    kept = {key: source.card.shape[key] for key in {"memory_kept"} & source.card.shape.keys()}
    larger = network(name, "base", 4, changes | kept)[0]
    inherit(larger.eval(), source)
    assert torch.allclose(larger.run_clip(clip)[0][0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("batch", "bach", "unknown key bach"),
        ("= 16", '= "many"', "steps must be"),
        ("pool_clips = 4", "pool_clips = 1_000_000_000", "lower data.pool_clips"),
        ("scale = 2", "scale = 3", "2, 4, 8"),
        ("= 36", "= 35", "multiples of 4"),
        ("[data]", "[model.shape]\nwidth = 3\n[data]", "shape.width"),
    ],
)
def test_a_bad_recipe_names_its_key(trainer, recipe, data, tmp_path, old, new, cause):
    recipe.write_text(SMALL.replace(old, new))
    trainer("train", recipe, "--data", data, "-o", tmp_path).refused(cause)
