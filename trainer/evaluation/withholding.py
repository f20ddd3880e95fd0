"""Measures slow motion on any recording: frames are left out, and interpolated in their place."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from evlive.export.comparison import Input, ModelCandidate
from evlive.images import grey
from evlive.packets import Array, Frame
from trainer import metrics
from trainer.evaluation.scoring import Figures, inner


def score_withheld(candidate: ModelCandidate, given: Input, period: int) -> Figures:
    """Compare what is interpolated with the withheld frame's own result.

    The baseline is what a tool without events can do: interpolate along the optical flow.
    """
    withheld = given.numbers[period - 1 : -1 : period]
    if not withheld:
        given.report(f"{given.name} has too few frames to withhold one in {period}")
        return {}
    with TemporaryDirectory() as folder:  # so that a recording's length does not fill the memory
        scores = list(_scores(candidate, given, withheld, Path(folder)))
    if len(scores) < len(withheld):
        given.report(
            f"{given.name}: {len(withheld) - len(scores)} of {len(withheld)} withheld frames are "
            "not scored, since they are damaged, or next to a cut, a pause or a repeated frame"
        )
    if not scores:
        return {}
    ours = [own for own, _ in scores]
    gains = [own - by_flow for own, by_flow in scores]
    figures = {
        "interp": fmean(ours),
        "vs_flow": fmean(gains),
        "worst": min(ours),
        "worst_vs_flow": min(gains),
    }
    return {key: round(each, 5) for key, each in figures.items()}


def _scores(
    candidate: ModelCandidate, given: Input, withheld: range, folder: Path
) -> Iterator[tuple[float, float]]:
    """Yield the PSNR of each interpolated frame, and that of optical flow's."""
    times_us = {}
    for frame, image in candidate.images(given):
        if frame.number in withheld:
            times_us[frame.number] = given.options.timing.corrected_frame(frame).middle_us
            np.save(folder / f"{frame.number}.npy", inner(grey(image)))
    engine, packets = candidate.start(given)
    kept = (each for each in packets if not (isinstance(each, Frame) and each.number in withheld))
    for before, after in pairwise(engine.steps(kept)):
        start, end = before.window.frame, after.window.frame
        number = start.number + given.numbers.step
        if number not in times_us or not start.middle_us < times_us[number] < end.middle_us:
            continue
        interval = engine.between(before, after)
        reference = np.load(folder / f"{number}.npy")
        first, second = (grey(step.upscaled[0].image) for step in (before, after))
        if not (interval.can_interpolate and inner(first).shape == reference.shape):
            continue
        fraction = (times_us[number] - start.middle_us) / (end.middle_us - start.middle_us)
        images = grey(interval.images_at(times_us[number])[0]), _along_flow(first, second, fraction)
        ours, by_flow = (metrics.psnr(inner(each), reference) for each in images)
        yield ours, by_flow


def _along_flow(first: Array, second: Array, fraction: float) -> Array:
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flags = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
    early, late = (
        cv2.remap(own, -part * dis.calc(own, other, None), None, flags, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        for own, other, part in ((first, second, fraction), (second, first, 1 - fraction))
    )
    return cv2.addWeighted(early, 1 - fraction, late, fraction, 0)
