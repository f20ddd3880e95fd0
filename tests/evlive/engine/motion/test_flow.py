import numpy as np

from evlive.engine.motion.flow import denoised


def test_denoising_calms_a_turning_view_and_spares_an_object():
    y, x = np.indices((60, 80), np.float32)
    true = np.stack([1 - 0.01 * y, 0.01 * x])
    true[0, 20:36, 30:46] += 2
    noisy = true + np.random.default_rng(0).normal(0, 0.04, true.shape).astype(np.float32)
    errors = denoised(noisy) - true
    assert errors[:, 8:-8, 56:-8].std() < 0.02
    assert np.abs(errors[:, 20:36, 30:46].mean()) < 0.02
