"""The inputs and outputs of a step graph, for frames of one size."""

from dataclasses import dataclass
from typing import Protocol

from evlive.models.recipe import EventRecipe
from evlive.models.state import StateSpec
from evlive.packets import Size

RESULT = "result"
HALVED_RESULT = "halved_result"  # in a self-check
NEXT = "next_"  # state `x` comes back as the output `next_x`

Shape = tuple[int, int, int, int]


class Described(Protocol):
    """A card, or a network."""

    @property
    def recipe(self) -> EventRecipe: ...
    @property
    def state(self) -> dict[str, StateSpec]: ...
    @property
    def backward_state(self) -> dict[str, StateSpec] | None: ...


@dataclass(frozen=True)
class Signature:
    """All is float32 (1, C, H, W) but the forward result, a folded uint8 (1, H, W, C) image."""

    inputs: dict[str, Shape]
    state: dict[str, Shape]
    specs: dict[str, StateSpec]

    @classmethod
    def of(cls, model: Described, size: Size, backward: bool = False) -> "Signature":
        shapes = model.recipe.shapes(size)
        _, height, width = shapes["frame"]
        specs = model.state
        if model.backward_state is not None:
            if backward:
                specs = model.backward_state
            else:
                shapes["future"] = model.backward_state["features"].shape(height, width)
        inputs = {name: (1, *shape) for name, shape in shapes.items()}
        return cls(
            inputs, {name: (1, *spec.shape(height, width)) for name, spec in specs.items()}, specs
        )

    @property
    def arguments(self) -> dict[str, Shape]:
        return self.inputs | self.state

    @property
    def outputs(self) -> list[str]:
        return [RESULT, *(NEXT + name for name in self.state)]
