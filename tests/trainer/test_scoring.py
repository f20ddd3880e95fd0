import json

import cv2
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from evlive.calibration_files.sensor import SensorCalibration
from evlive.errors import EvliveError
from evlive.models.card import Model
from evlive.models.catalogue import find_model
from evlive.models.networks.building import load_network
from tests.support.files import filmed, pngs, psnr, read, sweep, truth_of, write
from trainer import finetune, metrics
from trainer.losses import make_loss
from trainer.packaging import write_model
from trainer.recipe import DataRecipe, ModelRecipe

TRUTH = truth_of(sweep(), 0)
BLURRED = cv2.GaussianBlur(TRUTH, (0, 0), 2)


def test_psnr_and_ssim_are_scikit_images():
    assert metrics.psnr(BLURRED, TRUTH) == pytest.approx(peak_signal_noise_ratio(TRUTH, BLURRED))
    theirs = structural_similarity(
        TRUTH, BLURRED, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.ssim(BLURRED, TRUTH) == pytest.approx(theirs, abs=1e-9)


def test_temporal_measures_and_texture_tell_better_from_worse():
    moving, frozen = (TRUTH, truth_of(sweep(0.25), 1)), (TRUTH, TRUTH)
    assert (metrics.tof(moving, moving), metrics.tcc(moving, moving)) == (0, 1)
    assert (
        metrics.tof(frozen, moving) == pytest.approx(1, abs=0.15)
        and metrics.tcc(frozen, moving) < 0.7
    )
    assert metrics.texture_magnitude(TRUTH) > 2 * metrics.texture_magnitude(BLURRED) > 0


def test_the_lpips_loss_ranks_blur_and_has_a_gradient():
    try:
        loss = make_loss("l1+lpips", torch.device("cpu"))
    except EvliveError as error:
        if "did not download" not in str(error):
            raise
        pytest.skip(str(error))
    truth, slight, heavy = (
        torch.tensor(each[:64, :64] / 255).float()[None, None, None]
        for each in (TRUTH, BLURRED, cv2.blur(TRUTH, (15, 15)))
    )
    assert (
        loss(truth, truth)
        == 0
        < (slight - truth).abs().mean() + 0.02
        < loss(slight.requires_grad_(), truth)
        < loss(heavy, truth)
    )
    assert torch.autograd.grad(loss(slight, truth), slight)[0].isfinite().all()


def test_a_simulated_photo_is_evaluated_beside_bicubic(trainer, data, tmp_path):
    words = (
        "simulate",
        data / "photo-0.png",
        "-o",
        tmp_path / "clips/one",
        "--sensor",
        "48x40",
        "--frames",
        5,
    )
    trainer(*words).ok()
    trainer(*words).refused("exists")
    table = (
        trainer("evaluate", tmp_path / "clips", "--no-lpips", "-o", tmp_path / "scores").ok().out
    )
    scores = json.loads((tmp_path / "scores/scores.json").read_text())["clips"]["clips/one"]
    assert all(
        scores["model"][key] > scores["bicubic"][key] for key in ("psnr", "ssim", "tcc", "texture")
    )
    assert (
        f"{scores['bicubic']['psnr']:.2f}" in table
        and cv2.imread(str(tmp_path / "scores/crops.png")).std() > 5
    )


def test_a_video_is_simulated_with_a_measured_sensor(trainer, tmp_path):
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (256, 192), False
    )
    for index in range(4):
        video.write(truth_of(sweep(2), index))
    video.release()
    (tmp_path / "fine.json").write_text(SensorCalibration("", (64, 48), 0.1, 0.1).to_json())
    for name, options in ("usual", []), ("fine", ["--calibration", tmp_path / "fine.json"]):
        trainer(
            "simulate",
            tmp_path / "a.avi",
            "-o",
            tmp_path / f"{name}.aedat4",
            "--sensor",
            "64x48",
            *options,
        ).ok()
    (frames, events, _), truths = read(tmp_path / "usual.aedat4"), pngs(tmp_path / "usual-truth")
    assert len(frames) == len(truths) == 4 and psnr(truths[2], truth_of(sweep(2), 2)) > 30
    assert psnr(cv2.resize(truths[2], (64, 48), interpolation=cv2.INTER_AREA), frames[2].image) > 38
    assert len(read(tmp_path / "fine.aedat4")[1]) > 2 * len(events)


@pytest.mark.parametrize("harmful", [False, True])
def test_finetuning_keeps_new_weights_only_if_nothing_got_worse(
    trainer, tmp_path, monkeypatch, harmful
):
    """The start is a model with a brightness error, which a little training mends."""
    shipped = find_model("efsr-net", 2, "live")
    network = load_network(shipped)
    network.frame_side.reb.bias.data += 0.4 * (not harmful)
    start = write_model(
        network, ModelRecipe("efsr-net", "live", 2), shipped.card.shape, {}, tmp_path / "start"
    )
    monkeypatch.setattr(
        finetune, "DATA", DataRecipe(clip_side=32, clip_frames=3, pool_clips=6, validation_clips=2)
    )
    monkeypatch.setattr(finetune, "LEARNING_RATE", 0.3 if harmful else 2e-3)
    source = write(tmp_path / "a.aedat4", filmed(frames=15, size=(80, 72)), (80, 72))
    said = (
        trainer("finetune", source, "--model", start.folder, "-o", tmp_path / "run", "--steps", 24)
        .ok()
        .err
    )
    assert "the held-back part: " in said and "simulated blur: " in said
    assert (
        ("old weights are kept" in said)
        == harmful
        == (Model.open(tmp_path / "run/model").identity == start.identity)
    )
