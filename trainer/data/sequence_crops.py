"""Each row of a batch follows one crop of one clip over several steps, and so meets old state."""

from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from evlive.models.recipe import FLOW_STRIDE
from trainer.data.clips import Outline

# How often a clip that loops is played. The rare long life shows a network its own drift.
REPEATS = {1: 0.5, 2: 0.3, 4: 0.16, 12: 0.04}
LATE_START_FRACTION = 0.25  # these keep the rows out of step with each other


class Cut(NamedTuple):
    """One frame of one row. Places count cells of FLOW_STRIDE pixels."""

    frame: int
    x: int
    y: int
    moved_x: int  # since the frame before
    moved_y: int
    restart: bool


@dataclass(frozen=True)
class SequenceCrop:
    clip: int
    start: int
    position: int
    stop: int
    x: int
    y: int

    @classmethod
    def random(
        cls, rng: Generator, clip: int, outline: Outline, frames: int, crop: int, carries: bool
    ) -> "SequenceCrop":
        """`carries` says that the network takes its state from one step to the next."""
        late = not carries or rng.random() < LATE_START_FRACTION
        start = int(rng.integers(max(len(outline) - frames, 0) + 1)) if late else 0
        repeats = int(rng.choice(list(REPEATS), p=list(REPEATS.values()))) if outline.loops else 1
        stop = len(outline) * repeats if carries else start + frames
        x, y = rng.integers(_room(outline, crop) + 1, size=2).tolist()
        return cls(clip, start, start, stop, x, y)

    def advanced(
        self, outline: Outline, frames: int, crop: int
    ) -> tuple[list[Cut], "SequenceCrop"]:
        """Return the next frames, and the sequence after them."""
        cuts = []
        x, y, room = self.x, self.y, _room(outline, crop)
        for position in range(self.position, self.position + frames):
            index = outline.index_at(position)
            # The crop follows the scene, or fast motion would carry all memory out of it.
            drift_x, drift_y = outline.drift[index].tolist()
            moved_x = min(max(-int(drift_x / FLOW_STRIDE), -x), room - x)
            moved_y = min(max(-int(drift_y / FLOW_STRIDE), -y), room - y)
            x, y = x + moved_x, y + moved_y
            repeated = position > index and not outline.loops
            restart = position == self.start or outline.restarts[index] or repeated
            cuts.append(Cut(index, x, y, moved_x, moved_y, restart))
        return cuts, SequenceCrop(self.clip, self.start, self.position + frames, self.stop, x, y)


def _room(outline: Outline, crop: int) -> int:
    return (outline.side - crop) // FLOW_STRIDE
