"""The processes that train together under torchrun; a group of one otherwise."""

import os
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


class ProcessGroup:
    def __init__(self) -> None:
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0))
        self.is_main = self.rank == 0
        self.device = torch.device("cpu")
        if torch.cuda.is_available():
            self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(self.device)
            torch.backends.cudnn.benchmark = True  # every step has the same sizes
            # The fixed filters resample whole grey levels, which TF32's ten bits would round.
            torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]
        if self.size > 1 and not dist.is_initialized():
            dist.init_process_group("nccl" if self.device.type == "cuda" else "gloo")

    def average(self, values: Tensor) -> None:
        """Works in place."""
        if self.size > 1:
            dist.all_reduce(values.div_(self.size))

    def gather(self, value: Any) -> list[Any]:
        """Return every member's value, the leader's first."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def close(self) -> None:
        if dist.is_initialized():
            # A process that exits straight after exchanging tensors can abort in gloo's thread.
            dist.barrier()
            dist.destroy_process_group()
