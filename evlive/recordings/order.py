"""Puts a stream's packets in order of time, telling outlier times and swaps from a reset clock."""

from collections.abc import Callable, Sequence

import numpy as np

from evlive.clock import is_reset, reset_indices
from evlive.packets import EVENT, Array, join_events, pick_events

JUMP_US = 100_000  # a larger step inside a packet may lead to outliers
FAR_US = 1_000_000  # frames or packets that are further apart are not neighbours
JITTER_US = 10_000  # a record may stray this far into its neighbouring packet's time
MARGIN_US = 60_000_000  # and this far before or after all packets
MAX_OUTLIER_JUMP_US = 3600 * 1_000_000
# Records that are far in time from the rest of their packet prove a new clock if they are a quarter
# of it, within these bounds.
FEW_RECORDS = 8, 256
SPARSE_STEPS = 30  # in a sparse stream, a step forward is a jump only beyond this many usual ones
MEDIAN_OF = 9  # records in a row, so that a few outliers are not taken for disorder

# A packet, or the part of one that is on one clock.
PIECE = np.dtype(
    [
        ("row", "<i8"),  # of the packet, among its stream's entries
        ("start", "<i8"),
        ("stop", "<i8"),
        ("first_us", "<i8"),
        ("last_us", "<i8"),
        # Its valid records lie between these, which both only grow along a segment.
        ("low_us", "<i8"),
        ("high_us", "<i8"),
    ]
)


def picked(records: Array, selection: Array) -> Array:
    return pick_events(records, selection) if records.dtype == EVENT else records[selection]


def in_order(records: Array) -> Array:
    return picked(records, np.argsort(records["timestamp"], kind="stable"))


def joined(batches: Sequence[Array]) -> Array:
    return join_events(batches) if batches[0].dtype == EVENT else np.concatenate(batches)


def frame_order(times: Array) -> tuple[Array, Array, Array]:
    """Return the rows in playing order, those that were out of order, and the outliers."""
    rows = np.arange(len(times))
    if _is_permuted(times):
        rows = np.argsort(times, kind="stable")
        outliers = _outliers(times[rows])
        return rows[~outliers], np.flatnonzero(np.diff(times) < 0), rows[outliers]
    padded = np.concatenate([[-np.inf], times, [np.inf]])
    before, one, other, after = padded[:-3], padded[1:-2], padded[2:-1], padded[3:]
    swapped = np.flatnonzero(
        (before < other) & (other < one) & (one < after) & (one - other < FAR_US)
    )
    rows[swapped] += 1
    rows[swapped + 1] -= 1
    outliers = _outliers(times[rows])
    return rows[~outliers], swapped, rows[outliers]


def _is_permuted(times: Array) -> bool:
    """Whether frames are listed in another order, such as that of their names.

    Sorting then closes the sequence up. After a reset of the clock, it would interleave two
    sequences or leave a gap between them.
    """
    steps = np.diff(times)
    if (steps < 0).sum() > max(len(steps) / 3, 2):
        return True
    order = np.argsort(times, kind="stable")
    joints = np.diff(times[order])[np.diff(order) != 1]
    if not len(joints):
        return False
    usual = np.median(np.abs(steps))
    return bool(np.mean((joints > 0.6 * usual) & (joints < 2.5 * usual)) > 0.9) and len(times) > 2


