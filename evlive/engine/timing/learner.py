"""Measures a stream's timing from pairs of its frames, and tells each correction once."""

from collections import deque
from collections.abc import Callable

from evlive.engine.timing.evidence import Evidence, FramePair
from evlive.engine.timing.judgement import judged
from evlive.engine.timing.remarks import remarks_on
from evlive.engine.timing.timing import AS_GIVEN, FLIPS, Timing
from evlive.errors import Report, quiet
from evlive.packets import Array, Frame, Size

PAIRS = 6  # a judgement rests on this many
# A stream's first frames are all looked at, and then only some, which costs next to nothing.
EAGER_FRAMES = 12
FRAMES_BETWEEN_SEARCHES = 4
FRAMES_BETWEEN_CHECKS = 32

EventsBetween = Callable[[int, int], Array]


class TimingLearner:
    """`timing` is in force: what is `known`, and for the rest what was measured, if anything."""

    def __init__(
        self, known: Timing, sensor: Size | None, report: Report = quiet, pairs: int = PAIRS
    ) -> None:
        self.timing = known.filled_from(AS_GIVEN)
        self.pairs: deque[Evidence] = deque(maxlen=pairs)
        self._known = known
        self._sensor = sensor
        self._report = report
        self._told: set[str] = set()
        self._unstated = False
        self._recent: deque[Frame] = deque(maxlen=3)
        self._seen = 0
        self._start: Timing | None = None

    def start_from(self, measured: Timing) -> None:
        """Take what was measured and told elsewhere, until the stream speaks against it."""
        if measured == self._start:
            return
        self._start = measured
        self.timing = self._known.filled_from(measured)
        self._told |= remarks_on(self.timing, self._known).keys()

    def weigh(self, before: Frame, after: Frame, events: Array | EventsBetween) -> bool:
        """Keep the evidence of two frames in a row, and return whether they have any."""
        known = self._known
        frames = known.corrected_frame(before), known.corrected_frame(after)
        pair = FramePair(*frames, self._sensor or after.size, known.offset_us or 0)
        if not pair.shows_change:
            return False
        around = events(pair.start_us, pair.end_us) if callable(events) else events
        if not pair.is_covered_by(around):
            return False
        self.pairs.append(pair.evidence(around, (known.flip,) if known.flip else FLIPS))
        self._unstated = not after.exposure_us
        return True

    def judge(self) -> None:
        if self.pairs:
            self.timing = judged(self.pairs, self._known, self.timing, self._unstated)
        for kind, remark in remarks_on(self.timing, self._known).items():
            if kind not in self._told:
                self._told.add(kind)
                self._report(remark)

    def follow(self, frame: Frame, is_first: bool, events_between: EventsBetween) -> None:
        """Take a running stream's next frame. The two before it now have all their events."""
        if self._known.is_settled or self._known.withheld:
            return
        if is_first:
            self._recent.clear()
        self._recent.append(frame)
        self._seen += 1
        if len(self._recent) < 3 or not self._is_due():
            return
        if self.weigh(self._recent[0], self._recent[1], events_between) and len(self.pairs) > 1:
            self.judge()

    def _is_due(self) -> bool:
        if len(self.pairs) < PAIRS:
            return self._seen <= EAGER_FRAMES or self._seen % FRAMES_BETWEEN_SEARCHES == 0
        rest = FRAMES_BETWEEN_SEARCHES if self.timing.withheld else FRAMES_BETWEEN_CHECKS
        return self._seen % rest == 0
