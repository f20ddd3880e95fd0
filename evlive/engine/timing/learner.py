"""Measures a stream's timing and contrast from pairs of its frames, and reports corrections."""

import math
from collections import deque
from dataclasses import replace

from evlive.engine.sensor.contrast import Contrast
from evlive.engine.sensor.fit import ExposurePair, fit_contrast
from evlive.engine.timing.correlation import FramePair, PairCorrelation
from evlive.engine.timing.decision import decided
from evlive.engine.timing.jitter import EventsBetween
from evlive.engine.timing.messages import messages_on
from evlive.engine.timing.timing import AS_GIVEN, FLIPS, Timing
from evlive.errors import Report, quiet
from evlive.packets import Array, Frame, Size, events_between, join_events

PAIRS = 6  # a decision rests on this many
# A stream's first frames are all looked at, and then only some, which costs next to nothing.
EAGER_FRAMES = 12
FRAMES_BETWEEN_SEARCHES = 4
FRAMES_BETWEEN_CHECKS = 32
CONTRAST_TOLERANCE = 0.15  # thresholds are kept while new fits stay within this fraction of them
LEAD_IN_US = 50_000  # the contrast's fit looks no further back before an exposure


class TimingLearner:
    """`timing` is in force: what is `known`, and for the rest what was measured, if anything."""

    def __init__(
        self, known: Timing, sensor: Size | None, report: Report = quiet, pairs: int = PAIRS
    ) -> None:
        self.timing = known.filled_from(AS_GIVEN)
        self.pairs: deque[PairCorrelation] = deque(maxlen=pairs)
        self.exposures: deque[ExposurePair] = deque(maxlen=pairs)
        self._known = known
        self._sensor = sensor
        self._report = report
        self._reported: set[str] = set()
        self._unstated = False
        self._unfitted: list[tuple[Frame, Frame, Array]] = []  # these wait for the timing
        self._recent: deque[Frame] = deque(maxlen=3)
        self._seen = 0
        self.pair_count = 0  # of all that were added
        self._start: Timing | None = None

    def start_from(self, measured: Timing) -> None:
        """Take what was measured and reported elsewhere, until the stream speaks against it."""
        if measured == self._start:
            return
        self._start = measured
        self.timing = self._known.filled_from(measured)
        self._reported |= messages_on(self.timing, self._known).keys()

    def add_pair(self, before: Frame, after: Frame, events: Array | EventsBetween) -> bool:
        """Take two frames in a row, and return whether they say anything of their events."""
        known = self._known
        frames = known.corrected_frame(before), known.corrected_frame(after)
        pair = FramePair(*frames, self._sensor or after.size, known.offset_us or 0)
        if not pair.shows_change:
            return False
        around = events(pair.start_us, pair.end_us) if callable(events) else events
        if not pair.is_covered_by(around):
            return False
        if not known.is_aligned:
            self.pairs.append(pair.correlated(around, (known.flip,) if known.flip else FLIPS))
        if known.contrast is None:
            self._unfitted.append((before, after, around))
        self._unstated = not after.exposure_us
        self.pair_count += 1
        return True

    def decide(self) -> None:
        earlier = self.timing
        if self.pairs:
            self.timing = decided(self.pairs, self._known, self.timing, self._unstated)
        if self.timing.describe() != earlier.describe():
            self.exposures.clear()
        if self._unfitted and not self.timing.withheld:
            self._fit_contrast()
        self._unfitted = []
        for kind, message in messages_on(self.timing, self._known).items():
            if kind not in self._reported:
                self._reported.add(kind)
                self._report(message)

    def _fit_contrast(self) -> None:
        timing = self.timing
        for *given, events in self._unfitted:
            before, after = map(timing.corrected_frame, given)
            span_us = before.timestamp_us - LEAD_IN_US, after.end_us + LEAD_IN_US
            copy = join_events([events_between(events, *(t + timing.delay_us for t in span_us))])
            aligned = timing.aligned_events(copy, self._sensor or after.size)
            self.exposures.append(ExposurePair(before, after, aligned))
        fit = fit_contrast(self.exposures, timing.assumed_contrast)
        # The first few pairs of a stream refine the fit. After that, it is kept while it holds.
        is_mature = self._start is not None or self.pair_count > PAIRS
        if fit and not (is_mature and _are_close(fit.contrast, timing.contrast_in_use)):
            self.timing = replace(timing, contrast=fit.contrast)

    def follow(self, frame: Frame, is_first: bool, events_between: EventsBetween) -> None:
        """Take a running stream's next frame. The two before it now have all their events."""
        if self._known.is_settled:
            return
        if is_first:
            self._recent.clear()
        self._recent.append(frame)
        self._seen += 1
        if len(self._recent) < 3 or not self._is_due():
            return
        if self.add_pair(self._recent[0], self._recent[1], events_between) and self.pair_count > 1:
            self.decide()

    def _is_due(self) -> bool:
        if self.pair_count < PAIRS:
            return self._seen <= EAGER_FRAMES or self._seen % FRAMES_BETWEEN_SEARCHES == 0
        rest = FRAMES_BETWEEN_SEARCHES if self.timing.withheld else FRAMES_BETWEEN_CHECKS
        return self._seen % rest == 0


def _are_close(first: Contrast, second: Contrast) -> bool:
    pairs = (first.on, second.on), (first.off, second.off)
    return all(math.isclose(*pair, rel_tol=CONTRAST_TOLERANCE) for pair in pairs)
