"""Fills dataclasses from parsed JSON or TOML, and names whatever does not fit."""

import dataclasses
import math
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")


def parse(kind: type[T], value: object, where: str = "") -> T:
    """Return `value` as `kind`, or raise a ValueError that says which key is wrong."""
    parsed: T = _parse(kind, value, where)
    return parsed


def _parse(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if dataclasses.is_dataclass(kind):
        return _parse_dataclass(kind, _parse(dict[str, Any], value, where), where)
    if origin in (Union, UnionType):  # only ever `X | None`
        return None if value is None else _parse(arguments[0], value, where)
    if origin is Literal:
        if value in arguments:
            return arguments[arguments.index(value)]  # 4, where the file has 4.0
        raise ValueError(f"{where} must be one of {', '.join(map(str, arguments))}, not {value!r}")
    if origin is tuple and isinstance(value, list | tuple):
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        if len(kinds) != len(value):
            raise ValueError(f"{where} must have {len(kinds)} values, not {len(value)}")
        return tuple(_parse(each, item, where) for each, item in zip(kinds, value, strict=True))
    if origin is dict and isinstance(value, dict):
        return {key: _parse(arguments[1], item, f"{where}.{key}") for key, item in value.items()}
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if kind is int and type(value) is float and value.is_integer():
        return int(value)
    if kind is Any or (kind is not float and type(value) is kind):
        return value
    wanted = {tuple: "list", dict: "table"}.get(origin) or kind.__name__
    raise ValueError(f"{where or 'the file'} must be of type {wanted}, not {value!r:.40}")


def _parse_dataclass(kind: Any, table: dict[str, Any], where: str) -> Any:
    hints, prefix = get_type_hints(kind), f"{where}." if where else ""
    for key in table.keys() - hints.keys():
        raise ValueError(f"unknown key {prefix}{key}; the keys are {', '.join(hints)}")
    for field in dataclasses.fields(kind):
        required = field.default is field.default_factory  # both are MISSING
        if required and field.name not in table:
            raise ValueError(f"{prefix}{field.name} is missing")
    return kind(**{key: _parse(hints[key], item, prefix + key) for key, item in table.items()})
