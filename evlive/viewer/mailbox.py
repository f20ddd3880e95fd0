"""All that the window's thread and the worker thread share."""

from collections import deque
from collections.abc import Callable
from threading import Condition

from evlive.cameras.capture import CaptureCounts
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.request import RenderRequest

MAX_UNREAD = 100


class Superseded(BaseException):
    """Unwinds the work on a request that no longer holds. Handlers of failures let it pass."""


class Mailbox:
    """Policy: a display frame that the window has not taken is replaced, and counted."""

    def __init__(self, request: RenderRequest) -> None:
        self._changed = Condition()
        self._displayed: DisplayFrame | None = None
        self.request = request
        self.stopping = False
        # Tells the window's thread that there is something to collect.
        self.wake: Callable[[], object] = lambda: None
        self.tally = CaptureCounts()
        self.replaced = 0
        self.messages: deque[str] = deque(maxlen=MAX_UNREAD)
        self.failures: deque[tuple[int, Exception]] = deque(maxlen=MAX_UNREAD)
        self.progress: float | None = None  # of a recording's first reading, from 0 to 1
        self.ready = self.played_out = -1  # the newest generations that got that far

    def ask(self, request: RenderRequest) -> None:
        with self._changed:
            if request.generation != self.request.generation:
                self._displayed = None
            self.request = request
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self.stopping = True
            self._changed.notify()

    def collect(self) -> DisplayFrame | None:
        with self._changed:
            displayed = self._displayed
            self._displayed = None
        return displayed

    def check(self, request: RenderRequest) -> None:
        if self._is_superseded(request):
            raise Superseded

    def sleep(self, request: RenderRequest, seconds: float | None = None) -> None:
        """Ends early, by Superseded, when another request comes."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_superseded(request), seconds)
        self.check(request)

    def publish(self, request: RenderRequest, displayed: DisplayFrame) -> None:
        with self._changed:
            self.check(request)
            self.replaced += bool(self._displayed and self._displayed.arrived_at)
            self._displayed = displayed
        self.wake()

    def report(self, text: str) -> None:
        self.messages.append(text)
        self.wake()

    def _is_superseded(self, request: RenderRequest) -> bool:
        return self.stopping or request.generation != self.request.generation
