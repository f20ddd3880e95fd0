"""The kinds of value that an option can have: how each is read from text, and checked."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class OptionType:
    wanted: str  # completes the sentence "it must be ..."
    convert: Callable[[Any], Any]  # to the one form that is kept; raises ValueError or TypeError
    metavar: str = ""
    parse: Callable[[str], Any] = str  # what was typed, as a Python caller would give it
    choices: tuple[Any, ...] = ()
    repeats: bool = False  # on the command line, each mention adds a value


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def number(wanted: str, is_valid: Callable[[float], bool], metavar: str) -> OptionType:
    def convert(value: Any) -> float:
        _require(isinstance(value, Real) and is_valid(float(value)))
        return float(value)

    return OptionType(wanted, convert, metavar, float)


def one_or_two(wanted: str, is_valid: Callable[[float], bool], metavar: str) -> OptionType:
    """One number stands for both."""
    single = number(wanted, is_valid, metavar)

    def convert(value: Any) -> tuple[float, float]:
        values = [value] if isinstance(value, Real) else list(value)
        _require(len(values) in (1, 2))
        return single.convert(values[0]), single.convert(values[-1])

    def parse(text: str) -> float | tuple[float, ...]:
        return tuple(map(float, text.split(","))) if "," in text else float(text)

    return OptionType(wanted, convert, metavar, parse)


def one_of(*values: Any, wanted: str = "", metavar: str = "") -> OptionType:
    """Words may be in either case."""

    def convert(value: Any) -> Any:
        return values[values.index(value.lower() if isinstance(value, str) else value)]

    *others, last = words = list(map(str, values))
    wanted = wanted or f"{', '.join(others)} or {last}"
    metavar = metavar or "{" + ",".join(words) + "}"
    return OptionType(wanted, convert, metavar, type(values[0]), values)


def _text(value: Any) -> str:
    _require(isinstance(value, str))
    return value


def _paths(value: Any) -> tuple[Path, ...]:
    names = [value] if isinstance(value, str | os.PathLike) else value
    return tuple(map(Path, names))


def _model(value: Any) -> Any:
    if callable(value):
        return value
    _require(name := _text(os.fspath(value)))
    return name


SWITCH = one_of(True, False)
NAME = OptionType("a name", _text, "NAME")
FOLDER = OptionType("a path", Path, "FOLDER")
FILES = OptionType("a path, or several", _paths, "FILE", repeats=True)
MODEL = OptionType("a model's name, a folder or a function", _model, "MODEL")
