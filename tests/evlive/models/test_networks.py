import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

import evlive
from evlive.backends.precision import narrowed
from evlive.backends.tensorrt.engines import build_plan
from evlive.engine.methods.look_ahead import CHUNK_FRAMES, LOOK_AHEAD_FRAMES
from evlive.models.graphs import fixed_onnx
from evlive.models.networks.geometry import FoldedBicubic, warp, warp_folded
from evlive.models.signature import Signature
from tests.support.files import bicubic, filmed, psnr, sweep, truth_of, write
from tests.support.networks import TINY, as_clip, encoded, levels, network
from trainer.losses import charbonnier
from trainer.packaging import export_graph, write_model
from trainer.recipe import ModelRecipe

RATES = {"evtexture++": 3e-4, "efsr-net": 1e-3, "basicvsr": 3e-4, "evtexture++-plugin": 5e-4}


def learn(built, clip, ground_truth, steps, rate):
    optimiser, losses = (
        torch.optim.Adam([each for each in built.parameters() if each.requires_grad], rate),
        [],
    )
    for _ in range(steps):
        loss = charbonnier(
            built.run_clip(clip)[0][..., : ground_truth.shape[-2], : ground_truth.shape[-1]],
            ground_truth,
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def truth_tensor(scene, frames):
    return torch.from_numpy(np.stack([scene.ground_truth(index) for index in range(frames)]))[
        None, :, None
    ]


@pytest.mark.parametrize(("scale", "fold"), [(2, 1), (4, 2), (8, 1)])
def test_the_folded_bicubic_is_opencvs(scale, fold):
    image = torch.rand(1, 1, 8, 10, generator=torch.Generator().manual_seed(0))
    ours = F.pixel_shuffle(FoldedBicubic(scale, fold, 1)(image), scale * fold)
    np.testing.assert_allclose(ours[0, 0], bicubic(image[0, 0].numpy(), scale), atol=1e-5)


def test_warps_fetch_from_where_the_flow_points():
    image, flow = torch.arange(192.0).view(1, 1, 12, 16), torch.tensor([1.0, -1.0]).view(1, 2, 1, 1)
    assert torch.allclose(
        warp(image, flow.expand(1, 2, 12, 16))[..., 1:, :-1], image[..., :-1, 1:], atol=1e-3
    )
    folded = F.pixel_shuffle(warp_folded(image, flow.expand(1, 2, 3, 4), 4), 4)
    assert torch.allclose(folded[..., 4:, :-4], image[..., :-4, 4:], atol=1e-3)


@pytest.mark.parametrize(("architecture", "millions"), [("evtexture++", 10.15), ("basicvsr", 6.29)])
def test_the_published_sizes_have_the_published_number_of_parameters(architecture, millions):
    built, _ = network(architecture, "paper", 4)
    assert sum(each.numel() for each in built.parameters()) / 1e6 == pytest.approx(
        millions, abs=0.02
    )


@pytest.mark.parametrize("architecture", RATES)
def test_a_published_size_learns_a_tiny_clip_and_compiles(architecture, tmp_path):
    built, _ = network(architecture, "paper", 4)
    size, frames = ((16, 16), 1) if architecture == "efsr-net" else ((32, 32), 2)
    scene, dimmed = sweep(size=size), sweep(size=size, gain=0.8)  # a fault that few steps can mend
    clip = as_clip(encoded(filmed(dimmed, frames, size=size), built.recipe, size))
    frozen = {
        name: each.clone() for name, each in built.named_parameters() if not each.requires_grad
    }
    losses = learn(built, clip, truth_tensor(scene, frames), 6, RATES[architecture])
    assert min(losses) < 0.8 * losses[0]
    assert bool(frozen) == ("plugin" in architecture)
    assert all((built.get_parameter(name) == each).all() for name, each in frozen.items())
    export_graph(built.eval(), tmp_path / "step.onnx")
    save_file(built.state_dict(), tmp_path / "weights.safetensors")
    graph = fixed_onnx(tmp_path / "step.onnx", Signature.of(built, (346, 260)))
    tensorrt_rtx = pytest.importorskip("tensorrt_rtx")
    assert build_plan(tensorrt_rtx, narrowed(graph, "fp16").SerializeToString(), "SM89")


@pytest.mark.parametrize("scale", [2, 8])
@pytest.mark.parametrize("architecture", ["evtexture++", "evtexture++-plugin"])
def test_both_directions_and_the_events_reach_the_output(architecture, scale):
    built, _ = network(architecture, "paper", scale, TINY | {"colours": 3}, stirred=0.05)
    clip = as_clip(encoded(filmed(sweep(3), 3), built.recipe))
    inputs = [clip[0]["frame"], clip[2]["frame"], clip[1]["voxels"]]
    for each in inputs:
        each.requires_grad_()
    images, _ = built.run_clip(clip)
    assert images.shape == (1, 3, 3, 48 * scale, 64 * scale)
    assert all(each.abs().sum() > 0 for each in torch.autograd.grad(images[:, 1].sum(), inputs))


def test_export_in_chunks_scores_as_the_whole_clip_at_once(tmp_path):
    (built, shape), scene, frames = (
        network("evtexture++", "paper", 4, TINY, stirred=0.08),
        sweep(size=(24, 24)),
        2 * CHUNK_FRAMES + LOOK_AHEAD_FRAMES + 3,
    )
    packets = filmed(scene, frames, size=(24, 24))
    clip = as_clip(encoded(packets, built.recipe, (24, 24)))
    learn(built, clip[:4], truth_tensor(scene, 4), 15, 4e-3)
    model = write_model(
        built, ModelRecipe("evtexture++", "paper", 4), shape, {}, tmp_path / "model"
    )
    chunked = np.array(
        [
            each.image
            for each in evlive.upscale(
                write(tmp_path / "a.aedat4", packets, (24, 24)), model.folder
            )
        ]
    )
    with torch.no_grad():
        whole = levels(built.run_clip(clip)[0][0, :, 0]).astype(np.uint8)
    ours, at_once = (
        np.mean([psnr(image, truth_of(scene, k)) for k, image in enumerate(each)])
        for each in (chunked, whole)
    )
    assert len(chunked) == frames and abs(ours - at_once) < 0.05
    assert psnr(chunked[20], whole[20]) > 50 > psnr(chunked[20], bicubic(packets[40].image))
