"""A recording's timing, measured before it plays: every frame, seek and export gets one answer."""

from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from evlive.engine.timing.correlation import margin_of
from evlive.engine.timing.learner import PAIRS, TimingLearner
from evlive.engine.timing.timing import AS_GIVEN, Timing
from evlive.errors import Report, quiet
from evlive.packets import Array, Frame, join_events
from evlive.recordings.recording import Recording

TRIES_PER_PAIR = 3  # a busy segment may be noise or flicker, with nothing that moves
ENOUGH_EVENTS = 6_000_000  # and two pairs

_settled: WeakKeyDictionary[Recording, dict[Timing, Timing]] = WeakKeyDictionary()


def settled_timing(recording: Recording, known: Timing, report: Report = quiet) -> Timing:
    """Fill in what is not known. It is measured, and reported, once for each open recording."""
    answers = _settled.setdefault(recording, {})
    if known not in answers:
        timing = measure_timing(recording, known, report).timing
        answers[known] = replace(timing, contrast=timing.contrast_in_use)
    return answers[known]


def measure_timing(
    recording: Recording, known: Timing, report: Report = quiet, pairs: int = PAIRS
) -> TimingLearner:
    """Return a learner that has looked at up to this many pairs of frames, from all over."""
    if recording.streams.frames.stamped_at_start:
        known = replace(known, stamped_at_start=True)
    learner = TimingLearner(known, recording.info.size, report, pairs)
    span = recording.event_span_us
    if known.is_settled or span is None:
        return learner
    times = recording.frames["first_us"]
    slack_us = margin_of(recording.interval_us)
    is_apart = span[0] > times.max() + slack_us or span[1] < times.min() - slack_us
    if recording.clocks_diverge:  # as the recording reports
        learner.timing = replace(learner.timing, withheld=True)
    elif is_apart and known.offset_us is None:
        report(
            f"the events start {(span[0] - int(times[0])) / 1000:+.0f} ms from the frames, as if "
            "on another clock, so only the frames are used (--event-offset MS lines them up)"
        )
        learner.start_from(replace(AS_GIVEN, withheld=True))
    else:
        _sample(recording, learner, known, pairs)
        learner.decide()
    return learner


def _sample(recording: Recording, learner: TimingLearner, known: Timing, pairs: int) -> None:
    margin_us = margin_of(recording.interval_us) + (known.exposure_us or 0)
    event_count = 0
    for number in _busiest_first(recording.event_rates(known.offset_us or 0)[:-1], pairs):
        packets = list(recording.packets(number, number + 2, known.offset_us or 0, margin_us))
        frames = [each for each in packets if isinstance(each, Frame)]
        if len(frames) == 2:
            events = join_events([each for each in packets if isinstance(each, np.ndarray)])
            learner.add_pair(frames[0], frames[1], events)
            event_count += len(events)
        found = learner.pair_count
        if found == pairs or (found >= 2 and event_count > ENOUGH_EVENTS * pairs / PAIRS):
            break


def _busiest_first(rates: Array, pairs: int) -> Iterator[int]:
    """Yield the first frames of pairs: the busiest of each segment, then of shorter segments."""
    numbers = np.flatnonzero(rates)
    if len(numbers) > pairs + 2:  # the pairs at the ends lack the events before or after them
        numbers = numbers[1:-1]
    tried: set[int] = set()
    for count in pairs, pairs * TRIES_PER_PAIR:
        segments = [each for each in np.array_split(numbers, count) if len(each)]
        busiest = [int(each[rates[each].argmax()]) for each in segments]
        yield from sorted(set(busiest) - tried, key=lambda number: (-rates[number], number))
        tried |= set(busiest)
