"""Random pictures for a scene's layers, and the outlines of those in front."""

import string
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from evlive.packets import Array
from trainer.data.chance import log_uniform, sometimes
from trainer.data.library import Library, cached_photo
from trainer.recipe import STRIPED_FRACTION

PRINT_FRACTION = 0.09
BARS_FRACTION = 0.7  # of the striped ones
MARKED_FRACTION = 0.05
NEGATIVE_FRACTION = 0.12
LETTERS = list(string.ascii_letters + string.digits + "    .,-")


@dataclass(frozen=True)
class Tone:
    """Photos are bright and gamma-coded; a DAVIS is linear, and its frames are often dark."""

    gain: float
    gamma: float

    @classmethod
    def random(cls, rng: Generator) -> "Tone":
        ranges = (0.85, 1.1), (0.15, 0.85), (1.1, 2.5)
        gain = log_uniform(rng, *ranges[rng.choice(3, p=[0.62, 0.3, 0.08])])
        return cls(gain, 1.0 if rng.random() < 0.65 else rng.uniform(1, 2.2))

    def light(self, picture: Array) -> Array:
        table = self.gain * np.linspace(0, 1, 256) ** self.gamma
        return cv2.LUT(picture, table.astype(np.float32))


def random_picture(
    rng: Generator,
    library: Library,
    extent: int,
    scale: int,
    room_fraction: float,
    striped: float = STRIPED_FRACTION,
) -> Array:
    """Return 8-bit grey, at most `extent` pixels a side. `striped` is the chance of stripes."""
    if rng.random() < PRINT_FRACTION:
        grey = _print(rng, extent, scale)
    elif rng.random() < room_fraction:
        grey = _room(rng, extent)
    elif library.photos:
        cuts = [_photo(rng, library, extent) for _ in range(1 + (rng.random() < 0.75))]
        grey = max(cuts, key=_texture)  # flat sky teaches little
    else:
        grey = _leaves(rng, extent)
    if rng.random() < striped:
        grey = (_with_bars if rng.random() < BARS_FRACTION else _with_stripes)(rng, grey, scale)
    if rng.random() < MARKED_FRACTION:
        grey = with_markers(rng, grey, scale)
    grey = np.ascontiguousarray(grey[::-1] if rng.random() < 0.5 else grey.T)
    return 255 - grey if rng.random() < NEGATIVE_FRACTION else grey


def random_outline(rng: Generator, shape: tuple[int, ...], scale: int) -> Array:
    """Return an opacity."""
    return _things(rng, shape, scale) if rng.random() < 0.35 else _blobs(rng, shape)


def grained(rng: Generator, light: Array, scale: int) -> Array:
    """Add texture as dense as foliage or gravel, which tempts a network to invent more of it."""
    noise = rng.standard_normal(light.shape, np.float32)
    grain = cv2.GaussianBlur(noise, (0, 0), log_uniform(rng, 0.2, 0.7) * scale)
    return light * (1 + np.tanh(rng.uniform(0.15, 0.45) * grain / grain.std()))


def defocused(rng: Generator, light: Array, scale: int) -> Array:
    """Blur parts of a picture, as a shallow depth of field does, in the ground truth too."""
    blurred = cv2.GaussianBlur(light, (0, 0), log_uniform(rng, 0.4, 2.5) * scale)
    return light + (blurred - light) * cv2.GaussianBlur(_blobs(rng, light.shape), (0, 0), scale)


def with_glare(light: Array, strength: float) -> Array:
    """Lift the highlights far above full scale, as lamps and reflections are."""
    excess = np.maximum(light - np.float32(np.percentile(light[::8, ::8], 98)), 0)
    return light + np.float32(strength) * excess


def resized(picture: Array, width: int, height: int) -> Array:
    method = cv2.INTER_AREA if width <= picture.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def _photo(rng: Generator, library: Library, extent: int) -> Array:
    photo = cached_photo(library.photos[rng.integers(len(library.photos))])
    reduction = log_uniform(rng, 1, 1.8) if rng.random() < 0.75 else 1
    height, width = (min(each, int(extent * reduction)) for each in photo.shape)
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    cut = photo[top : top + height, left : left + width]
    return resized(cut, max(round(width / reduction), 1), max(round(height / reduction), 1))


