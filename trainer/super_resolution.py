"""The task of the super-resolution networks: their batches, recurrent state and loss."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.models.networks.network import Named, Network
from evlive.models.recipe import FLOW_STRIDE
from evlive.models.state import StateSpec
from trainer.data.batches import RESTART, TURNS, Batch, Batches
from trainer.data.clips import GROUND_TRUTH, USABLE, Clip, ClipMaker
from trainer.data.sequence_crops import SequenceCrop
from trainer.learner import Learner, copy_into
from trainer.loop import Task
from trainer.losses import make_loss
from trainer.process_group import ProcessGroup
from trainer.recipe import Recipe
from trainer.validation import validate

STATE_LIMITS = -1, 2  # state that has run away must not spoil the rest of its sequence


class SuperResolutionTask(Task[Network]):
    unit = "dB over bicubic"

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        make: ClipMaker,
        held_back: Callable[[], Sequence[Clip]],
        group: ProcessGroup,
        workers: int = 0,
    ) -> None:
        device = self._device = group.device
        self.recipe = self._recipe = recipe
        self._network = network
        self._held_back = held_back
        can_replay = network.backward_state is None
        self.learner = Learner(network, self._loss, recipe.optimiser, group, can_replay)
        self._batches = Batches(make, recipe, device, group.rank, workers)
        self._block = FLOW_STRIDE * network.scale
        self._loss_of = make_loss(recipe.loss, self._block, device)
        self._mixed = recipe.mixed_precision and has_native_bf16(device)
        self._is_compiled = recipe.compiled and device.type == "cuda"
        self._frame_loss: Callable[[Named, Named], tuple[Tensor, Named]] = self._loss_and_state
        if self._is_compiled:
            self._frame_loss = torch.compile(self._loss_and_state, dynamic=False)
        self.carried = {  # the recurrent state of each turn's rows
            name: torch.zeros(TURNS, recipe.batch, *spec.shape(recipe.crop, recipe.crop)).to(device)
            for name, spec in network.state.items()
        }
        self._state = {name: each[0].clone() for name, each in self.carried.items()}

    def step(self, number: int, progress: float) -> None:
        self.learn(self._batches.at(number), number, progress)

    def learn(self, batch: Batch, number: int, progress: float) -> None:
        carried = {name: each[batch.turn] for name, each in self.carried.items()}
        copy_into(self._state, carried)
        self.learner.learn(batch.planes, number, progress)
        copy_into(carried, self._state)

    def validate(self) -> dict[str, float]:
        return validate(self.learner.average, self._held_back())

    def close(self) -> None:
        del self._batches

    def own_state(self) -> dict[str, Any]:
        sequences = [[asdict(sequence) for sequence in turn] for turn in self._batches.sequences]
        return {
            "lanes": sequences,
            "carried": {name: each.cpu() for name, each in self.carried.items()},
        }

    def load_own_state(self, saved: dict[str, Any]) -> None:
        self._batches.sequences = [
            [SequenceCrop(**sequence) for sequence in turn] for turn in saved["lanes"]
        ]
        copy_into(self.carried, saved["carried"])

    def _loss(self, planes: Named) -> Tensor:
        frames = [
            {name: each[t] for name, each in planes.items()} for t in range(self._recipe.frames)
        ]
        is_published = self._network.unfold == 1
        return self._published_loss(frames) if is_published else self._recurrent_loss(frames)

    def _recurrent_loss(self, frames: list[Named]) -> Tensor:
        # The first frame then looks like the others, and one compiled graph serves them all.
        state = {
            n: each.detach().requires_grad_(self._is_compiled) for n, each in self._state.items()
        }
        losses = []
        for planes in frames:
            state = {
                name: _restarted(state[name], spec, planes)
                for name, spec in self._network.state.items()
            }
            loss, state = self._frame_loss(planes, state)
            losses.append(loss)
        copy_into(
            self._state, {n: each.nan_to_num(0).clamp(*STATE_LIMITS) for n, each in state.items()}
        )
        return torch.stack(losses).mean()

    def _loss_and_state(self, planes: Named, state: Named) -> tuple[Tensor, Named]:
        with self._precision():
            image, state = self._network(planes, state)
        image = image.float()
        if USABLE in planes:
            image = planes[GROUND_TRUTH].lerp(image, planes[USABLE])
        return self._loss_of(image, planes[GROUND_TRUTH]), state

    def _published_loss(self, frames: list[Named]) -> Tensor:
        """These networks see whole clips, give unfolded images, and carry nothing over."""
        with self._precision():
            images, _ = self._network.run_clip(frames)
        folded = F.pixel_unshuffle(images.float().transpose(0, 1), self._block)
        return self._loss_of(
            folded.flatten(0, 1), torch.stack([each[GROUND_TRUTH] for each in frames]).flatten(0, 1)
        )

    def _precision(self) -> torch.autocast:
        # A graph cannot replay autocast's cache of weights.
        device = self._device.type
        return torch.autocast(device, torch.bfloat16, self._mixed, cache_enabled=False)


def has_native_bf16(device: torch.device) -> bool:
    """Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def _restarted(state: Tensor, spec: StateSpec, planes: Named) -> Tensor:
    """Start afresh in the rows where the engine would; this is `StateSpec.initial` on a device."""
    restart = planes[RESTART] > 0
    if spec.start == "zeros":
        return state.masked_fill(restart, 0).contiguous()
    start = F.interpolate(planes["frame"], scale_factor=spec.zoom, mode="bicubic")
    return torch.where(restart, start, state).contiguous()
