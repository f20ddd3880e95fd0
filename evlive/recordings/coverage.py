"""Says where frames lack their events, and when that is because the clocks disagree."""

from typing import NamedTuple

import numpy as np

from evlive.packets import Array

MIN_BARE_FRAMES = 3  # in a row; a take starts and ends anywhere
MIN_HOLE_US = 250_000  # within a recording, where a still scene may also be silent
MIN_TIMED_FRAMES = 8  # for their span to say anything about a rate
HARMLESS_DRIFT = 0.02
DOUBLE_TOLERANCE = 0.1
MAX_LISTED_HOLES = 3


class Coverage(NamedTuple):
    notes: list[str]
    clocks_diverge: bool = False  # so that no offset can line the events up


def check_coverage(
    stamps_us: Array, positions_us: Array, interval_us: int, segments: list[Array], rate: float
) -> Coverage:
    """Compare the frames' times with the events' index. `rate` is the frames' `clock_rate`."""
    if not segments:
        return Coverage(["there are no events, so only the frames are used"])
    if rate != 1:
        if abs(rate - 1) < HARMLESS_DRIFT:
            drift_ms = abs(1 - 1 / rate) * positions_us[-1] / 1000
            return Coverage(
                [f"the frames' and the events' clocks drift apart by {drift_ms:.0f} ms"]
            )
        line = f"the frames' clock runs {rate:.3g} times as fast as the events'"
        return Coverage([f"{line}, which no offset can undo, so only the frames are used"], True)
    events_us = sum(int(each["last_us"].max() - each["first_us"][0]) for each in segments)
    frames_us = int(positions_us[-1]) + interval_us
    spans = f"the events last {events_us / 1e6:.2f} s and the frames {frames_us / 1e6:.2f} s"
    is_double = len(stamps_us) >= MIN_TIMED_FRAMES and factor_of_two(events_us / frames_us)
    bare = _bare_frames(stamps_us, interval_us, np.concatenate(segments))
    if is_double and bare.all():
        line = f"{spans}, as if one clock ran twice as fast as the other"
        return Coverage([f"{line}, which no offset can undo, so only the frames are used"], True)
    notes = []
    # Events that last as long as the frames are only shifted, which the timing deals with.
    if frames_us - events_us >= MIN_BARE_FRAMES * interval_us and bare.all():
        notes.append(f"some events are missing: {spans}")
    elif not bare.all():
        is_short = frames_us - events_us >= (MIN_BARE_FRAMES - 1) * interval_us
        notes += _holes(bare, positions_us, interval_us, is_short)
    if is_double:
        notes.append(f"{spans}; if they do not fit, one clock ran twice as fast as the other")
    return Coverage(notes)


def factor_of_two(ratio: float) -> float | None:
    """Return 2 or 0.5 for a ratio that is near one of them."""
    return next((each for each in (2, 0.5) if abs(ratio / each - 1) < DOUBLE_TOLERANCE), None)


def _bare_frames(stamps_us: Array, interval_us: int, pieces: Array) -> Array:
    """Mark the frames with no packet of events within half an interval."""
    order = np.argsort(pieces["first_us"])
    reach_us = np.append(-np.inf, np.maximum.accumulate(pieces["last_us"][order]))
    started = np.searchsorted(pieces["first_us"][order], stamps_us + interval_us // 2, "right")
    return reach_us[started] < stamps_us - interval_us // 2


def _holes(bare: Array, positions_us: Array, interval_us: int, with_ends: bool) -> list[str]:
    runs = np.flatnonzero(np.diff(bare, prepend=False, append=False)).reshape(-1, 2)
    lines = []
    for first, stop in runs.tolist():
        count, is_at_an_end = stop - first, first == 0 or stop == len(bare)
        is_long = with_ends if is_at_an_end else count * interval_us >= MIN_HOLE_US
        if count < MIN_BARE_FRAMES or not is_long:
            continue
        start, end = (f"{positions_us[each] / 1e6:.2f} s" for each in (first, stop - 1))
        if first == 0:
            lines.append(
                f"the events start late: the first {count:,} frames, up to {end}, have none"
            )
        elif stop == len(bare):
            lines.append(
                f"the events end early: the last {count:,} frames, from {start}, have none"
            )
        else:
            lines.append(f"the events are missing for {count:,} frames, from {start} to {end}")
    if (more := len(lines) - MAX_LISTED_HOLES) > 0:
        lines[MAX_LISTED_HOLES:] = [f"the events are missing in {more:,} more places"]
    return lines