def _print(rng: Generator, extent: int, scale: int) -> Array:
    """Lettering, lines and boxes, of which photos have little and laboratories a lot."""
    side = 2 * extent
    page = np.full((side, side), rng.integers(256), np.uint8)
    for _ in range(rng.integers(10, 40)):
        start, end = rng.integers(side, size=(2, 2)).tolist()
        draw = cv2.line if rng.random() < 0.6 else cv2.rectangle
        thickness = (
            -1 if draw is cv2.rectangle and rng.random() < 0.5 else int(rng.integers(1, 4 * scale))
        )
        draw(page, start, end, int(rng.integers(256)), thickness, cv2.LINE_AA)
    baseline = 0
    while baseline < side:
        height = log_uniform(rng, 4, 16) * 2 * scale
        baseline += int(1.5 * height)
        text = "".join(rng.choice(LETTERS, 60))
        ink = int(rng.choice([15, 240, int(rng.integers(256))]))
        font = int(rng.choice([0, 2, 3]))
        weight = int(rng.integers(1, 4))
        cv2.putText(page, text, (0, baseline), font, height / 22, ink, weight, cv2.LINE_AA)
    return cv2.GaussianBlur(resized(page, extent, extent), (0, 0), rng.uniform(0.4, 0.8))


def _with_stripes(rng: Generator, grey: Array, scale: int) -> Array:
    """Cloth, blinds and fences: they alias, and optical flow can slip by a whole period."""
    y, x = np.indices(grey.shape, np.float32)
    picture = grey.astype(np.float32)
    for _ in range(rng.integers(1, 4)):
        is_level = rng.random() < 0.5
        angle = rng.integers(2) * np.pi / 2 if is_level else rng.uniform(0, np.pi)
        angle += rng.normal(0, 0.12) * (rng.random() < 0.6)
        across = x * float(np.cos(angle)) + y * float(np.sin(angle))
        period = scale * (log_uniform(rng, 1.4, 4) if rng.random() < 0.6 else rng.uniform(4, 18))
        folds = resized(rng.standard_normal((3, 3), np.float32), *grey.shape[::-1])
        phase = 2 * np.pi * across / period + sometimes(rng, 0.6, 25) * folds
        steepness = log_uniform(rng, 0.15, 0.5) * period
        wave = np.tanh(steepness * (np.sin(phase) + rng.uniform(-0.4, 0.4)))
        stripes = rng.uniform(60, 190) + log_uniform(rng, 15, 90) * wave
        picture += (stripes - picture) * (1 if rng.random() < 0.12 else _blobs(rng, grey.shape))
    return cv2.GaussianBlur(picture, (0, 0), 0.5).clip(0, 255).astype(np.uint8)


def _with_bars(rng: Generator, grey: Array, scale: int) -> Array:
    """Railings, shelves and bar codes: straight, hard-edged, and often exactly along the pixels."""
    y, x = np.indices(grey.shape, np.float32)
    across = x + y * float(rng.normal(0, 0.1) * (rng.random() < 0.25))
    period = scale * log_uniform(rng, 2.5, 14)
    period = round(period / scale) * scale if rng.random() < 0.3 else period
    is_bar = (across + rng.integers(scale)) % period < rng.uniform(0.12, 0.6) * period
    dark, light = rng.uniform(10, 110), rng.uniform(120, 245)
    bars = np.where(is_bar, *((light, dark) if rng.random() < 0.6 else (dark, light)))
    bars = cv2.GaussianBlur(bars.astype(np.float32), (0, 0), rng.uniform(0.12, 0.3) * scale)
    from_middle = np.abs(y / len(grey) - rng.uniform(0.35, 0.65))
    return np.where(from_middle < log_uniform(rng, 0.1, 1), bars, grey).astype(np.uint8)


