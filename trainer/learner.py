"""One network with its optimiser and moving average, and the step that improves them."""

import copy
import math
from typing import Any

import torch

from evlive.models.networks.network import Named, Network, initial_state
from trainer.data.batches import Batch
from trainer.losses import make_loss
from trainer.recipe import OptimiserRecipe, Recipe
from trainer.soap import Soap
from trainer.team import Team

MAX_GRADIENT_NORM = 5.0
STEP_DECAY_AT = 50 / 80  # EFSR-Net's epochs


def rate_factor(recipe: OptimiserRecipe, step: int, progress: float) -> float:
    decay = {
        "linear": min(1.0, 1.25 * (1 - progress)),
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "step": 1.0 if progress < STEP_DECAY_AT else 0.1,
    }
    return min(1.0, (step + 1) / (recipe.warmup_steps + 1)) * decay[recipe.schedule]


class Learner:
    def __init__(self, network: Network, recipe: Recipe, team: Team) -> None:
        self._recipe, self._team = recipe, team
        self.network = network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average: Network = copy.deepcopy(self.network).requires_grad_(False).eval()
        self.network.train()
        self._loss = make_loss(recipe.loss, team.device)
        self._states: dict[int, Named] = {}  # by turn
        settings = recipe.optimiser
        trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
        groups = [
            {"params": [each for name, each in trained.items() if ("spynet" in name) == is_flow]}
            for is_flow in (False, True)
        ]
        kind = Soap if settings.name == "soap" else torch.optim.AdamW
        self._optimiser = kind(
            groups, settings.learning_rate, settings.betas, weight_decay=settings.weight_decay
        )
        on_gpu = team.device.type == "cuda"
        native = (
            torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu._is_avx512_bf16_supported()
        )
        self._mixed = recipe.mixed_precision and native  # emulated bf16 is slower than fp32

    def learn(self, batch: Batch, step: int, progress: float) -> float:
        device, settings = self._team.device, self._recipe.optimiser
        clip = [{name: each.to(device) for name, each in inputs.items()} for inputs in batch.inputs]
        state = initial_state(self.network.state, batch.inputs[0]["frame"])
        fresh = batch.fresh.to(device)[:, None, None, None]
        for name, start in state.items():
            start = start.to(device)
            state[name] = torch.where(
                fresh, start, self._states.get(batch.turn, {}).get(name, start)
            )
        with torch.autocast(device.type, torch.bfloat16, self._mixed):
            images, state = self.network.run_clip(clip, state)
        self._states[batch.turn] = {
            name: each.detach().float().contiguous() for name, each in state.items()
        }
        loss = self._loss(images.float(), batch.truth.to(device))
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        weights = [each for each in self.network.parameters() if each.grad is not None]
        self._team.average([each.grad for each in weights])
        if not torch.nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM).isfinite():
            del self._states[batch.turn]
            return math.nan
        factor = rate_factor(settings, step, progress)
        main, flow = self._optimiser.param_groups
        main["lr"] = factor * settings.learning_rate
        flow["lr"] = factor * settings.spynet_learning_rate * (step >= settings.spynet_frozen_steps)
        self._optimiser.step()
        share = max(1 - settings.averaging, 10 / (step + 10))
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight.detach(), share)
        return loss.item()

    @property
    def carried(self) -> dict[int, Named]:
        """The recurrent state of this process's rows."""
        return _moved(self._states, torch.device("cpu"))

    def state_dict(self) -> dict[str, Any]:
        parts = {"network": self.network, "average": self.average, "optimiser": self._optimiser}
        return {name: part.state_dict() for name, part in parts.items()}

    def load_state_dict(self, saved: dict[str, Any], carried: dict[int, Named]) -> None:
        self.network.load_state_dict(saved["network"])
        self.average.load_state_dict(saved["average"])
        self._optimiser.load_state_dict(saved["optimiser"])
        self._states = _moved(carried, self._team.device)


def _moved(states: dict[int, Named], device: torch.device) -> dict[int, Named]:
    return {
        turn: {name: each.to(device) for name, each in state.items()}
        for turn, state in states.items()
    }
