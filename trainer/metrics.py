"""Measures of quality, on grey uint8 images."""

import cv2
import numpy as np

from evlive.packets import Array

PEAK = 255
MAX_PSNR = 100.0  # stands for identical images, so that means stay finite
SSIM_WINDOW, SSIM_SIGMA = 11, 1.5


def psnr(image: Array, truth: Array) -> float:
    error = np.mean((image.astype(float) - truth) ** 2)
    return float(10 * np.log10(PEAK**2 / error)) if error else MAX_PSNR


def ssim(image: Array, truth: Array) -> float:
    """Wang et al. (2004), with their Gaussian window."""

    def mean(values: Array) -> Array:
        edge = SSIM_WINDOW // 2
        return cv2.GaussianBlur(values, (SSIM_WINDOW, SSIM_WINDOW), SSIM_SIGMA)[
            edge:-edge, edge:-edge
        ]

    a, b = image.astype(float), truth.astype(float)
    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    luminance = (2 * product + (0.01 * PEAK) ** 2) / (squares + (0.01 * PEAK) ** 2)
    structure = (2 * (mean(a * b) - product) + (0.03 * PEAK) ** 2) / (
        mean(a * a + b * b) - squares + (0.03 * PEAK) ** 2
    )
    return float(np.mean(luminance * structure))


def tof(images: tuple[Array, Array], truths: tuple[Array, Array]) -> float:
    """Chu et al. (2020): how far the flow between two images is from the true one, in pixels."""
    ours, true = (
        cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 3, 15, 3, 5, 1.2, 0)
        for before, after in (images, truths)
    )
    return float(np.linalg.norm(ours - true, axis=2).mean())


def tcc(images: tuple[Array, Array], truths: tuple[Array, Array]) -> float:
    """Chi et al. (2020): the SSIM between what changed in two images and what truly did."""
    return ssim(cv2.absdiff(*images), cv2.absdiff(*truths))


def texture_magnitude(image: Array) -> float:
    """EvTexture++ equation 14, for one frame."""
    levels = image / PEAK
    return float(10 * np.sqrt(np.mean((levels - cv2.GaussianBlur(levels, (5, 5), 1.5)) ** 2)))
