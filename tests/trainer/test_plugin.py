import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import evlive
from evlive.models.networks.basicvsr import Plugin
from evlive.models.networks.evtexture import EvTextureShape
from evlive.models.networks.spynet import SpyNet
from tests.support.files import texture
from trainer.recipe import RECIPES, load_recipe

BACKBONE, PLUGIN = "basicvsr-small-x4", "evtexture-plugin-small-x4"


@pytest.mark.parametrize("shift", [(0, 0), (2, -1), (-13, 6)])
def test_the_flow_without_weights_finds_a_shift_to_a_tenth_of_a_pixel(shift):
    def view(x, y):
        part = texture()[100 - y : 292 - y, 100 - x : 292 - x]
        return torch.from_numpy(cv2.resize(part, (48, 48), interpolation=cv2.INTER_AREA))

    flow = SpyNet(1, 4, ())(view(0, 0)[None, None], view(*shift)[None, None])
    np.testing.assert_allclose(flow[0].flatten(1).median(1).values, np.divide(shift, 4), atol=0.1)


def test_an_untrained_plug_in_changes_nothing():
    plugin = Plugin(EvTextureShape(colours=1, channels=4, fusion_blocks=1, unet_widths=(4, 4)))
    features, previous, flow, frame, voxels = torch.rand(1, 16, 8, 8).split([4, 4, 2, 1, 5], 1)
    inputs = {"frame": frame, "voxels": voxels}
    assert torch.equal(plugin.refined(features, previous, flow, inputs), features)


def test_the_small_pair_is_scored_on_the_same_clips():
    assert load_recipe(BACKBONE).data == load_recipe(PLUGIN).data


def test_one_command_trains_the_small_pair_and_keeps_the_backbone(trainer, data, take, tmp_path):
    for name in BACKBONE, PLUGIN:
        text = (RECIPES / f"{name}.toml").read_text()
        for old, new in ("clips = 96", "clips = 1"), ("= 12", "= 3"), ("frames = 8", "frames = 2"):
            text = text.replace(old, new)
        (tmp_path / f"{name}.toml").write_text(text)
    recipes, runs = sorted(tmp_path.glob("*-x4.toml")), tmp_path / "elsewhere"
    trainer("train", *recipes, "--data", data, "-o", runs, "--steps", 2).ok()
    backbone, plugin = (
        load_file(runs / name / "model/weights.safetensors") for name in (BACKBONE, PLUGIN)
    )
    frozen = [name for name in backbone if not name.startswith("upsampler")]
    assert frozen and all(
        torch.equal(plugin[f"backbone.{name}"], backbone[name]) for name in frozen
    )
    assert plugin["refinement.weight"].any()
    results = list(evlive.upscale(take, model=runs / PLUGIN / "model"))
    assert np.abs(results[-1].image.mean() - results[-1].original.image.mean()) < 2
