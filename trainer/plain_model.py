"""The way from photos to the model folder of a network that serves one of the engine's stages."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from evlive.errors import EvliveError
from evlive.files import OutputFolder
from evlive.models.card import (
    CARD,
    PLAIN_VERSION,
    STEP_GRAPH,
    WEIGHTS,
    PlainCard,
    digest,
    plain_graph,
)
from trainer.data.library import Library
from trainer.loop import MODEL, Run, RunOptions, Task, claimed
from trainer.packaging import files_of_model, trace
from trainer.process_group import ProcessGroup
from trainer.train import credits_of
from trainer.transfer import copy_overlap


@dataclass(frozen=True)
class PlainModel:
    architecture: str
    inputs: Mapping[str, tuple[int, ...]]  # in the network's order, with shapes for tracing it
    outputs: Sequence[str]
    score_name: str  # of the validation's result, in the card
    stored_as: torch.dtype = torch.float32  # the weights are rounded to it

    def train(
        self,
        task_for: Callable[[Library], Task[Any]],
        data: Sequence[Path],
        folder: Path,
        options: RunOptions,
        group: ProcessGroup,
        start_from: Path | None = None,
    ) -> Path | None:
        """Return the model's folder, in the main process. `start_from` is an earlier one."""
        ancestor = self._ancestor(start_from) if start_from else None
        library = Library.scan(data)
        with claimed(folder, group):
            task = task_for(library)
            contents: object = library.contents()
            if start_from:
                _inherit(task, start_from)
                contents = [contents, ancestor]
            run = Run(task, folder, options, group, contents)
            network = run.train()
            if not group.is_main:
                return None
            training = {
                "recipe": asdict(task.recipe),
                "steps": run.progress.step,
                "data": f"{len(library.photos)} photos",
                "credits": credits_of(data),
                self.score_name: run.progress.best["mean"],
                "started_from": ancestor,
            }
            self._write(network.cpu(), training, folder / MODEL)
        return folder / MODEL

    def _ancestor(self, folder: Path) -> dict[str, Any]:
        """Return what the new card says of the model that the run starts from."""
        plain_graph(folder, self.architecture, "the start of this run")
        card = json.loads((folder / CARD).read_bytes())
        weights, checksum = folder / WEIGHTS, card["sha256"].get(WEIGHTS)
        if not (weights.is_file() and digest(weights) == checksum):
            raise EvliveError(f"{weights} is missing, or does not match the checksum in {CARD}")
        return {"model": f"{self.architecture} {checksum[:12]}", **card["training"]}

    def _write(self, network: torch.nn.Module, training: dict[str, Any], folder: Path) -> None:
        arguments = {name: torch.full((1, *shape), 0.5) for name, shape in self.inputs.items()}
        weights = {
            name: each.to(self.stored_as).contiguous()
            for name, each in network.state_dict().items()
        }
        network.load_state_dict(weights)
        with OutputFolder(folder, overwrite=True, earlier=files_of_model) as output:
            output.part(WEIGHTS).write_bytes(save(weights))
            trace(network, arguments, self.outputs, output.part(STEP_GRAPH), with_weights=True)
            checksums = {name: digest(output.part(name)) for name in (STEP_GRAPH, WEIGHTS)}
            card = PlainCard(PLAIN_VERSION, self.architecture, checksums, training)
            output.part(CARD).write_text(json.dumps(asdict(card), indent=2) + "\n", "utf-8")


def _inherit(task: Task[Any], folder: Path) -> None:
    """Layers that the earlier network lacks, or has narrower, keep their own start."""
    own = task.learner.network.state_dict()
    for name, weight in load_file(folder / WEIGHTS).items():
        if name in own:
            copy_overlap(own[name], weight)
    task.learner.average.load_state_dict(own)
