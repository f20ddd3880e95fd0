"""Plays a recording's packets at the pace of their timestamps."""

import time
from collections.abc import Iterable, Iterator

from evlive.packets import Frame, Notice, Packet

MAX_PAUSE_SECONDS = 1.0  # a longer hole in a recording is not sat through


def paced(
    packets: Iterable[Packet], speed: float, interval_us: int, previous_us: int | None = None
) -> Iterator[Packet | None]:
    """Yields None while a frame is not yet due. A reader that falls behind is not rushed later.

    `interval_us` is the usual one, and `previous_us` the time of a frame that was shown just now.
    """
    due = time.monotonic()
    for packet in packets:
        if isinstance(packet, Frame):
            step_us, previous_us = (
                0 if previous_us is None else packet.timestamp_us - previous_us,
                packet.timestamp_us,
            )
        # The frame before it gets its time too.
        elif isinstance(packet, Notice) and packet.breaks_time:
            step_us, previous_us = interval_us, None
        else:
            yield packet
            continue
        pause = min(step_us / 1e6, MAX_PAUSE_SECONDS) / speed
        due = max(due + pause, time.monotonic() - pause)
        while time.monotonic() < due:
            yield None
        yield packet
