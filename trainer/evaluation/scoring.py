"""Measures one method's pictures of one recording."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.errors import EvliveError, import_extra
from evlive.images import enlarged, grey
from evlive.packets import Array, Frame
from trainer import metrics
from trainer.data.library import read_picture
from trainer.evaluation.methods import Showing

BORDER = 8
LPIPS_FRAMES = 3
PLAIN_FRAMES = 16  # of a recording without a truth, each with the one before it

Distance = Callable[[Array, Array], float]
Figures = dict[str, float]


@dataclass(frozen=True)
class Score:
    figures: Figures
    sample: Array  # the picture of the middle frame


def pretrained_lpips() -> Distance:
    torch = import_extra("torch", "train")
    from trainer.lpips import Lpips

    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = Lpips.pretrained().to(device)
    return lambda *pair: float(
        network(*(torch.tensor(each, device=device)[None, None] / 255 for each in pair))
    )


def truth_of(showing: Showing, frame: Frame, scale: int) -> Array:
    """A finer truth is reduced by area."""
    path = showing.subject.truths[frame.number]
    truth = read_picture(path, colour=False)
    width, height = (scale * side for side in frame.size)
    if truth.shape[0] * width != truth.shape[1] * height:
        raise EvliveError(f"{path} has another shape than its frame, so they cannot be compared")
    return cv2.resize(truth, (width, height), interpolation=cv2.INTER_AREA)


def score_truth(showing: Showing, scale: int) -> Score:
    frames = showing.recording.frames_at(showing.numbers)
    truths = ((frame, truth_of(showing, frame, scale)) for frame in frames)
    tally = _Tally(showing)
    for _, truth, _ in tally.over(truths):
        tally.add(texture=metrics.texture_magnitude(_inner(truth)))
    return tally.score()


def score_against_truth(
    pictures: Iterable[tuple[Frame, Array]], showing: Showing, scale: int, lpips: Distance | None
) -> Score:
    tally = _Tally(showing)
    costly = _spread(showing.numbers, LPIPS_FRAMES)
    earlier_truth = None
    for frame, whole, earlier in tally.over(pictures):
        picture, truth = _inner(whole), _inner(truth_of(showing, frame, scale))
        tally.add(
            psnr=metrics.psnr(picture, truth),
            ssim=metrics.ssim(picture, truth),
            texture=metrics.texture_magnitude(picture),
        )
        if lpips and frame.number in costly:
            tally.add(lpips=lpips(picture, truth))
        if earlier is not None and earlier_truth is not None:
            changes = (_inner(earlier), picture), (earlier_truth, truth)
            tally.add(tof=metrics.tof(*changes), tcc=metrics.tcc(*changes))
        earlier_truth = truth
    return tally.score()


def score_without_truth(
    pictures: Iterable[tuple[Frame, Array]], showing: Showing, scale: int
) -> Score:
    tally = _Tally(showing)
    measured = _spread(showing.numbers, PLAIN_FRAMES)
    for frame, picture, earlier in tally.over(pictures):
        if frame.number not in measured:
            continue
        plain = enlarged(grey(frame.image), scale)
        tally.add(
            grain=metrics.grain(picture, plain, scale),
            edges=metrics.edges(picture, plain, scale),
            texture=metrics.texture_magnitude(picture),
        )
        if earlier is not None:
            tally.add(matches=metrics.matches((earlier, picture), plain, scale))
    return tally.score()


class _Tally:
    """Holds two pictures at a time, so that a recording's length does not matter."""

    def __init__(self, showing: Showing) -> None:
        self._name = showing.subject.name
        self._middle = showing.numbers[len(showing.numbers) // 2]
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._sample: Array | None = None

    def over(
        self, pictures: Iterable[tuple[Frame, Array]]
    ) -> Iterator[tuple[Frame, Array, Array | None]]:
        """Yield each frame, its picture, and the picture before if that has the same size."""
        earlier = None
        for frame, picture in pictures:
            if frame.number <= self._middle or self._sample is None:
                self._sample = picture
            follows = earlier is not None and earlier.shape == picture.shape
            yield frame, picture, earlier if follows else None
            earlier = picture

    def add(self, **figures: float) -> None:
        for key, value in figures.items():
            self._values[key].append(value)

    def score(self) -> Score:
        if self._sample is None:
            raise EvliveError(f"every chosen frame of {self._name} is damaged")
        means = {key: round(float(np.mean(each)), 5) for key, each in self._values.items()}
        return Score(means, self._sample)


def _spread(numbers: range, count: int) -> set[int]:
    """The middles of that many equal stretches."""
    return {numbers[(2 * k + 1) * len(numbers) // (2 * count)] for k in range(count)}


def _inner(picture: Array) -> Array:
    return np.ascontiguousarray(picture[BORDER:-BORDER, BORDER:-BORDER])
