"""Events as callers hold them, turned into the engine's or refused with the cause."""

import numpy as np
from numpy.typing import ArrayLike

from evlive.clock import split_at_reset
from evlive.errors import EvliveError
from evlive.packets import EVENT, Array, Size, make_events, pick_events

LATEST_US = 10**17  # Unix time reaches this in the year 5138, and in nanoseconds it did in 1973
COARSEST_TIME_STEP_US = 64
# Times with fractions that lie closer than this would be over 50 million events a second.
DENSEST_STEP_US = 0.02
COLUMN_NAMES = (
    ("timestamp", "t", "ts", "t_us"),
    ("x",),
    ("y",),
    ("polarity", "p", "on", "pol"),
)


def events(t_us: ArrayLike, x: ArrayLike, y: ArrayLike, polarity: ArrayLike) -> Array:
    """Make a packet from columns of any number type. OFF is 0, False or -1."""
    times = _microseconds(_column("t_us", t_us, "iufmM"))
    columns = _column("x", x), _column("y", y), _column("polarity", polarity)
    if any(len(each) != len(times) for each in columns):
        lengths = ", ".join(str(len(each)) for each in (times, *columns))
        raise EvliveError(f"t_us, x, y and polarity must have one length, not {lengths}")
    if not len(times):
        return np.zeros(0, EVENT)
    return make_events(
        times, _pixels("x", columns[0]), _pixels("y", columns[1]), _is_on(columns[2])
    )


def ordered_batches(packet: Array, sensor: Size) -> list[Array]:
    """Return the events in order of time; as two batches, if the clock was reset among them."""
    if packet.dtype != EVENT or packet.ndim != 1:
        packet = events(*_named_columns(packet))
    if not len(packet):
        return []
    packet = np.ascontiguousarray(packet)
    _check_places(packet, sensor)
    if packet["polarity"].view("u1").max() > 1:
        packet = events(*_named_columns(packet))
    times = packet["timestamp"]
    check_not_nanoseconds(int(times[-1]))
    if not (times[1:] < times[:-1]).any():
        return [packet]
    parts = split_at_reset(packet)
    return [pick_events(part, part["timestamp"].argsort(kind="stable")) for part in parts]


def check_not_nanoseconds(time_us: float) -> None:
    if abs(time_us) >= LATEST_US:
        raise EvliveError(f"the time {time_us:.0f} looks like nanoseconds; give microseconds")


def _column(name: str, values: ArrayLike, kinds: str = "biuf") -> Array:
    try:
        column = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise EvliveError(f"{name} is not a column of numbers: {error}") from error
    if column.dtype.kind not in kinds:
        raise EvliveError(f"{name} must hold numbers, not the dtype {column.dtype}")
    if column.size and column.size != max(column.shape, default=1):
        raise EvliveError(f"{name} must be one column, not of shape {column.shape}")
    if column.dtype.kind in "fmM" and not np.isfinite(column).all():
        raise EvliveError(f"{name} holds values that are not finite")
    return column.reshape(-1)


def _microseconds(times: Array) -> Array:
    if times.dtype.kind in "mM":
        return times.astype(f"{times.dtype.kind}8[us]").astype(np.int64)
    if not len(times) or times.dtype.kind == "i":
        return times
    largest = np.abs(times).max()
    check_not_nanoseconds(float(largest))
    if times.dtype.kind == "u":
        return times
    if np.spacing(largest) > COARSEST_TIME_STEP_US:
        raise EvliveError(
            f"t_us is {times.dtype}, which at {largest:.3g} has lost the microseconds; "
            "keep times as int64 or float64"
        )
    whole = np.rint(times)
    # Seconds that were multiplied by a million are whole but for rounding.
    has_fractions = np.abs(times - whole).max() > 4 * np.spacing(largest)
    if has_fractions and 0 < np.ptp(times) < DENSEST_STEP_US * (len(times) - 1):
        raise EvliveError("t_us looks like seconds; multiply it by 1e6 to get microseconds")
    return whole


def _pixels(name: str, column: Array) -> Array:
    narrow = column.astype(np.int16) if column.dtype.kind != "f" else column.clip(-1, 2**15 - 1)
    if column.dtype.kind == "f" and (column != np.rint(column)).any():
        raise EvliveError(f"{name} must be whole pixels of the sensor, not rectified or scaled")
    if column.dtype != np.int16 and (narrow != column).any():
        raise EvliveError(f"an event is off the sensor, at {name} = {column[narrow != column][0]}")
    return narrow


def _is_on(polarity: Array) -> Array:
    if polarity.dtype.kind == "b":
        return polarity
    is_on = polarity == 1
    is_known = is_on | (polarity == 0) | (polarity == -1)
    if not is_known.all():
        raise EvliveError(
            f"polarity must be 1 or True for ON, and 0, False or -1 for OFF, "
            f"not {polarity[~is_known][0]}"
        )
    return is_on


def _named_columns(packet: Array) -> list[Array]:
    fields = packet.dtype.names or ()
    found = [name for names in COLUMN_NAMES for name in names if name in fields]
    if len(found) != len(COLUMN_NAMES):
        raise EvliveError(
            f"an array of dtype {packet.dtype} and shape {packet.shape} is no packet; "
            "make one with evlive.events(t_us, x, y, polarity) or evlive.Frame(image, ...)"
        )
    return [packet[name] for name in found]


def _check_places(packet: Array, sensor: Size) -> None:
    for axis, side in zip("xy", sensor, strict=True):
        places = packet[axis].view("<u2")
        if places.max() >= side:
            raise EvliveError(
                f"an event is off the {sensor[0]}x{sensor[1]} sensor, at {axis} = "
                f"{packet[axis][places.argmax()]}; are x and y, or width and height, swapped?"
            )
