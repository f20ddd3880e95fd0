"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariance.

For networks this small it costs little more a step than Adam, and needs far fewer steps.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

REFRESH_STEPS = 25
MAX_SIDE = 1200  # a larger side of a weight matrix keeps its own axes


class Soap(torch.optim.Optimizer):
    def __init__(
        self,
        groups: Iterable[dict[str, Any]],
        lr: float,
        betas: tuple[float, float],
        weight_decay: float,
    ) -> None:
        super().__init__(groups, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    update = self._direction(weight, *group["betas"])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.view(weight.shape), alpha=group["lr"])

    def _direction(self, weight: Tensor, momentum: float, memory: float) -> Tensor:
        assert weight.grad is not None
        gradient, state = weight.grad.reshape(len(weight), -1), self.state[weight]
        sides = [axis for axis in (0, 1) if weight.ndim > 1 and gradient.shape[axis] <= MAX_SIDE]
        if not state:
            state |= {
                "count": 0,
                "mean": torch.zeros_like(gradient),
                "square": torch.zeros_like(gradient),
            }
            for axis in sides:
                state[f"basis{axis}"] = torch.eye(gradient.shape[axis], device=weight.device)
                state[f"covariance{axis}"] = torch.zeros_like(state[f"basis{axis}"])
        state["count"] += 1
        count = state["count"]

        def rotate(matrix: Tensor, back: bool = False) -> Tensor:
            for axis in sides:
                basis = state[f"basis{axis}"].T if back else state[f"basis{axis}"]
                matrix = matrix @ basis if axis else basis.T @ matrix
            return matrix

        state["mean"].lerp_(gradient, 1 - momentum)
        state["square"].lerp_(rotate(gradient).square(), 1 - memory)
        spread = (state["square"] / (1 - memory**count)).sqrt_().add_(1e-8)
        # Just after a refresh the spread can lag behind the new axes.
        scaled = (rotate(state["mean"]) / (1 - momentum**count) / spread).clamp_(-2, 2)
        direction = rotate(scaled, back=True)
        for axis in sides:
            rows = gradient.T if axis else gradient
            state[f"covariance{axis}"].addmm_(rows, rows.T, beta=memory, alpha=1 - memory)
            if count % REFRESH_STEPS == 2:
                _refresh(state, axis)
        return direction


def _refresh(state: dict[str, Any], axis: int) -> None:
    """Take one step of subspace iteration, and carry the second moments over to the new axes."""
    covariance, old = state[f"covariance{axis}"], state[f"basis{axis}"]
    covariance = covariance / (covariance.diagonal().mean() + 1e-30)
    turned = covariance @ old + 1e-5 * old
    new = torch.linalg.qr(turned[:, (old * turned).sum(0).argsort(descending=True)]).Q
    overlap = (old.T @ new).square()
    state["square"] = state["square"] @ overlap if axis else overlap.T @ state["square"]
    state[f"basis{axis}"] = new.contiguous()  # as a checkpoint restores it, so sums round alike
