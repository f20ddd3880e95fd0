"""Measures one method's images of one recording."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from evlive.errors import EvliveError, import_extra
from evlive.export.comparison import Input
from evlive.images import enlarged, grey
from evlive.packets import Array, Frame
from trainer import metrics
from trainer.evaluation.clips import Clip

BORDER = 8
LPIPS_FRAMES = 3
SAMPLED_FRAMES = 32  # of a recording without ground truth, each with the one before it
# A few sharp frames have ten times the matches of a blurred one, and would decide a mean.
AVERAGES: dict[str, Callable[[list[float]], float]] = {"matches": median}

Distance = Callable[[Array, Array], float]
Figures = dict[str, float]
Images = Iterable[tuple[Frame, Array]]


@dataclass(frozen=True)
class Score:
    figures: Figures
    sample: Array  # the image of the middle frame


def pretrained_lpips() -> Distance:
    torch = import_extra("torch", "train")
    from trainer.lpips import Lpips

    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = Lpips.pretrained().to(device)
    return lambda *pair: float(
        network(*(torch.tensor(each, device=device)[None, None] / 255 for each in pair))
    )


def score_ground_truth(clip: Clip, given: Input, scale: int) -> Score:
    frames = given.recording.frames_at(given.numbers)
    tally = _Tally(given)
    for _, image, _ in tally.over((each, clip.ground_truth_of(each, scale)) for each in frames):
        tally.add(texture=metrics.texture_magnitude(inner(image)))
    return tally.score()


def score_with_reference(
    images: Images, clip: Clip, given: Input, scale: int, lpips: Distance | None
) -> Score:
    tally = _Tally(given)
    costly = _spread(given.numbers, LPIPS_FRAMES)
    earlier_reference = None
    for frame, whole, earlier in tally.over(images):
        image, reference = inner(whole), inner(clip.ground_truth_of(frame, scale))
        tally.add(
            psnr=metrics.psnr(image, reference),
            ssim=metrics.ssim(image, reference),
            texture=metrics.texture_magnitude(image),
        )
        if lpips and frame.number in costly:
            tally.add(lpips=lpips(image, reference))
        if earlier is not None and earlier_reference is not None:
            changes = (inner(earlier), image), (earlier_reference, reference)
            tally.add(tof=metrics.tof(*changes), tcc=metrics.tcc(*changes))
        earlier_reference = reference
    return tally.score()


def score_without_reference(images: Images, given: Input, scale: int) -> Score:
    tally = _Tally(given)
    measured = _spread(given.numbers, SAMPLED_FRAMES)
    for frame, image, earlier in tally.over(images):
        if frame.number not in measured:
            continue
        plain = grey(enlarged(frame.image, scale))
        tally.add(
            grain=metrics.grain(image, plain, scale),
            edges=metrics.edges(image, plain, scale),
            texture=metrics.texture_magnitude(image),
        )
        if earlier is not None:
            tally.add(matches=metrics.matches((earlier, image), plain, scale))
    return tally.score()


class _Tally:
    """Holds two images at a time, so that a recording's length does not matter."""

    def __init__(self, given: Input) -> None:
        self._name = given.name
        self._middle = given.numbers[len(given.numbers) // 2]
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._sample: Array | None = None

    def over(self, images: Images) -> Iterator[tuple[Frame, Array, Array | None]]:
        """Yield each frame, its image in grey, and the image before if that has the same size."""
        earlier = None
        for frame, coloured in images:
            image = grey(coloured)
            if frame.number <= self._middle or self._sample is None:
                self._sample = image
            follows = earlier is not None and earlier.shape == image.shape
            yield frame, image, earlier if follows else None
            earlier = image

    def add(self, **figures: float) -> None:
        for key, value in figures.items():
            self._values[key].append(value)

    def score(self) -> Score:
        if self._sample is None:
            raise EvliveError(f"every chosen frame of {self._name} is damaged")
        averages = {key: AVERAGES.get(key, fmean)(each) for key, each in self._values.items()}
        return Score({key: round(float(each), 5) for key, each in averages.items()}, self._sample)


def _spread(numbers: range, count: int) -> set[int]:
    """The middles of that many equal segments."""
    return {numbers[(2 * k + 1) * len(numbers) // (2 * count)] for k in range(count)}


def inner(image: Array) -> Array:
    return np.ascontiguousarray(image[BORDER:-BORDER, BORDER:-BORDER])
