"""Measures of quality, on grey uint8 images."""

import cv2
import numpy as np

from evlive.packets import Array

PEAK = 255
MAX_PSNR = 100.0  # stands for identical images, so that means stay finite
SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
FLAT_PERCENT = 33
STEEP_PERCENTILE = 99
FEATURES = 3000
MIN_MATCHES = 8  # fewer fit some homography by chance


def psnr(image: Array, ground_truth: Array) -> float:
    error = np.mean((image.astype(float) - ground_truth) ** 2)
    return float(10 * np.log10(PEAK**2 / error)) if error else MAX_PSNR


def ssim(image: Array, ground_truth: Array) -> float:
    """Wang et al. (2004), with their Gaussian window."""

    def mean(values: Array) -> Array:
        edge = SSIM_WINDOW // 2
        return cv2.GaussianBlur(values, (SSIM_WINDOW, SSIM_WINDOW), SSIM_SIGMA)[
            edge:-edge, edge:-edge
        ]

    a, b = image.astype(float), ground_truth.astype(float)
    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    luminance = (2 * product + (0.01 * PEAK) ** 2) / (squares + (0.01 * PEAK) ** 2)
    structure = (2 * (mean(a * b) - product) + (0.03 * PEAK) ** 2) / (
        mean(a * a + b * b) - squares + (0.03 * PEAK) ** 2
    )
    return float(np.mean(luminance * structure))


def tof(images: tuple[Array, Array], ground_truths: tuple[Array, Array]) -> float:
    """Chu et al. (2020): how far the flow between two images is from the true one, in pixels."""
    ours, true = (
        cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 3, 15, 3, 5, 1.2, 0)
        for before, after in (images, ground_truths)
    )
    return float(np.linalg.norm(ours - true, axis=2).mean())


def tcc(images: tuple[Array, Array], ground_truths: tuple[Array, Array]) -> float:
    """Chi et al. (2020): the SSIM between what changed in two images and what truly did."""
    return ssim(cv2.absdiff(*images), cv2.absdiff(*ground_truths))


def texture_magnitude(image: Array) -> float:
    """EvTexture++ equation 14, for one frame."""
    levels = image / PEAK
    return float(10 * np.sqrt(np.mean((levels - cv2.GaussianBlur(levels, (5, 5), 1.5)) ** 2)))


def grain(image: Array, plain: Array, scale: int) -> float:
    """Variation finer than a sensor pixel where the scene is flattest, over that of `plain`."""
    steepest_near = cv2.dilate(
        _slopes(plain, 1.5 * scale), np.ones((10 * scale + 1,) * 2, np.uint8)
    )
    flat = steepest_near <= np.percentile(steepest_near, FLAT_PERCENT)
    ours, theirs = ((each - _smoothed(each, scale))[flat].std() for each in (image, plain))
    return _ratio(ours, theirs)


def edges(image: Array, plain: Array, scale: int) -> float:
    """How steep the steepest slopes are, over those of `plain`."""
    ours, theirs = (
        np.percentile(_slopes(each, 0.175 * scale), STEEP_PERCENTILE) for each in (image, plain)
    )
    return _ratio(ours, theirs)


def matches(images: tuple[Array, Array], plain: Array, scale: int) -> int:
    """Count the ORB features of two images that agree with one homography, to a sensor pixel.

    They are found at twice the sensor's resolution, brightened as much as `plain` needs.
    """
    brightening = 0.9 * PEAK / max(float(np.percentile(plain, 99)), 1)
    detector = cv2.ORB.create(FEATURES)
    reduced = (
        cv2.resize(each, None, None, 2 / scale, 2 / scale, cv2.INTER_AREA) for each in images
    )
    (before, known), (after, sought) = (
        detector.detectAndCompute(cv2.convertScaleAbs(each, alpha=brightening), None)
        for each in reduced
    )
    if min(len(before), len(after)) < MIN_MATCHES:
        return 0
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(known, sought)
    if len(pairs) < MIN_MATCHES:
        return 0
    starts = np.array([before[pair.queryIdx].pt for pair in pairs])
    ends = np.array([after[pair.trainIdx].pt for pair in pairs])
    return int(np.count_nonzero(cv2.findHomography(starts, ends, cv2.RANSAC, 2)[1]))


def _smoothed(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def _slopes(image: Array, sigma: float) -> Array:
    smooth = _smoothed(image, sigma)
    return cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1))


def _ratio(ours: float, theirs: float) -> float:
    """Two blank pictures are alike."""
    return float((ours + 1e-3) / (theirs + 1e-3))
