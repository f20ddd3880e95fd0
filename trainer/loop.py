"""The training loop: budget, validation, logs and checkpoints."""

import hashlib
import importlib.util
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from evlive.errors import EvliveError
from evlive.models.networks.network import Network
from trainer.checkpoint import load_checkpoint, save_checkpoint
from trainer.data.batches import Batches, Lane
from trainer.data.clips import Clip, ClipMaker
from trainer.learner import Learner
from trainer.recipe import Recipe
from trainer.team import Team
from trainer.validation import validate

CHECKPOINT = "checkpoint.safetensors"
VALIDATIONS = 8  # in a run
CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class RunOptions:
    """What may change between the sittings of one run."""

    minutes: float | None = None  # for the whole run; the learning rate decays to fit
    workers: int = 0


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    validations: int = 0
    best: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Any] = field(default_factory=dict)


class Run:
    """Trains in a folder, and goes on from the checkpoint that it finds there."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        make: ClipMaker,
        folder: Path,
        options: RunOptions,
        team: Team,
        data: object,
    ) -> None:
        """`data` tells, as JSON, what the clips are made from."""
        self._data = hashlib.sha256(json.dumps(data).encode()).hexdigest()
        self._recipe, self._folder, self._options, self._team = recipe, folder, options, team
        self._learner = Learner(network, recipe, team)
        self._batches = Batches(make, recipe, team.rank, options.workers)
        self.progress = Progress()
        folder.mkdir(parents=True, exist_ok=True)
        # Only the leader writes, and other machines need not see its disk.
        found = team.leads and (folder / CHECKPOINT).exists()
        if saved := team.gather(load_checkpoint(folder / CHECKPOINT) if found else None)[0]:
            self._resume(saved)

    def train(self, validation: Sequence[Clip]) -> Network:
        """Return the averaged network that validated best."""
        progress, team = self.progress, self._team
        board = self._tensorboard()
        saved_at, share = time.monotonic(), self._share()
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(
            total=1, initial=share, bar_format=layout, disable=None if team.leads else True
        ) as bar:
            while share < 1:
                began = time.monotonic()
                loss = self._learner.learn(self._batches.at(progress.step), progress.step, share)
                progress.step += 1
                progress.seconds += time.monotonic() - began
                due = time.monotonic() - saved_at >= CHECKPOINT_SECONDS
                progress.seconds, due = team.gather((progress.seconds, due))[0]
                share = self._share()
                scalars = {"loss": loss}
                if int(share * VALIDATIONS) > progress.validations or share == 1:
                    scalars |= self._validate(validation, share)
                if due or share == 1:
                    self._save()
                    saved_at = time.monotonic()
                for name, value in scalars.items() if board else ():
                    board.add_scalar(name, value, progress.step)
                bar.set_postfix_str(f"step {progress.step}, loss {loss:.3f}", refresh=False)
                bar.update(share - bar.n)
        if board:
            board.close()
        if team.leads:
            self._learner.average.load_state_dict(progress.best_weights)
        return self._learner.average

    def _share(self) -> float:
        minutes = self._options.minutes
        by_time = self.progress.seconds / (60 * minutes) if minutes else 0
        return min(max(self.progress.step / self._recipe.steps, by_time), 1)

    def _validate(self, clips: Sequence[Clip], share: float) -> dict[str, float]:
        progress, average = self.progress, self._learner.average
        progress.validations = int(share * VALIDATIONS)
        if not self._team.leads:
            return {}
        gains = validate(average, clips)
        tqdm.write(f"step {progress.step}: dB over bicubic {json.dumps(gains)}")
        if not progress.best or gains["mean"] > progress.best["mean"]:
            progress.best = gains
            progress.best_weights = {
                name: each.cpu().clone() for name, each in average.state_dict().items()
            }
        return {f"gain/{kind}": gain for kind, gain in gains.items()}

    def _tensorboard(self) -> Any:
        if not (self._team.leads and importlib.util.find_spec("tensorboard")):
            return None
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(str(self._folder / "logs"), purge_step=self.progress.step + 1)

    def _settings(self) -> str:
        """What a resumed run must share with its start. It may be given more steps."""
        others = {"steps": None, "processes": self._team.size, "data": self._data}
        return json.dumps(asdict(self._recipe) | others)

    def _save(self) -> None:
        lanes = [[asdict(lane) for lane in turn] for turn in self._batches.lanes]
        members = self._team.gather({"lanes": lanes, "carried": self._learner.carried})
        if self._team.leads:
            state = {
                "settings": self._settings(),
                "progress": vars(self.progress),
                "members": members,
            }
            save_checkpoint(self._folder / CHECKPOINT, state | self._learner.state_dict())

    def _resume(self, saved: dict[str, Any]) -> None:
        if saved["settings"] != self._settings():
            raise EvliveError(
                f"{self._folder} holds a run with another recipe, data or number of processes; "
                "use those again, or choose another folder"
            )
        own = saved["members"][self._team.rank]
        self.progress = Progress(**saved["progress"])
        self._batches.lanes = [[Lane(**lane) for lane in turn] for turn in own["lanes"]]
        self._learner.load_state_dict(saved, own["carried"])
