import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import evlive
from evlive.errors import EvliveError
from evlive.models.card import Model
from evlive.models.catalogue import SHIPPED, find_model, shipped_models
from evlive.models.migrations import migrated
from evlive.models.networks.building import load_network, shape_of
from tests.support.files import pngs
from tests.support.networks import as_clip, levels, network
from trainer.packaging import write_model
from trainer.recipe import ModelRecipe, recipe_names

# These are tiny, untrained, and written by their releases.
VERSION_1, VERSION_2 = (Path(__file__).with_name(f"version{number}") for number in (1, 2))


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "efsr-live-x4", tmp_path / "mine")


def steps_of_all_stages(stage):
    return stage.get("steps", 0) + steps_of_all_stages(stage.get("started_from")) if stage else 0


def test_the_shipped_models_are_small_trained_and_credited():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 15e6
    for model in shipped_models():
        weights = load_file(model.folder / "weights.safetensors")
        assert {each.dtype for each in weights.values()} == {np.dtype(np.float16)}
        assert steps_of_all_stages(model.card.training) > 10_000 and model.card.training["credits"]
        assert model.folder.name in recipe_names()
    assert find_model("evtexture++", None, None).name == "evtexture++ live x4"


@pytest.mark.parametrize("name", ["evtexture++", "efsr-net"])
def test_x2_is_the_x4_result_averaged(name, take):
    for half, whole in zip(*(evlive.upscale(take, name, scale) for scale in (2, 4)), strict=True):
        averaged = cv2.resize(whole.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        assert cv2.absdiff(half.image, averaged).mean() < 0.3


def test_a_folder_of_version_1_runs_at_its_own_scale(app, take, tmp_path):
    export = "export", take, "-o", tmp_path / "out", "--model", VERSION_1
    app(*export, "--scale", 4).refused("has scale 2")
    app(*export, "--sharpen", 1).refused("cannot sharpen")
    app(*export).ok()  # which includes its self-check
    assert pngs(tmp_path / "out")[0].shape == (96, 128)


def test_a_folder_of_version_2_runs_without_deblurring(app, take, tmp_path):
    assert not Model.open(VERSION_2).card.recipe.deblurring
    app("export", take, "-o", tmp_path / "out", "--model", VERSION_2, "--sharpen", 1).ok()
    assert pngs(tmp_path / "out")[0].shape == (96, 128)


@pytest.mark.parametrize("folder", [VERSION_1, VERSION_2], ids=lambda folder: folder.name)
def test_earlier_weights_give_their_stored_result_in_torch(folder):
    stored = load_file(folder / "self-check.safetensors")
    expected = stored.pop("result")
    steps = [{name: each[t].astype(np.float32) for name, each in stored.items()} for t in range(3)]
    images, _ = load_network(Model.open(folder)).run_clip(as_clip(steps))
    folded = torch.pixel_unshuffle(images[0], 4).permute(0, 2, 3, 1)
    assert np.abs(levels(folded) - expected).max() <= 1


@pytest.mark.parametrize(
    ("architecture", "other_forms_keys"),
    [
        ("evtexture++", {"flow": "spynet", "memory_scale": 2, "memory_kept": 0.95}),
        ("efsr-net", {"compact": False}),
    ],
)
def test_a_paper_size_of_version_1_keeps_its_shape(architecture, other_forms_keys):
    shape = shape_of(architecture, "paper")
    old = {key: shape[key] for key in shape if key != "form"} | other_forms_keys
    assert migrated({"architecture": architecture, "shape": old}, 1)["shape"] == shape


def test_writing_a_model_replaces_only_an_earlier_one(copy):
    built, shape = network("efsr-net", "live", 2, {"channels": 4})
    recipe = ModelRecipe("efsr-net", "live", 2)
    (copy / "notes.txt").write_text("mine")
    assert write_model(built, recipe, shape, {}, copy).card.scale == 2
    assert (copy / "notes.txt").read_text() == "mine"
    assert not (copy / "step-halved.onnx").exists()
    (copy / "weights.safetensors").write_text("another program's")
    with pytest.raises(EvliveError, match="is in the way"):
        write_model(built, recipe, shape, {}, copy)


def test_a_size_without_weights_says_how_to_train_it(app, take, tmp_path):
    app("export", take, "-o", tmp_path / "out", "--size", "paper").refused(
        "evlive-train train evtexture-paper-x4"
    )
    app("export", take, "-o", tmp_path / "out", "--model", "esrgan").refused(
        "no model esrgan", "efsr-net"
    )


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("step.onnx", lambda data: data[:-1], "step.onnx does not match"),
        ("weights.safetensors", None, "no weights.safetensors"),
        ("card.json", lambda data: data[:99], "damaged"),
        (
            "card.json",
            lambda data: json.dumps(json.loads(data) | {"scale": "two"}).encode(),
            "scale must be",
        ),
        (
            "card.json",
            lambda data: json.dumps(json.loads(data) | {"format_version": 3, "novel": 1}).encode(),
            "newer",
        ),
    ],
)
def test_a_damaged_or_newer_folder_is_refused_by_name(
    app, take, copy, tmp_path, name, change, cause
):
    (copy / name).write_bytes(change((copy / name).read_bytes())) if change else (
        copy / name
    ).unlink()
    app("export", take, "-o", tmp_path / "out", "--model", copy).refused("mine", cause)
