import json

import cv2
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from evlive.errors import EvliveError
from tests.support.files import sweep, truth_of
from trainer import metrics
from trainer.losses import make_loss

GROUND_TRUTH = truth_of(sweep(), 0)
BLURRED = cv2.GaussianBlur(GROUND_TRUTH, (0, 0), 2)


def test_psnr_and_ssim_are_scikit_images():
    assert metrics.psnr(BLURRED, GROUND_TRUTH) == pytest.approx(
        peak_signal_noise_ratio(GROUND_TRUTH, BLURRED)
    )
    theirs = structural_similarity(
        GROUND_TRUTH, BLURRED, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.ssim(BLURRED, GROUND_TRUTH) == pytest.approx(theirs, abs=1e-9)


def test_temporal_measures_and_texture_tell_better_from_worse():
    moving, frozen = (GROUND_TRUTH, truth_of(sweep(0.25), 1)), (GROUND_TRUTH, GROUND_TRUTH)
    assert (metrics.tof(moving, moving), metrics.tcc(moving, moving)) == (0, 1)
    assert (
        metrics.tof(frozen, moving) == pytest.approx(1, abs=0.15)
        and metrics.tcc(frozen, moving) < 0.7
    )
    assert metrics.texture_magnitude(GROUND_TRUTH) > 2 * metrics.texture_magnitude(BLURRED) > 0


def test_the_lpips_loss_ranks_blur_and_has_a_gradient():
    try:
        loss = make_loss("l1+lpips", 1, torch.device("cpu"))
    except EvliveError as error:
        if "did not download" not in str(error):
            raise
        pytest.skip(str(error))
    ground_truth, slight, heavy = (
        torch.tensor(each[:64, :64] / 255).float()[None, None]
        for each in (GROUND_TRUTH, BLURRED, cv2.blur(GROUND_TRUTH, (15, 15)))
    )
    assert (
        loss(ground_truth, ground_truth)
        == 0
        < (slight - ground_truth).abs().mean() + 0.02
        < loss(slight.requires_grad_(), ground_truth)
        < loss(heavy, ground_truth)
    )
    assert torch.autograd.grad(loss(slight, ground_truth), slight)[0].isfinite().all()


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
