"""What the trainer and the back ends need from any network."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.recipe import EventRecipe
from evlive.models.state import StateSpec

Named = dict[str, Tensor]  # each (N, C, H, W)


class Network(nn.Module):
    """`forward` takes one frame. A two-direction network first runs `look_back` from the end."""

    shape_class: ClassVar[type]  # a dataclass, which is built with the scale
    recipe: EventRecipe
    scale: int
    unfold: int = 1  # the pixel shuffle that `forward`'s image still needs; cheapest on 8 bits
    state: dict[str, StateSpec]
    backward_state: dict[str, StateSpec] | None = None

    def forward(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        """Return the image, between 0 and 1, and the next state."""
        raise NotImplementedError

    def look_back(self, inputs: Named, state: Named) -> tuple[Tensor, Named]:
        """Return the features that `forward` takes as `future`, and the next state.

        Here `voxels` run from the next frame back to this one.
        """
        raise NotImplementedError

    def run_clip(self, clip: list[Named], state: Named | None = None) -> tuple[Tensor, Named]:
        """Return (N, T, C, H, W) images and the last state."""
        if self.backward_state is not None:
            clip = self._with_futures(clip, self.backward_state)
        state = initial_state(self.state, clip[0]["frame"]) if state is None else state
        images = []
        for inputs in clip:
            image, state = self(inputs, state)
            images.append(F.pixel_shuffle(image, self.unfold))
        return torch.stack(images, dim=1), state

    def _with_futures(self, clip: list[Named], specs: dict[str, StateSpec]) -> list[Named]:
        state = initial_state(specs, clip[-1]["frame"])
        seen: list[Named] = []
        for inputs in reversed(clip):
            backward = dict(inputs)
            if "voxels" in inputs:
                later = seen[-1]["voxels"] if seen else torch.zeros_like(inputs["voxels"])
                backward["voxels"] = reverse_voxels(later)
            future, state = self.look_back(backward, state)
            seen.append(inputs | {"future": future})
        return seen[::-1]


def reverse_voxels(voxels: Tensor) -> Tensor:
    """Played backwards, events also change their polarity."""
    return -voxels.flip(1)


def initial_state(specs: dict[str, StateSpec], frames: Tensor) -> Named:
    planes = frames.detach().float().cpu().numpy()
    return {
        name: torch.stack([torch.from_numpy(spec.initial(each)) for each in planes]).to(
            frames.device
        )
        for name, spec in specs.items()
    }
