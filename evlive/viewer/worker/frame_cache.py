"""A recording rendered frame after frame, whose last frames are kept for stepping."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from evlive.engine.engine import Step
from evlive.packets import Packet
from evlive.playback import WARM_UP_FRAMES, timed_packets
from evlive.recordings.recording import Recording
from evlive.viewer.worker.renderer import Rendered, Renderer

KEPT_FRAMES = 12
NEAR_FRAMES = 2  # that are rendered on the way to a frame, before a fresh start is quicker


@dataclass
class Pass:
    """One pass through the recording, from a frame at which the models started afresh."""

    first: int
    newest: int
    packets: Iterator[Packet]
    steps: Iterator[Step]

    def is_warm_at(self, number: int) -> bool:
        """Whether the models give there what they would in an export."""
        return not self.first or number - self.first >= WARM_UP_FRAMES


class FrameCache:
    def __init__(self, recording: Recording, renderer: Renderer) -> None:
        self._recording = recording
        self._renderer = renderer
        self._run: Pass | None = None
        self._kept: OrderedDict[int, tuple[Rendered, bool]] = OrderedDict()

    def start(self, number: int) -> None:
        packets = timed_packets(self._recording, self._renderer.options.timing, number)
        self._run = Pass(number, number - 1, packets, self._renderer.restart().steps(packets))

    def is_near(self, number: int) -> bool:
        """Whether `onward` gets there at once."""
        if not (run := self._run) or not run.first <= number <= run.newest + NEAR_FRAMES:
            return False
        return all(each in self._kept for each in range(number, run.newest + 1))

    def onward(self, number: int, check: Callable[[], None]) -> Iterator[Rendered]:
        """Yield the undamaged frames from this one on. `check` may raise between them."""
        run = self._run
        assert run
        yield from [self._kept[each][0] for each in range(number, run.newest + 1)]
        check()
        for rendered in map(self._renderer.render, run.steps):
            run.newest = rendered.number
            if self.is_warm(rendered):  # from an earlier run, which may have been the longer
                rendered, _ = self._kept[rendered.number]
            self.keep(rendered, self.is_warm(rendered) or run.is_warm_at(rendered.number))
            if rendered.number >= number:
                yield rendered
            check()

    def hand_over(self) -> Pass:
        """Give up the run to a caller that reads on by itself."""
        run = self._run
        assert run
        self._run = None
        return run

    def keep(self, rendered: Rendered, is_warm: bool = False) -> None:
        self._kept.pop(rendered.number, None)
        self._kept[rendered.number] = rendered, is_warm
        while len(self._kept) > KEPT_FRAMES:
            self._kept.popitem(last=False)

    def forget(self, but: int | None = None) -> None:
        self._kept = OrderedDict(each for each in self._kept.items() if each[0] == but)

    def kept(self, numbers: range) -> list[Rendered]:
        """Return all of these frames, or none."""
        if any(each not in self._kept for each in numbers):
            return []
        frames = [self._kept[each][0] for each in numbers]
        # Nothing can be interpolated up to a frame at which a run began.
        began = any(each.step.window.first for each in frames[1:] if not self.is_warm(each))
        return [] if began else frames

    def is_warm(self, rendered: Rendered) -> bool:
        return rendered.number in self._kept and self._kept[rendered.number][1]
