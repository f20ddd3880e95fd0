"""The one training loop, for every task: budget, validation, logs and checkpoints."""

import hashlib
import importlib.util
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Generic

from tqdm import tqdm

from evlive.errors import EvliveError
from evlive.files.signals import uninterrupted
from evlive.files.staging import locked
from evlive.models.card import CARD, WEIGHTS
from trainer.checkpoint import load_checkpoint, save_checkpoint
from trainer.learner import Learner, Net
from trainer.process_group import ProcessGroup

CHECKPOINT, MODEL = "checkpoint.safetensors", "model"  # inside a run's folder
VALIDATIONS = 5  # in a run
CHECKPOINT_SECONDS = 60
LOG_STEPS = 10  # reading the loss makes the host wait for a GPU
BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@dataclass(frozen=True)
class RunOptions:
    """What may change when a run is resumed."""

    minutes: float | None = None  # for the whole run; the learning rate decays to fit
    workers: int = 0


@dataclass
class RunProgress:
    step: int = 0
    seconds: float = 0.0
    validated_step: int = 0
    validations: int = 0
    best: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Any] = field(default_factory=dict)


@contextmanager
def claimed(folder: Path, group: ProcessGroup) -> Iterator[None]:
    """Keep other runs out of a folder, and refuse one whose model this run did not make."""
    with ExitStack() as stack:
        if group.is_main:
            if folder.exists() and not folder.is_dir():
                raise EvliveError(f"{folder} is a file, not a folder; choose another output")
            stack.enter_context(locked(folder))
            model = folder / MODEL
            taken = model.is_file() or any((model / name).exists() for name in (CARD, WEIGHTS))
            if taken and not (folder / CHECKPOINT).exists():
                raise EvliveError(
                    f"{model} is not from this run; move it, or choose another output"
                )
        yield


class Task(ABC, Generic[Net]):
    """What one kind of network brings to the loop: its batches, its loss and its validation."""

    recipe: Any  # a dataclass with the number of `steps`
    learner: Learner[Net]
    unit: str  # of the validation's scores

    def prepare(self) -> None:
        """Do the slow work that must not count against the time budget."""

    @abstractmethod
    def step(self, number: int, progress: float) -> None:
        """Give the learner the batch of this step, which depends only on the seed and the step."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Score the averaged network. The weights with the highest "mean" are kept."""

    def close(self) -> None:
        """Free the training data now, before a next run needs the memory."""

    def own_state(self) -> dict[str, Any]:
        """Return what this process alone needs to resume."""
        return {}

    def load_own_state(self, saved: dict[str, Any]) -> None:
        """Take what `own_state` returned."""


