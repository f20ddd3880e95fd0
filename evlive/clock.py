"""What counts as a reset of a camera's clock, or as a pause. No other module decides that.

Frames come in order, and so does everything that is read straight from a camera. In those
streams any step back in time is a reset. Packets that were stored or passed on may be swapped, so
there only a step back of more than `MAX_STEP_BACK_US` is one.
"""

from typing import Any

import numpy as np

from evlive.packets import Array, Deadline, Frame, Notice, Packet, join_events

MAX_STEP_BACK_US = 200_000  # no packet comes later than this
MAX_PAUSE_US = 2_000_000  # after a longer pause between frames, the past is of no use
# Two runs of events that share this much of their time are one run, sorted by something else.
SHARED_FRACTION = 0.8
MAX_HELD_FRAMES, MAX_HELD_EVENTS = 32, 3_000_000


def is_reset(before_us: Any, after_us: Any, ordered: bool = False) -> Any:
    """Whether the clock was reset between two times, or between two arrays of times."""
    return after_us < before_us - (0 if ordered else MAX_STEP_BACK_US)


def is_pause(before_us: int, after_us: int) -> bool:
    return after_us - before_us >= MAX_PAUSE_US


def reset_indices(times_us: Array, ordered: bool = False) -> Array:
    """Return the index of the first time on each new clock."""
    return np.flatnonzero(is_reset(times_us[:-1], times_us[1:], ordered)) + 1


def split_at_reset(events: Array) -> list[Array]:
    """Cut a packet in two if the clock was reset inside it, and not if it is merely unsorted."""
    times = events["timestamp"]
    resets = reset_indices(times)
    if len(resets) != 1:
        return [events]
    old, new = np.split(times, resets)
    is_stray = not is_reset(old[-2:][0], new[:2][-1])  # one event is out of line
    shared = min(old.max(), new.max()) - max(old.min(), new.min())
    if is_stray or shared > SHARED_FRACTION * np.ptp(times):
        return [events]
    return np.split(events, resets)


class ResetDetector:
    """Finds the resets that no notice announces, and puts a notice at each.

    Frames and events reach the new clock at different places in a stream. Whichever is first is
    held back until the other follows, so the result does not depend on how packets are cut.
    """

    def __init__(self) -> None:
        self._text = "the time stepped back, so the clock is taken to be reset"
        self.clear()

    def clear(self) -> None:
        # The newest times that were passed on.
        self._frame_us: int | None = None
        self._event_us: int | None = None
        # What is on the new clock already.
        self._frames: list[Frame] = []
        self._batches: list[Array] = []
        self._event_count = 0

    def push(self, packet: Packet, offset_us: int = 0) -> list[Packet]:
        """Return the packets to go on with. The events are `offset_us` later than the frames."""
        if isinstance(packet, np.ndarray):
            return self._push_events(packet) if len(packet) else []
        if isinstance(packet, Frame):
            return self._push_frame(packet, offset_us)
        if isinstance(packet, Notice) and packet.breaks_time:
            released = self.flush()
            self.clear()
            return [*released, packet]
        return [*self.flush(), packet] if isinstance(packet, Deadline) else [packet]

    def flush(self) -> list[Packet]:
        """Go over to the new clock, if anything waits for it."""
        frames, batches = self._frames, self._batches
        if not (frames or batches):
            return []
        notice = Notice("clock reset", self._text)
        self._text = ""  # it is reported once
        self.clear()
        self._frame_us = frames[-1].middle_us if frames else None
        self._event_us = max((_last_us(each) for each in batches), default=None)
        return [notice, *batches, *frames]

    def _push_events(self, events: Array) -> list[Packet]:
        times = events["timestamp"]
        first_us = int(times[min(1, len(times) - 1)])  # a single stray event proves nothing
        if self._batches:
            is_overdue = _last_us(self._batches[-1]) - self._new_start_us > MAX_STEP_BACK_US
            is_reset_again = is_reset(_last_us(self._batches[-1]), first_us)
            if is_overdue or is_reset_again or self._event_count > MAX_HELD_EVENTS:
                return self.flush() + self._push_events(events)
        elif self._event_us is None or not is_reset(self._event_us, first_us):
            last_us = int(times[-1])
            self._event_us = last_us if self._event_us is None else max(self._event_us, last_us)
            return [events]
        self._batches.append(join_events([events]))  # a copy, since callers reuse their buffers
        self._event_count += len(events)
        return self.flush() if self._frames else []

    def _push_frame(self, frame: Frame, offset_us: int) -> list[Packet]:
        time_us, previous_us = frame.middle_us, self._frame_us
        steps_back = previous_us is not None and is_reset(previous_us, time_us, ordered=True)
        if self._batches:
            assert self._event_us is not None
            own_us = time_us + offset_us
            if steps_back or abs(own_us - self._new_start_us) < abs(own_us - self._event_us):
                return self.flush() + self._push_frame(frame, offset_us)
        elif self._frames or self._leaves_the_events_behind(time_us, offset_us):
            self._frames.append(frame)
            return [] if steps_back and len(self._frames) < MAX_HELD_FRAMES else self.flush()
        self._frame_us = time_us
        return [frame]

    def _leaves_the_events_behind(self, time_us: int, offset_us: int) -> bool:
        """Whether a frame is on a new clock while the events are still on the old one."""
        if self._frame_us is None or self._event_us is None:
            return False
        event_us = self._event_us - offset_us
        return is_reset(self._frame_us, time_us) and event_us - time_us > self._frame_us - event_us

    @property
    def _new_start_us(self) -> int:
        return int(self._batches[0]["timestamp"][0])


def _last_us(events: Array) -> int:
    return int(events["timestamp"][-1])
