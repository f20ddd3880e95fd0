"""The way from photos to the model folder of a network that serves one of the engine's stages."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from evlive.files import OutputFolder
from evlive.models.card import CARD, PLAIN_VERSION, STEP_GRAPH, WEIGHTS, PlainCard, digest
from trainer.data.library import Library
from trainer.loop import MODEL, Run, RunOptions, Task, claimed
from trainer.packaging import files_of_model, trace
from trainer.process_group import ProcessGroup
from trainer.train import credits_of


@dataclass(frozen=True)
class PlainModel:
    architecture: str
    inputs: Mapping[str, tuple[int, ...]]  # in the network's order, with shapes for tracing it
    outputs: Sequence[str]
    score_name: str  # of the validation's result, in the card

    def train(
        self,
        task_for: Callable[[Library], Task[Any]],
        data: Sequence[Path],
        folder: Path,
        options: RunOptions,
        group: ProcessGroup,
    ) -> Path | None:
        """Return the model's folder, in the main process."""
        library = Library.scan(data)
        with claimed(folder, group):
            task = task_for(library)
            run = Run(task, folder, options, group, library.contents())
            network = run.train()
            if not group.is_main:
                return None
            training = {
                "recipe": asdict(task.recipe),
                "steps": run.progress.step,
                "data": f"{len(library.photos)} photos",
                "credits": credits_of(data),
                self.score_name: run.progress.best["mean"],
            }
            self._write(network.cpu(), training, folder / MODEL)
        return folder / MODEL

    def _write(self, network: torch.nn.Module, training: dict[str, Any], folder: Path) -> None:
        arguments = {name: torch.full((1, *shape), 0.5) for name, shape in self.inputs.items()}
        weights = {name: each.contiguous() for name, each in network.state_dict().items()}
        with OutputFolder(folder, overwrite=True, earlier=files_of_model) as output:
            output.part(WEIGHTS).write_bytes(save(weights))
            trace(network, arguments, self.outputs, output.part(STEP_GRAPH), with_weights=True)
            checksums = {name: digest(output.part(name)) for name in (STEP_GRAPH, WEIGHTS)}
            card = PlainCard(PLAIN_VERSION, self.architecture, checksums, training)
            output.part(CARD).write_text(json.dumps(asdict(card), indent=2) + "\n", "utf-8")