class Run(Generic[Net]):
    """Trains in a claimed folder, and goes on from the checkpoint that it finds there."""

    def __init__(
        self,
        task: Task[Net],
        folder: Path,
        options: RunOptions,
        group: ProcessGroup,
        data: object,
    ) -> None:
        """`data` tells, as JSON, what the clips are made from."""
        self._data = hashlib.sha256(json.dumps(data).encode()).hexdigest()
        self._task = task
        self._folder = folder
        self._options = options
        self._group = group
        self._learner = task.learner
        self.progress = RunProgress()
        # Only the main process writes, and other machines need not see its disk.
        self._has_checkpoint = group.is_main and (folder / CHECKPOINT).exists()
        found = load_checkpoint(folder / CHECKPOINT) if self._has_checkpoint else None
        if saved := group.gather(found)[0]:
            self._resume(saved)

    def train(self) -> Net:
        """Return the averaged network that validated best."""
        self._task.prepare()
        hidden = None if self._group.is_main else True
        with (
            tqdm(
                total=1, initial=self._fraction_done(), bar_format=BAR, disable=hidden
            ) as self._bar,
            self._tensorboard() as self._log,
            closing(self._task),
        ):
            try:
                while self._fraction_done() < 1 or self._is_validation_due():
                    self._learn_until_validation()
                    self._validate()
            except KeyboardInterrupt as stop:
                stop.add_note(f"{self.progress.step} steps are saved, and the same command resumes")
                raise
        if self._group.is_main:
            self._learner.average.load_state_dict(self.progress.best_weights)
        return self._learner.average

    def _learn_until_validation(self) -> None:
        """A signal stops all processes after the same step, and that step is saved."""
        progress = self.progress
        saved_at = time.monotonic()
        with uninterrupted() as signals:
            stopping = False
            while not (stopping or self._is_validation_due()):
                self._step()
                overdue = time.monotonic() - saved_at >= CHECKPOINT_SECONDS
                views = self._group.gather((progress.seconds, overdue, bool(signals)))
                progress.seconds, overdue, _ = views[0]
                stopping = any(signalled for *_, signalled in views)
                if overdue or stopping or self._is_validation_due():
                    self._save()
                    saved_at = time.monotonic()
        if stopping:
            raise KeyboardInterrupt

    def _step(self) -> None:
        progress, began = self.progress, time.monotonic()
        self._task.step(progress.step, self._fraction_done())
        progress.step += 1
        if progress.step % LOG_STEPS == 1:
            loss = self._learner.loss.item()
            self._log("loss", loss)
            self._bar.set_postfix_str(f"step {progress.step}, loss {loss:.3f}", refresh=False)
        progress.seconds += time.monotonic() - began
        self._bar.update(self._fraction_done() - self._bar.n)

    def _fraction_done(self) -> float:
        minutes = self._options.minutes
        by_time = self.progress.seconds / (60 * minutes) if minutes else 0
        return min(max(self.progress.step / self._task.recipe.steps, by_time), 1)

    def _is_validation_due(self) -> bool:
        progress, done = self.progress, self._fraction_done()
        has_learned = progress.step > progress.validated_step
        return has_learned and (done == 1 or int(done * VALIDATIONS) > progress.validations)

    def _validate(self) -> None:
        progress, average = self.progress, self._learner.average
        if self._group.is_main:
            gains = self._task.validate()
            tqdm.write(f"step {progress.step}: {self._task.unit} {json.dumps(gains)}")
            for kind, gain in gains.items():
                self._log(f"gain/{kind}", gain)
            if not progress.best or gains["mean"] > progress.best["mean"]:
                progress.best = gains
                progress.best_weights = {
                    name: each.cpu().clone() for name, each in average.state_dict().items()
                }
        progress.validated_step = progress.step
        progress.validations = int(self._fraction_done() * VALIDATIONS)
        self._save()

    @contextmanager
    def _tensorboard(self) -> Iterator[Callable[[str, float], None]]:
        if not (self._group.is_main and importlib.util.find_spec("tensorboard")):
            yield lambda name, value: None
            return
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(str(self._folder / "logs"), purge_step=self.progress.step + 1) as board:
            yield lambda name, value: board.add_scalar(name, value, self.progress.step)

    def _settings(self) -> str:
        """What a resumed run must share with its start. It may be given more steps."""
        others = {"steps": None, "processes": self._group.size, "data": self._data}
        weights = {"weights": list(self._learner.network.state_dict())}
        return json.dumps(asdict(self._task.recipe) | others | weights)

    def _save(self) -> None:
        members = self._group.gather(self._task.own_state())
        if self._group.is_main:
            state = {"settings": self._settings(), "progress": vars(self.progress)}
            state |= {"members": members, **self._learner.state_dict()}
            save_checkpoint(self._folder / CHECKPOINT, state, overwrite=self._has_checkpoint)
            self._has_checkpoint = True

    def _resume(self, saved: dict[str, Any]) -> None:
        if saved.get("settings") != self._settings():
            raise EvliveError(
                f"{self._folder} holds a run with another recipe, data, number of processes or "
                "version of evlive; use those again, or choose another folder"
            )
        self.progress = RunProgress(**saved["progress"])
        self._task.load_own_state(saved["members"][self._group.rank])
        self._learner.load_state_dict(saved)
