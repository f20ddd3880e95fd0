"""The simulated camera's scene: a test chart with fine print, and things that move over it."""

import math

import cv2
import numpy as np

from evlive.packets import Array, Size
from evlive.simulator.layers import Layer, LayeredScene

SCALE = 4
LOOP_FRAMES = 50  # the scene repeats after this many periods
CIRCLE_FRAMES = 20  # the same, of the circling chart
SHAKE = range(18, 32)  # the frames of the fast passage
SHAKE_RADIUS = 11  # sensor pixels
PAGE = 1560, 1200
PAPER, INK = 205, 22
LINES = (
    "Events are sharp where frames blur",
    "Each frame samples the scene a little aside",
    "Sphinx of black quartz, judge my vow: 0123456789",
    "Pack my box with five dozen liquor jugs, and label every one",
    "A window holds the events between two frames, and those within the exposure undo its blur",
    "The five boxing wizards jump quickly over 346 columns and 260 rows of pixels, "
    "25 times every second",
)


def chart_scene(size: Size, shaken: bool = False) -> LayeredScene:
    """`shaken` adds a passage in which the whole picture moves fast enough to blur."""

    def turn(time: float) -> float:
        return 2 * math.pi * time / LOOP_FRAMES

    def shake(time: float) -> tuple[float, float]:
        """Once round a circle, so that the speed holds while the direction changes."""
        fraction = (time % LOOP_FRAMES - SHAKE.start) / len(SHAKE)
        if not (shaken and 0 < fraction < 1):
            return 0, 0
        angle = 2 * math.pi * fraction - math.sin(2 * math.pi * fraction) / 3  # it starts gently
        return SHAKE_RADIUS * math.sin(angle), SHAKE_RADIUS * (math.cos(angle) - 1)

    def hand(time: float) -> tuple[float, ...]:
        angle = turn(time)
        x, y = shake(time)
        return x + 7 * math.sin(angle), y + 6 * math.cos(angle), 0.008 * math.cos(angle), 0

    def slide(time: float) -> tuple[float, ...]:
        x, y = shake(time)
        return x + 45 + 50 * math.sin(turn(time)), y - 88, 0, 0

    page = Layer(_light(_page()), SCALE, hand)
    label, opacity = _label()
    return LayeredScene([page, Layer(_light(label), SCALE, slide, _light(opacity))], size)


def circling_chart(size: Size, speed: float) -> LayeredScene:
    """The whole chart moves at a steady speed, in pixels a period, and so blurs evenly."""
    radius = speed * CIRCLE_FRAMES / (2 * math.pi)

    def circle(time: float) -> tuple[float, ...]:
        return (
            radius * math.cos(speed * time / radius),
            radius * math.sin(speed * time / radius),
            0,
            0,
        )

    return LayeredScene([Layer(_light(_page()), SCALE, circle)], size)


def _light(picture: Array) -> Array:
    return cv2.GaussianBlur(picture.astype(np.float32) / 255, (0, 0), 0.7)


def _write(picture: Array, text: str, corner: tuple[int, int], height: float, ink: int) -> None:
    cv2.putText(picture, text, corner, ink, cv2.FontFace("sans"), round(height), 500)


def _page() -> Array:
    page = np.full(PAGE[::-1], PAPER, np.uint8)
    _write(page, "evlive: simulated camera", (150, 215), 84, INK)
    baseline = 230
    for line, height in zip(LINES, (56, 40, 32, 27, 23, 20), strict=True):
        baseline += round(1.6 * height)
        _write(page, line, (150, baseline), height, INK)
    y, x = np.mgrid[-150:150, -150:150] + 0.5
    disc = np.hypot(x, y) < 148
    star, rings = np.sin(28 * np.arctan2(y, x)), np.cos((x**2 + y**2) / 480)
    for left, pattern in (1110, star), (780, rings):
        shades = (PAPER + INK) / 2 + (PAPER - INK) / 2 * np.clip(3 * pattern, -1, 1)
        page[610:910, left : left + 300][disc] = shades[disc]
    left = 150
    for width in 12, 9, 7, 6, 5, 4:
        for _ in range(5):
            page[620:760, left : left + width] = INK
            left += 2 * width
        left += 26
    page[800:1090, 150:740] = np.linspace(40, 170, 10).repeat(59)
    return page


def _label() -> tuple[Array, Array]:
    label, opacity = np.full((1900, 2400), 45, np.uint8), np.zeros((1900, 2400), np.uint8)
    opacity[885:1015, 960:1440] = 255
    _write(label, "MOVING FAST", (985, 948), 60, 235)
    _write(label, "serial no. 2718-2818", (985, 996), 34, 235)
    return label, opacity
