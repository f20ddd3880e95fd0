"""A run's whole state in one safetensors file, so that resuming unpickles nothing."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from evlive.errors import EvliveError
from evlive.files.outputs import OutputFile


def save_checkpoint(path: Path, state: dict[str, Any], overwrite: bool) -> None:
    """`state` nests dicts, lists, numbers, strings and tensors."""
    tensors: dict[str, Tensor] = {}

    def pack(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors[str(len(tensors))] = value.detach().cpu().contiguous().clone()
            return {"tensor": str(len(tensors) - 1)}
        if isinstance(value, dict):  # as pairs, since JSON would turn integer keys into text
            return {"pairs": [[key, pack(item)] for key, item in value.items()]}
        return [pack(item) for item in value] if isinstance(value, list | tuple) else value

    layout = json.dumps(pack(state))
    with OutputFile(path, overwrite) as output:
        output.partial.write_bytes(save(tensors, {"layout": layout}))


def load_checkpoint(path: Path) -> dict[str, Any]:
    def unpack(value: Any) -> Any:
        if isinstance(value, list):
            return [unpack(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "tensor" in value:
            return file.get_tensor(value["tensor"]).clone()
        return {key: unpack(item) for key, item in value["pairs"]}

    try:
        with safe_open(path, "pt") as file:
            state: dict[str, Any] = unpack(json.loads(file.metadata()["layout"]))
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise EvliveError(
            f"{path} is damaged, or is not from evlive-train; move it, or choose another output"
        ) from error
    return state
