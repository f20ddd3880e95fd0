"""A run's whole state in one safetensors file, so that resuming unpickles nothing."""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    """`state` nests dicts, lists, numbers, strings and tensors.

    A kill leaves the old file whole.
    """
    tensors: dict[str, Tensor] = {}

    def pack(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors[str(len(tensors))] = value.detach().cpu().contiguous().clone()
            return {"tensor": str(len(tensors) - 1)}
        if isinstance(value, dict):  # as pairs, since JSON would turn integer keys into text
            return {"pairs": [[key, pack(item)] for key, item in value.items()]}
        return [pack(item) for item in value] if isinstance(value, list | tuple) else value

    layout = json.dumps(pack(state))
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"layout": layout})
    partial.replace(path)


def load_checkpoint(path: Path) -> dict[str, Any]:
    with safe_open(path, "pt") as file:

        def unpack(value: Any) -> Any:
            if isinstance(value, list):
                return [unpack(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "tensor" in value:
                return file.get_tensor(value["tensor"]).clone()
            return {key: unpack(item) for key, item in value["pairs"]}

        state: dict[str, Any] = unpack(json.loads(file.metadata()["layout"]))
        return state
