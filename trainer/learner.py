"""One network with its optimiser and moving average, and the step that improves them.

A step reads and writes the same tensors each time, and never asks the device for a number, so that
a GPU can replay it.
"""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.models.networks.network import Named, Network
from evlive.models.recipe import FLOW_STRIDE
from evlive.models.state import StateSpec
from trainer.data.batches import RESTART, TURNS, Batch
from trainer.data.clips import TRUTH, USABLE
from trainer.losses import make_loss
from trainer.process_group import ProcessGroup
from trainer.recipe import OptimiserRecipe, Recipe
from trainer.replay import Replayed
from trainer.soap import Soap

MAX_GRADIENT_NORM = 2.0
STEP_DECAY_AT = 50 / 80  # EFSR-Net's epochs
STATE_LIMITS = -1, 2  # state that has run away must not spoil the rest of its lane


def rate_factor(recipe: OptimiserRecipe, step: int, progress: float) -> float:
    decay = {
        "linear": min(1.0, 1.25 * (1 - progress)),
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "step": 1.0 if progress < STEP_DECAY_AT else 0.1,
    }
    return min(1.0, (step + 1) / (recipe.warmup_steps + 1)) * decay[recipe.schedule]


class Learner:
    def __init__(self, network: Network, recipe: Recipe, group: ProcessGroup) -> None:
        device = group.device
        self._recipe = recipe
        self._group = group
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average: Network = copy.deepcopy(self.network).requires_grad_(False).eval()
        self.loss = torch.zeros((), device=device)  # of the last step
        self._block = FLOW_STRIDE * network.scale
        self._loss_of = make_loss(recipe.loss, self._block, device)
        self._mixed = recipe.mixed_precision and _has_native_bf16(device)

        trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
        self._gradient = _shared_gradient(list(trained.values()))
        flow = [trained.pop(name) for name in list(trained) if "spynet" in name]
        self._optimiser = Soap(trained.values(), recipe.optimiser, device)
        self._flow_optimiser = Soap(flow, recipe.optimiser, device)
        self._averaging = torch.zeros((), device=device)

        self._planes: Named = {}
        self.carried = {  # the recurrent state of each turn's rows
            name: torch.zeros(TURNS, recipe.batch, *spec.shape(recipe.crop, recipe.crop)).to(device)
            for name, spec in network.state.items()
        }
        self._state = {name: each[0].clone() for name, each in self.carried.items()}
        # Two stages, since the group averages its gradients between them.
        self._stages: list[Callable[[], None]] = [self._find_gradient, self._update]
        if device.type == "cuda" and network.backward_state is None:
            self._stages = [Replayed(stage) for stage in self._stages]

    def learn(self, batch: Batch, step: int, progress: float) -> None:
        self._set_rates(step, progress)
        self._planes = self._planes or {name: each.clone() for name, each in batch.planes.items()}
        carried = {name: each[batch.turn] for name, each in self.carried.items()}
        _fill(self._planes, batch.planes)
        _fill(self._state, carried)
        find_gradient, update = self._stages
        find_gradient()
        self._group.average(self._gradient)
        update()
        _fill(carried, self._state)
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

    def load_state_dict(self, saved: dict[str, Any], carried: Named) -> None:
        for part, tensors in self.state_dict().items():
            _fill(tensors, saved[part])
        _fill(self.carried, carried)

    def _set_rates(self, step: int, progress: float) -> None:
        settings = self._recipe.optimiser
        factor = rate_factor(settings, step, progress)
        flow_rate = settings.spynet_learning_rate * (step >= settings.spynet_frozen_steps)
        self._optimiser.rate.fill_(factor * settings.learning_rate)
        self._flow_optimiser.rate.fill_(factor * flow_rate)
        self._averaging.fill_(max(1 - settings.averaging, 10 / (step + 10)))

    def _find_gradient(self) -> None:
        frames = [
            {name: each[t] for name, each in self._planes.items()}
            for t in range(self._recipe.frames)
        ]
        loss = self._published_loss(frames) if self.network.unfold == 1 else self._loss(frames)
        self._gradient.zero_()
        loss.backward()  # type: ignore[no-untyped-call]
        self.loss.copy_(loss.detach())

    def _loss(self, frames: list[Named]) -> Tensor:
        state, losses = self._state, []
        for planes in frames:
            state = {
                name: _restarted(state[name], spec, planes)
                for name, spec in self.network.state.items()
            }
            loss, state = self._judge_frame(planes, state)
            losses.append(loss)
        _fill(
            self._state, {n: each.nan_to_num(0).clamp(*STATE_LIMITS) for n, each in state.items()}
        )
        return torch.stack(losses).mean()

    def _judge_frame(self, planes: Named, state: Named) -> tuple[Tensor, Named]:
        with self._precision():
            image, state = self.network(planes, state)
        image = image.float()
        if USABLE in planes:
            image = planes[TRUTH].lerp(image, planes[USABLE])
        return self._loss_of(image, planes[TRUTH]), state

    def _published_loss(self, frames: list[Named]) -> Tensor:
        """These networks see whole clips, draw unfolded images, and carry nothing over."""
        with self._precision():
            images, _ = self.network.run_clip(frames)
        folded = F.pixel_unshuffle(images.float().transpose(0, 1), self._block)
        return self._loss_of(folded.flatten(0, 1), self._planes[TRUTH].flatten(0, 1))

    def _precision(self) -> torch.autocast:
        # A graph cannot replay autocast's cache of weights.
        device = self._group.device.type
        return torch.autocast(device, torch.bfloat16, self._mixed, cache_enabled=False)

    @torch.no_grad()
    def _update(self) -> None:
        norm = self._gradient.norm()
        share = torch.where(norm.isfinite(), (MAX_GRADIENT_NORM / norm).clamp(max=1), 0)
        self._gradient.nan_to_num_(0, 0, 0).mul_(share)
        self._optimiser.step()
        self._flow_optimiser.step()
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight, self._averaging)


def _has_native_bf16(device: torch.device) -> bool:
    """Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def _shared_gradient(weights: list[Any]) -> Tensor:
    """Make all gradients parts of one tensor, which is cleared, averaged and clipped at once."""
    sizes = [weight.numel() for weight in weights]
    whole: Tensor = weights[0].new_zeros(sum(sizes))
    for weight, part in zip(weights, whole.split(sizes), strict=True):  # type: ignore[no-untyped-call]
        weight.grad = part.as_strided(weight.shape, weight.stride())
    return whole


def _restarted(state: Tensor, spec: StateSpec, planes: Named) -> Tensor:
    """Start afresh in the rows where the engine would; this is `StateSpec.initial` on a device."""
    restart = planes[RESTART] > 0
    if spec.start == "zeros":
        return state.masked_fill(restart, 0).contiguous()
    start = F.interpolate(planes["frame"], scale_factor=spec.zoom, mode="bicubic")
    return torch.where(restart, start, state).contiguous()


@torch.no_grad()
def _fill(targets: dict[Any, Tensor], sources: dict[Any, Tensor]) -> None:
    for name, target in targets.items():
        target.copy_(sources[name])
