"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariance.

For networks this small it costs little more a step than Adam, and needs far fewer steps. Layers of
one shape are stacked, and `step` reads no number on the host, so that a GPU can replay it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from trainer.recipe import OptimiserRecipe

EARLY_REFRESHES = 2, 10, 25
REFRESH_STEPS = 50
EPSILON = 1e-8
MAX_UPDATE = 2.0  # just after a refresh, the second moments can lag behind the new axes


class Soap:
    """With the name "adam" in its recipe, the axes stay as they are, which is AdamW.

    The weights of convolutions must be channels-last. Set `rate` before each step.
    """

    def __init__(self, weights: Iterable[Tensor], recipe: OptimiserRecipe, device: torch.device):
        self.rate = torch.zeros((), device=device)
        self._count = torch.zeros((), device=device)
        self._recipe = recipe
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[_matrix(weight).shape].append(weight)
        self._stacks = [_Stack(members, recipe) for members in by_shape.values()]

    @torch.no_grad()
    def step(self) -> None:
        self._count += 1
        first, second = (-(self._count * math.log(beta)).expm1() for beta in self._recipe.betas)
        for stack in self._stacks:
            stack.step(self.rate, first, second)

    @torch.no_grad()
    def refresh_if_due(self, steps_done: int) -> None:
        if steps_done in EARLY_REFRESHES or steps_done % REFRESH_STEPS == 0:
            for stack in self._stacks:
                stack.refresh()

    def tensors(self) -> list[Tensor]:
        """All of its state, to be saved, or filled in place."""
        return [self._count, *(each for stack in self._stacks for each in stack.tensors())]


class _Stack:
    """Weights of one shape, as (count, outputs, inputs)."""

    def __init__(self, weights: list[Tensor], recipe: OptimiserRecipe) -> None:
        self._weights = weights
        self._recipe = recipe
        shape = _matrix(weights[0]).shape
        self._mean = weights[0].new_zeros(len(weights), *shape)
        self._square = torch.zeros_like(self._mean)
        self._is_matrix = shape[1] > 1
        sides = shape if self._is_matrix and recipe.name == "soap" else ()
        self._axes = [torch.eye(side).repeat(len(weights), 1, 1).to(self._mean) for side in sides]
        self._covariances = [torch.zeros_like(each) for each in self._axes]

    def tensors(self) -> list[Tensor]:
        return [self._mean, self._square, *self._axes, *self._covariances]

    def step(self, rate: Tensor, first_correction: Tensor, second_correction: Tensor) -> None:
        momentum, memory = self._recipe.betas
        gradient = torch.stack([_matrix(each.grad) for each in self._weights])  # type: ignore[arg-type]
        self._mean.lerp_(gradient, 1 - momentum)
        self._square.lerp_(self._turned(gradient).square(), 1 - memory)
        spread = (self._square / second_correction).sqrt_().add_(EPSILON)
        update = self._turned(self._mean) / first_correction / spread
        if self._axes:
            left, right = self._axes
            update = left @ update.clamp_(-MAX_UPDATE, MAX_UPDATE) @ right.mT
            for covariance, rows in zip(self._covariances, (gradient, gradient.mT), strict=True):
                covariance.baddbmm_(rows, rows.mT, beta=memory, alpha=1 - memory)
        values = [_matrix(each) for each in self._weights]
        if self._is_matrix:
            update += self._recipe.weight_decay * torch.stack(values)
        torch._foreach_sub_(values, list((rate * update).unbind()))

    def refresh(self) -> None:
        """Take one step of subspace iteration, and carry the second moments to the new axes."""
        for side, (old, covariance) in enumerate(zip(self._axes, self._covariances, strict=True)):
            size = covariance.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] + 1e-30
            # In double precision, since a GPU's fast fp32 products would lose the small directions.
            turned = ((covariance / size).double() @ old.double() + 1e-5 * old).float()
            order = (old * turned).sum(1, keepdim=True).argsort(dim=2, descending=True)
            new = torch.linalg.qr(turned.gather(2, order.expand_as(turned))).Q
            overlap = (old.mT @ new).square()
            self._square.copy_(self._square @ overlap if side else overlap.mT @ self._square)
            old.copy_(new)

    def _turned(self, matrices: Tensor) -> Tensor:
        return self._axes[0].mT @ matrices @ self._axes[1] if self._axes else matrices


def _matrix(weight: Tensor) -> Tensor:
    """A view, so that changing it changes the weight."""
    rows = weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight
    return rows.view(len(weight), -1)