def with_markers(rng: Generator, grey: Array, scale: int) -> Array:
    """Grids of random black and white cells, like the tags and codes that robots read."""
    picture = grey.copy()
    ink, paper = int(rng.integers(5, 60)), int(rng.integers(150, 256))
    for _ in range(rng.integers(8, 24)):
        count = int(rng.choice([4, 6, 21]))
        cells = rng.random((count, count)) < 0.5
        cells = np.pad(np.pad(cells, int(count < 21)), 1, constant_values=True)
        pitch = round(scale * log_uniform(rng, 1, 5 if count < 21 else 2.5))
        card = np.where(cells, paper, ink).astype(np.uint8).repeat(pitch, 0).repeat(pitch, 1)
        degrees = rng.normal(0, 6) if rng.random() < 0.6 else rng.uniform(0, 90)
        placing = cv2.getRotationMatrix2D((0, 0), degrees, rng.uniform(0.9, 1.1))
        placing[:, 2] = rng.random(2) * grey.shape[::-1] - len(card) / 2
        cv2.warpAffine(card, placing, grey.shape[::-1], picture, borderMode=cv2.BORDER_TRANSPARENT)
    return picture


def _leaves(rng: Generator, extent: int) -> Array:
    """Discs of all sizes over each other have a photo's statistics, where there are no photos."""
    side = 2 * extent
    count = extent**2 // 60
    picture = np.full((side, side), 128, np.uint8)
    radii = np.minimum(4 / np.sqrt(rng.uniform(1e-4, 1, count)), side / 4)
    shades = rng.normal(120, 45, count).clip(0, 255)
    for centre, radius, shade in zip(
        rng.integers(side, size=(count, 2)).tolist(), radii, shades, strict=True
    ):
        cv2.circle(picture, centre, int(radius), int(shade), -1)
    return cv2.GaussianBlur(resized(picture, extent, extent), (0, 0), rng.uniform(0.5, 1.2))


def _room(rng: Generator, extent: int) -> Array:
    """Large, shaded, flat shapes: walls, desks and boxes, of which photos have few."""
    side = 2 * extent
    page = np.full((side, side), rng.integers(256), np.uint8)
    for _ in range(rng.integers(4, 25)):
        size = [log_uniform(rng, 12, side / 1.5) for _ in range(2)]
        degrees = rng.uniform(0, 180) if rng.random() < 0.6 else rng.normal(0, 3)
        box = rng.uniform(0, side, 2).tolist(), size, degrees
        shade = int(255 * rng.random() ** 1.4)
        if rng.random() < 0.3:
            cv2.ellipse(page, box, shade, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(page, cv2.boxPoints(box).astype(np.int32), shade, cv2.LINE_AA)
    softened = cv2.GaussianBlur(resized(page, extent, extent), (0, 0), 0.6)
    shading = resized(rng.uniform(0.55, 1, (4, 4)), extent, extent)
    return (softened * shading).clip(0, 255).astype(np.uint8)


def _texture(grey: Array) -> float:
    return float(np.abs(grey[::4, 3:].astype(np.int16) - grey[::4, :-3]).sum()) / grey.size


def _things(rng: Generator, shape: tuple[int, ...], scale: int) -> Array:
    """Balls, rods and wires."""
    mask = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(3, 10)):
        if rng.random() < 0.4:
            size = np.array([log_uniform(rng, 0.5, 6), rng.uniform(20, 100)])
        else:
            size = rng.uniform(0.8, 1.2, 2) * log_uniform(rng, 5, 42)
        box = (rng.random(2) * shape[::-1]).tolist(), (scale * size).tolist(), rng.uniform(0, 180)
        cv2.ellipse(mask, box, 255, -1, cv2.LINE_AA)
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), 0.6)


def _blobs(rng: Generator, shape: tuple[int, ...]) -> Array:
    cells = int(rng.integers(4, 10))
    noise = rng.standard_normal((cells, cells), np.float32)
    field = cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)
    inside = (field > rng.uniform(0.2, 0.9)).astype(np.float32)
    return cv2.GaussianBlur(inside, (0, 0), 0.8)
