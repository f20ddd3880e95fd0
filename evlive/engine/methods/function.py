"""The user's own method: a Python function from a frame and its events to an enlarged image."""

import hashlib
import math
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Self

import cv2
import numpy as np

from evlive.config import UserFunction
from evlive.engine.cleaning.events import Pixels
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.windows import Window
from evlive.errors import EvliveError, one_line
from evlive.packets import Array, Frame, events_between, join_events


class FunctionError(EvliveError):
    """The user's function failed on a frame."""


def names_function(model: str) -> bool:
    """Whether a model's name is meant as FILE.py:function."""
    return model.endswith(".py") or model.rpartition(":")[0].endswith(".py")


class FunctionMethod(Method):
    def __init__(self, function: UserFunction, name: str, scale: int) -> None:
        super().__init__(name, scale)
        self._function = function
        self._title = name
        self._count = 0

    @classmethod
    def from_file(cls, model: str, scale: int) -> Self:
        """Run the file as a module, which can import the files beside it."""
        file, _, name = model.rpartition(":")
        if not file.endswith(".py"):
            raise EvliveError(f"name the function to call in {model}, as in {model}:upscale")
        path = Path(file)
        if not path.is_file():
            raise EvliveError(f"{path} does not exist; check the name")
        source = path.read_bytes()
        checksum = hashlib.sha256(source).hexdigest()
        module = ModuleType(f"evlive_method_{checksum}")
        module.__file__ = str(path.resolve())
        sys.modules[module.__name__] = module  # dataclasses and pickle look it up there
        if (folder := str(path.resolve().parent)) not in sys.path:
            sys.path.append(folder)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise EvliveError(f"{path} failed to load: {_described(error)}") from error
        if not callable(function := getattr(module, name, None)):
            raise EvliveError(f"{path} has no function {name}")
        method = cls(function, f"{path.name}:{name}", scale)
        method.identity += f" {checksum[:12]}"
        method.checksum = checksum
        return method

    def reset(self, hot_pixels: Pixels = ()) -> None:
        self._count = 0

    def push(self, window: Window) -> list[UpscaledFrame]:
        """The function gets copies, which it may keep or change."""
        frame = window.frame
        where = f"frame {frame.number or self._count}"  # only a recording numbers its frames
        self._count += 1
        given = replace(frame, image=frame.image.copy())
        events = join_events([events_between(window.events, window.start_us, math.inf)])
        try:
            image = self._function(given, events)
        except (Exception, SystemExit) as error:
            raise FunctionError(f"{self._title} failed at {where}: {_described(error)}") from error
        return [UpscaledFrame(window, self._checked(image, frame, where), window.first)]

    def _checked(self, image: object, frame: Frame, where: str) -> Array:
        """Return a copy, since the function may use its array again."""
        height, width, *colours = frame.image.shape
        shape = self.scale * height, self.scale * width, *colours
        found = f"a {type(image).__name__}"
        if isinstance(image, np.ndarray):
            if image.dtype == np.uint8 and image.shape == shape:
                return np.array(image, order="C")
            if image.dtype == np.uint8 and image.shape == shape[:2]:
                return cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_GRAY2BGR)
            found = f"a {image.dtype} array of shape {image.shape}"
        raise FunctionError(
            f"{self._title} returned {found} at {where}, "
            f"but x{self.scale} needs a uint8 array of shape {shape}"
        )


def _described(error: BaseException) -> str:
    """Return the error with the line of the user's code that led to it."""
    text = f"{type(error).__name__}: {one_line(error)}" if str(error) else type(error).__name__
    theirs = traceback.extract_tb(error.__traceback__)[1:]
    if not theirs:
        return text
    innermost = [each for each in theirs if each.filename == theirs[0].filename][-1]
    return f"{text} ({Path(innermost.filename).name}, line {innermost.lineno})"
