"""One line of anyone's text as pixels. No character in it has a special meaning."""

import re
import shutil
import subprocess
import unicodedata
from functools import cache
from itertools import groupby
from string import ascii_letters

import cv2
import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array

FAMILIES = "Helvetica,Arial,sans-serif"
OWN_FONT = "sans"  # OpenCV's, for machines with no fonts: Latin, Cyrillic, Hebrew and Arabic
WEIGHT = 400
CAPITAL_HEIGHT, BASELINE, LINE_HEIGHT = 0.73, 1.12, 1.5  # in font sizes
MAX_CHARACTERS = 200


def lettering(text: str, size: int) -> Array:
    """Return how much ink each pixel has, from 0 to 255. `size` is the font's, in pixels."""
    line = _one_line(text)
    ink: Array = np.zeros((round(LINE_HEIGHT * size), 3 * size * (len(line) + 1)), np.uint8)
    pen = size, round(BASELINE * size)
    for font, words in groupby(_words(line), _font_for):
        own_size = max(round(size * _evening_factor(font)), 1)
        (x, _), ink = cv2.putText(
            ink, "".join(words), pen, (255,), cv2.FontFace(font), own_size, WEIGHT
        )
        pen = x, pen[1]
    inked = np.flatnonzero(ink.any(axis=0))
    return ink[:, inked[0] : inked[-1] + 1] if len(inked) else ink[:, :0]


def size_that_fits(text: str, size: int, width: int) -> int:
    """The largest font size up to `size` at which the text is no wider than `width`."""
    while size > 1 and (needed := lettering(text, size).shape[1]) > width:
        size = max(size * width // needed, 1)
    return size


@cache
def _evening_factor(font: str) -> float:
    """OpenCV sizes a font by its ascent, so capitals of one size would differ by a third."""
    size = 100
    blank = np.zeros((2 * size, 2 * size), np.uint8)
    ink = cv2.putText(blank, "H", (0, 2 * size - 1), (255,), cv2.FontFace(font), size, WEIGHT)[1]
    return CAPITAL_HEIGHT * size / int(np.count_nonzero(ink.any(axis=1)))


def _one_line(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise EvliveError(f"a label has {len(text)} characters; the limit is {MAX_CHARACTERS}")
    characters = unicodedata.normalize("NFC", text)
    return "".join(
        " " if each.isspace() or unicodedata.category(each) in ("Cc", "Cs") else each
        for each in characters
    )


def _words(line: str) -> list[str]:
    """A line with right-to-left script stays whole, since its words change their order."""
    if any(unicodedata.bidirectional(each) in ("R", "AL") for each in line):
        return [line]
    return re.findall(r"\S+\s*", line)


def _font_for(word: str) -> str:
    """A whole word takes one font, so that its letters match and join."""
    letters = frozenset(ascii_letters if word.isascii() else filter(str.isprintable, word))
    if font := _installed_font(letters):
        return font
    lacking = frozenset(filter(_is_lacking, letters))
    if not lacking:
        return OWN_FONT
    if font := _installed_font(lacking):  # OpenCV takes the others from its own
        return font
    raise EvliveError(
        f"no installed font can draw {word.strip()}; install one, such as with: "
        "sudo apt-get install fontconfig fonts-noto-core fonts-noto-cjk"
    )


def _is_lacking(character: str) -> bool:
    """OpenCV does not tell, but draws a question mark."""

    def drawn(text: str) -> Array:
        blank = np.zeros((32, 48), np.uint8)
        return cv2.putText(blank, text, (12, 24), (255,), cv2.FontFace(OWN_FONT), 20, WEIGHT)[1]

    return not character.isascii() and np.array_equal(drawn(character), drawn("?"))


@cache
def _installed_font(characters: frozenset[str]) -> str | None:
    if not shutil.which("fc-match"):
        return None
    needs = ":color=false:charset=" + " ".join(f"{ord(each):x}" for each in characters)
    having = _font_files("fc-list", needs)
    preferred = _font_files("fc-match", "--all", FAMILIES + needs)
    return next((file for file in preferred if file in having), None)


def _font_files(*command: str) -> list[str]:
    words = [*command, "--format", "%{file}\n"]
    return subprocess.run(words, capture_output=True, text=True, check=False).stdout.splitlines()
