"""The training loop: budget, validation, logs and checkpoints."""

import hashlib
import importlib.util
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from evlive.errors import EvliveError
from evlive.files.signals import uninterrupted
from evlive.files.staging import locked
from evlive.models.card import CARD, WEIGHTS
from evlive.models.networks.network import Network
from trainer.checkpoint import load_checkpoint, save_checkpoint
from trainer.data.batches import Batches
from trainer.data.clips import Clip, ClipMaker
from trainer.data.lanes import Lane
from trainer.learner import Learner
from trainer.process_group import ProcessGroup
from trainer.recipe import Recipe
from trainer.validation import validate

CHECKPOINT, MODEL = "checkpoint.safetensors", "model"  # inside a run's folder
VALIDATIONS = 5  # in a run
CHECKPOINT_SECONDS = 60
LOG_STEPS = 10  # reading the loss makes the host wait for a GPU
BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@dataclass(frozen=True)
class RunOptions:
    """What may change between the sittings of one run."""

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


class Run:
    """Trains in a claimed folder, and goes on from the checkpoint that it finds there."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        make: ClipMaker,
        folder: Path,
        options: RunOptions,
        group: ProcessGroup,
        data: object,
    ) -> None:
        """`data` tells, as JSON, what the clips are made from."""
        self._data = hashlib.sha256(json.dumps(data).encode()).hexdigest()
        self._recipe = recipe
        self._folder = folder
        self._options = options
        self._group = group
        self._learner = Learner(network, recipe, group)
        self._batches = Batches(make, recipe, group.device, group.rank, options.workers)
        self.progress = RunProgress()
        # Only the leader writes, and other machines need not see its disk.
        self._has_checkpoint = group.is_main and (folder / CHECKPOINT).exists()
        found = load_checkpoint(folder / CHECKPOINT) if self._has_checkpoint else None
        if saved := group.gather(found)[0]:
            self._resume(saved)

    def train(self, held_back: Callable[[], Sequence[Clip]]) -> Network:
        """Return the averaged network that validated best."""
        hidden = None if self._group.is_main else True
        with (
            tqdm(total=1, initial=self._share(), bar_format=BAR, disable=hidden) as self._bar,
            self._tensorboard() as self._log,
        ):
            try:
                while self._share() < 1 or self._is_validation_due():
                    self._learn_until_validation()
                    self._validate(held_back)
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
        self._learner.learn(self._batches.at(progress.step), progress.step, self._share())
        progress.step += 1
        if progress.step % LOG_STEPS == 1:
            loss = self._learner.loss.item()
            self._log("loss", loss)
            self._bar.set_postfix_str(f"step {progress.step}, loss {loss:.3f}", refresh=False)
        progress.seconds += time.monotonic() - began
        self._bar.update(self._share() - self._bar.n)

    def _share(self) -> float:
        minutes = self._options.minutes
        by_time = self.progress.seconds / (60 * minutes) if minutes else 0
        return min(max(self.progress.step / self._recipe.steps, by_time), 1)

    def _is_validation_due(self) -> bool:
        progress, share = self.progress, self._share()
        has_learned = progress.step > progress.validated_step
        return has_learned and (share == 1 or int(share * VALIDATIONS) > progress.validations)

    def _validate(self, held_back: Callable[[], Sequence[Clip]]) -> None:
        progress, average = self.progress, self._learner.average
        if self._group.is_main:
            gains = validate(average, held_back())
            tqdm.write(f"step {progress.step}: dB over bicubic {json.dumps(gains)}")
            for kind, gain in gains.items():
                self._log(f"gain/{kind}", gain)
            if not progress.best or gains["mean"] > progress.best["mean"]:
                progress.best = gains
                progress.best_weights = {
                    name: each.cpu().clone() for name, each in average.state_dict().items()
                }
        progress.validated_step = progress.step
        progress.validations = int(self._share() * VALIDATIONS)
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
        return json.dumps(asdict(self._recipe) | others | weights)

    def _save(self) -> None:
        lanes = [[asdict(lane) for lane in turn] for turn in self._batches.lanes]
        carried = {name: each.cpu() for name, each in self._learner.carried.items()}
        members = self._group.gather({"lanes": lanes, "carried": carried})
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
        own = saved["members"][self._group.rank]
        self.progress = RunProgress(**saved["progress"])
        self._batches.lanes = [[Lane(**lane) for lane in turn] for turn in own["lanes"]]
        self._learner.load_state_dict(saved, own["carried"])
