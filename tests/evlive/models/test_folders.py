import json
import shutil

import pytest

from evlive.models.catalogue import SHIPPED, find_model, shipped_models
from tests.support.files import pngs
from trainer.recipe import recipe_names


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "efsr-live-x2", tmp_path / "mine")


def test_live_models_are_small_trained_and_credited():
    assert {"evtexture-live-x2", "evtexture-live-x4", "efsr-live-x2", "efsr-live-x4"} <= {
        each.folder.name for each in shipped_models()
    }
    for model in shipped_models():
        assert (
            model.card.size != "live"
            or sum(each.stat().st_size for each in model.folder.iterdir()) < 2e6
        )
        assert model.card.training["steps"] > 1000 and model.card.training["credits"]
        assert model.folder.name in recipe_names()
    assert find_model("evtexture++", None, None).name == "evtexture++ live x4"


def test_a_folder_brings_its_own_scale(app, take, copy, tmp_path):
    app("export", take, "-o", tmp_path / "out", "--model", copy, "--scale", 4).refused(
        "has scale 2"
    )
    app("export", take, "-o", tmp_path / "out", "--model", copy).ok()
    assert pngs(tmp_path / "out")[0].shape == (96, 128)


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
            lambda data: json.dumps(json.loads(data) | {"format_version": 2, "novel": 1}).encode(),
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
