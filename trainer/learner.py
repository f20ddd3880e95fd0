"""One network with its optimiser and moving average, and the step that improves them.

A step reads and writes the same tensors each time, and never asks the device for a number, so that
a GPU can replay it.
"""

import copy
import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from evlive.models.networks.network import Named
from trainer.process_group import ProcessGroup
from trainer.recipe import OptimiserRecipe
from trainer.replay import Replayed
from trainer.soap import Soap

MAX_GRADIENT_NORM = 2.0
STEP_DECAY_AT = 50 / 80  # EFSR-Net's epochs

Net = TypeVar("Net", bound=torch.nn.Module)


def rate_factor(recipe: OptimiserRecipe, step: int, progress: float) -> float:
    decay = {
        "linear": min(1.0, 1.25 * (1 - progress)),
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "step": 1.0 if progress < STEP_DECAY_AT else 0.1,
    }
    return min(1.0, (step + 1) / (recipe.warmup_steps + 1)) * decay[recipe.schedule]


class Learner(Generic[Net]):
    def __init__(
        self,
        network: Net,
        loss_of: Callable[[Named], Tensor],
        recipe: OptimiserRecipe,
        group: ProcessGroup,
        can_replay: bool = False,
    ) -> None:
        """`loss_of` takes a batch. It `can_replay` if it launches the same GPU work every time."""
        device = group.device
        self._loss_of = loss_of
        self._recipe = recipe
        self._group = group
        self.network: Net = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).requires_grad_(False).eval()
        self.loss = torch.zeros((), device=device)  # of the last step

        trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
        self._gradient = _shared_gradient(list(trained.values()))
        flow = [trained.pop(name) for name in list(trained) if "spynet" in name]
        self._optimiser = Soap(trained.values(), recipe, device)
        self._flow_optimiser = Soap(flow, recipe, device)
        self._averaging = torch.zeros((), device=device)

        self._batch: Named = {}
        # Two parts, since the group averages its gradients between them.
        self._parts: list[Callable[[], None]] = [self._find_gradient, self._update]
        if device.type == "cuda" and can_replay:
            self._parts = [Replayed(part) for part in self._parts]

    def learn(self, batch: Named, step: int, progress: float) -> None:
        self._set_rates(step, progress)
        self._batch = self._batch or {name: each.clone() for name, each in batch.items()}
        copy_into(self._batch, batch)
        find_gradient, update = self._parts
        find_gradient()
        self._group.average(self._gradient)
        update()
        for optimiser in self._optimiser, self._flow_optimiser:
            optimiser.refresh_if_due(step + 1)

    def state_dict(self) -> dict[str, Any]:
        """What all processes share. Its tensors are the living ones."""
        return {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimiser": dict(enumerate(self._optimiser.tensors())),
            "flow optimiser": dict(enumerate(self._flow_optimiser.tensors())),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for part, tensors in self.state_dict().items():
            copy_into(tensors, saved[part])

    def _set_rates(self, step: int, progress: float) -> None:
        settings = self._recipe
        factor = rate_factor(settings, step, progress)
        flow_rate = settings.spynet_learning_rate * (step >= settings.spynet_frozen_steps)
        self._optimiser.rate.fill_(factor * settings.learning_rate)
        self._flow_optimiser.rate.fill_(factor * flow_rate)
        self._averaging.fill_(max(1 - settings.averaging, 10 / (step + 10)))

    def _find_gradient(self) -> None:
        loss = self._loss_of(self._batch)
        self._gradient.zero_()
        loss.backward()  # type: ignore[no-untyped-call]
        self.loss.copy_(loss.detach())

    @torch.no_grad()
    def _update(self) -> None:
        norm = self._gradient.norm()
        factor = torch.where(norm.isfinite(), (MAX_GRADIENT_NORM / norm).clamp(max=1), 0)
        self._gradient.nan_to_num_(0, 0, 0).mul_(factor)
        self._optimiser.step()
        self._flow_optimiser.step()
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight, self._averaging)


def _shared_gradient(weights: list[Any]) -> Tensor:
    """Make all gradients parts of one tensor, which is cleared, averaged and clipped at once."""
    sizes = [weight.numel() for weight in weights]
    whole: Tensor = weights[0].new_zeros(sum(sizes))
    for weight, part in zip(weights, whole.split(sizes), strict=True):  # type: ignore[no-untyped-call]
        weight.grad = part.as_strided(weight.shape, weight.stride())
    return whole


@torch.no_grad()
def copy_into(targets: dict[Any, Tensor], sources: dict[Any, Tensor]) -> None:
    for name, target in targets.items():
        target.copy_(sources[name])
