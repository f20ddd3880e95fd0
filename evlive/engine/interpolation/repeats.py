"""Finds frames that a driver sent again under a new stamp. They show an earlier instant."""

from dataclasses import replace

import numpy as np

from evlive.engine.windows import Window
from evlive.errors import Report, once
from evlive.packets import index_at, join_events

MAX_REPEAT_US = 500_000  # a picture that stays for longer is taken as it is
BUSY_EVENTS_A_PIXEL = 0.05
REPEAT_MESSAGE = "some frames repeat the one before under a new stamp; slow motion leaves them out"


class RepeatFinder:
    """A sensor's noise never gives the same frame twice, but a rendered scene may stand still.

    So a copy counts only where the frames were changing until then, or the events are busy.
    """

    def __init__(self, report: Report, leaves_out: bool) -> None:
        self._tell_once = once(report)
        self._leaves_out = leaves_out
        self.reset()

    def reset(self) -> None:
        self._measured: Window | None = None  # the last that was no repeat
        self._was_changing = False
        self._left_out: Window | None = None

    def checked(self, window: Window) -> Window | None:
        """Mark a repeat, or leave it out. Its events then go to the next window."""
        if window.first:
            self.reset()
        measured = self._measured
        is_copy = measured is not None and np.array_equal(window.frame.image, measured.frame.image)
        if self._left_out:
            window, self._left_out = _joined(self._left_out, window), None
        if not (measured and is_copy and self._is_repeat(measured, window)):
            self._measured, self._was_changing = window, bool(measured) and not is_copy
            return window
        self._tell_once(REPEAT_MESSAGE)
        if not self._leaves_out:
            return replace(window, repeats=True)
        self._left_out = window
        return None

    def _is_repeat(self, measured: Window, copy: Window) -> bool:
        image = copy.frame.image
        if copy.frame.middle_us - measured.frame.middle_us > MAX_REPEAT_US or not np.ptp(image):
            return False
        count = len(copy.events) - index_at(copy.events, measured.frame.end_us)
        has_stopped = len(measured.events) and not count
        is_busy = count > BUSY_EVENTS_A_PIXEL * image.shape[0] * image.shape[1]
        return is_busy or (self._was_changing and not has_stopped)


def _joined(earlier: Window, later: Window) -> Window:
    older = earlier.events[: index_at(earlier.events, later.start_us)]
    newer = later.events[index_at(later.events, later.start_us) :]
    return replace(later, start_us=earlier.start_us, events=join_events([older, newer]))