def is_shuffled(times: Array) -> bool:
    """Whether a packet's times step back more than outliers and resets of the clock explain."""
    groups = times[: len(times) // MEDIAN_OF * MEDIAN_OF].reshape(-1, MEDIAN_OF)
    if (np.diff(times) >= 0).all() or len(groups) < 2:
        return False
    medians = np.median(groups, axis=1)
    is_behind = (np.maximum.accumulate(medians) - medians)[1:] > JITTER_US / 2
    steps_back = int((is_behind & (np.diff(medians) < 0)).sum())
    is_unexplained = steps_back > len(reset_indices(medians)) and is_behind.mean() > 0.02
    return steps_back > 2 or bool(is_unexplained)


def overlap(segments: Sequence[Array]) -> float:
    """Return for how long the other segments overlap the longest, as a fraction of it."""
    spans = [(int(each["first_us"][0]), int(each["last_us"].max())) for each in segments]
    *others, (start, end) = sorted(spans, key=lambda span: span[1] - span[0])
    common = sum(max(min(last, end) - max(first, start), 0) for first, last in others)
    return common / max(end - start, 1)


def segments_of(
    entries: Array, times_of: Callable[[int], Array], frame_clocks: int = 0
) -> tuple[list[Array], Array]:
    """Return the pieces of each clock in order, and the rows of the packets that had to move.

    Only packets whose times disagree with their neighbours' are read, through `times_of`.
    """
    if not len(entries):
        return [], np.zeros(0, int)
    pieces = _pieces(entries, times_of)
    pieces = pieces[~(_outliers(pieces["first_us"]) & _isolated(pieces))]
    # What is left of a packet goes with the piece before it, whose bounds then apply to it.
    same_packet = np.diff(pieces["row"]) == 0
    pieces["start"] = np.append(0, np.where(same_packet, pieces["start"][1:], 0))
    pieces["stop"] = entries["count"][pieces["row"]]
    pieces["stop"][:-1][same_packet] = pieces["start"][1:][same_packet]
    clocks = _clocks(pieces, frame_clocks)
    moved = np.concatenate([each["row"][1:][np.diff(each["first_us"]) < 0] for each in clocks])
    return [_bounded(each) for each in clocks], moved


def _outliers(times: Array) -> Array:
    """Mark single times out of line. After a reset of the clock, the next follows the new line."""
    marked = np.zeros(len(times), bool)
    if len(times) > 2:
        before, own, after = times[:-2], times[1:-1], times[2:]
        marked[1:-1] = (before < after) & ((own < before) | (own > after))
        # Beside a step back both times look like outliers, and the one that strays further is.
        stray = np.pad(np.maximum(before - own, own - after), 1) * marked
        marked[1:-1] &= (stray[1:-1] >= stray[:-2]) & (stray[1:-1] > stray[2:])
        marked[0] = abs(times[1] - times[0]) > MAX_OUTLIER_JUMP_US and not marked[1]
        marked[-1] = abs(times[-1] - times[-2]) > MAX_OUTLIER_JUMP_US and not marked[-2]
    return marked


def _isolated(pieces: Array) -> Array:
    """Mark the pieces that are far in time from every other."""
    order = np.argsort(pieces["first_us"], kind="stable")
    apart = pieces["first_us"][order][1:] - pieces["last_us"][order][:-1] > FAR_US
    isolated = np.zeros(len(pieces), bool)
    isolated[order] = np.append(True, apart) & np.append(apart, True)
    return isolated


def _pieces(entries: Array, times_of: Callable[[int], Array]) -> Array:
    whole = np.zeros(len(entries), PIECE)
    whole["row"] = np.arange(len(entries))
    whole["first_us"] = np.minimum(entries["first_us"], entries["last_us"])
    whole["last_us"] = np.maximum(entries["first_us"], entries["last_us"])
    steps_back = whole["first_us"][1:] < whole["last_us"][:-1] - JUMP_US
    # The outermost packets have no neighbour to vouch for them.
    suspect = np.append(True, steps_back) | np.append(steps_back, True)
    suspect |= entries["last_us"] < entries["first_us"] - JUMP_US
    parts = [whole[~suspect]]
    for row in np.flatnonzero(suspect).tolist():
        times = times_of(row)
        parts.append(_split(row, times) if len(times) else whole[row : row + 1])
    pieces = np.concatenate(parts)
    return pieces[np.argsort(pieces["row"], kind="stable")]


def _split(row: int, times: Array) -> Array:
    """Cut a packet where its time jumps, and return the parts that are large enough to trust."""
    steps = np.diff(times)
    longest_us = max(JUMP_US, SPARSE_STEPS * np.median(steps)) if len(steps) > 2 else JUMP_US
    starts = np.append(0, np.flatnonzero((steps < -JUMP_US) | (steps > longest_us)) + 1)
    counts = np.diff(starts, append=len(times))
    pieces = np.zeros(len(starts), PIECE)
    pieces["row"] = row
    pieces["start"] = starts
    pieces["first_us"] = np.minimum.reduceat(times, starts)
    pieces["last_us"] = np.maximum.reduceat(times, starts)
    trusted = counts >= np.clip(len(times) // 4, *FEW_RECORDS)
    if not trusted.any():
        middle_us = np.sort(times)[len(times) // 2]
        trusted[((pieces["first_us"] <= middle_us) & (middle_us <= pieces["last_us"])).argmax()] = 1
    return pieces[trusted]


def _clocks(pieces: Array, frame_clocks: int) -> list[Array]:
    """A step back starts a new clock, unless what follows it fits between what came before."""
    steps_back = is_reset(pieces["last_us"][:-1], pieces["first_us"][1:])
    runs = np.split(pieces, np.flatnonzero(steps_back) + 1)
    if len(runs) == frame_clocks:  # the frames step back just as often
        return runs
    clocks: list[list[Array]] = []
    for run in runs:
        if clocks and _fits_in(run, clocks[-1]):
            clocks[-1].append(run)
        else:
            clocks.append([run])
    return [np.concatenate(runs) for runs in clocks]


def _fits_in(run: Array, earlier: list[Array]) -> bool:
    if is_reset(earlier[0]["first_us"][0], run["last_us"][-1]):
        return False
    previous = np.sort(earlier[-1], order="first_us")
    edges = np.column_stack([previous["first_us"], previous["last_us"]]).ravel()
    edges = np.maximum.accumulate(edges)
    # How much of the time up to each edge the previous run covers.
    covered = np.append(0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2 == 0)))
    starts, ends = (np.interp(run[name], edges, covered) for name in ("first_us", "last_us"))
    length = (run["last_us"] - run["first_us"]).sum(dtype=float)
    return (ends - starts).sum() <= min(JUMP_US, length) / 4


def _bounded(pieces: Array) -> Array:
    pieces = pieces[np.argsort(pieces["first_us"], kind="stable")]
    first, last = pieces["first_us"], pieces["last_us"]
    repeated = (np.diff(first) == 0) & (np.diff(last) == 0) & (first < last)[1:]
    repeated &= np.diff(pieces["stop"] - pieces["start"]) == 0
    pieces = pieces[~np.append(False, repeated)]
    first, last = pieces["first_us"], pieces["last_us"]
    low = np.minimum(first, np.append(first[0] - MARGIN_US, last[:-1]))
    high = np.maximum(last, np.append(first[1:], last[-1] + MARGIN_US))
    pieces["low_us"] = np.minimum.accumulate(low[::-1])[::-1] - JITTER_US
    pieces["high_us"] = np.maximum.accumulate(high) + JITTER_US
    return pieces
