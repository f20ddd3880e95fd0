"""All that the window's thread and the inference thread share."""

from collections import deque
from collections.abc import Callable
from threading import Condition

from evlive.cameras.capture import CaptureCounts
from evlive.viewer.moment import Moment
from evlive.viewer.wish import Wish

MAX_UNREAD = 100


class Superseded(BaseException):
    """Unwinds the work on a wish that no longer holds. Handlers of failures let it pass."""


class Link:
    """Policy: a moment that the window has not taken is replaced, and counted."""

    def __init__(self, wish: Wish) -> None:
        self._changed = Condition()
        self._moment: Moment | None = None
        self.wish = wish
        self.stopping = False
        # Tells the window's thread that there is something to collect.
        self.wake: Callable[[], object] = lambda: None
        self.tally = CaptureCounts()
        self.replaced = 0
        self.remarks: deque[str] = deque(maxlen=MAX_UNREAD)
        self.failures: deque[tuple[int, Exception]] = deque(maxlen=MAX_UNREAD)
        self.progress: float | None = None  # of a recording's first reading, from 0 to 1
        self.ready = self.played_out = -1  # the newest generations that got that far

    def ask(self, wish: Wish) -> None:
        with self._changed:
            if wish.generation != self.wish.generation:
                self._moment = None
            self.wish = wish
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self.stopping = True
            self._changed.notify()

    def collect(self) -> Moment | None:
        with self._changed:
            moment = self._moment
            self._moment = None
        return moment

    def check(self, wish: Wish) -> None:
        if self._is_superseded(wish):
            raise Superseded

    def sleep(self, wish: Wish, seconds: float | None = None) -> None:
        """Ends early, by Superseded, when another wish comes."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_superseded(wish), seconds)
        self.check(wish)

    def publish(self, wish: Wish, moment: Moment) -> None:
        with self._changed:
            self.check(wish)
            self.replaced += bool(self._moment and self._moment.arrived_at)
            self._moment = moment
        self.wake()

    def remark(self, text: str) -> None:
        self.remarks.append(text)
        self.wake()

    def _is_superseded(self, wish: Wish) -> bool:
        return self.stopping or wish.generation != self.wish.generation
