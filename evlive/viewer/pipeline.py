"""The window's end of the worker thread: the request, what came of it, and the way back."""

import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture
from evlive.config import Config
from evlive.engine.methods.function import FunctionError
from evlive.errors import EvliveError, one_line
from evlive.recordings.choice import SeveralCamerasError
from evlive.recordings.recording import Recording
from evlive.source import Source
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.mailbox import Mailbox
from evlive.viewer.messages import MessageLog
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.worker.camera_feed import CameraFeed, CameraLostError
from evlive.viewer.worker.thread import Worker

PATIENCE_SECONDS = 1.0  # with a first reading, before a window opens to show its progress


class Pipeline:
    def __init__(self, request: RenderRequest, messages: MessageLog) -> None:
        self.mailbox = Mailbox(request)
        self.displayed: DisplayFrame | None = None
        self.ready_at: float | None = None  # when the first back end was ready
        self.start_failure: EvliveError | None = None  # of what the command line asked for
        self.function_failure: FunctionError | None = None  # for the terminal, on exit
        self.source_label: str | None = None  # of the last source that gave a picture
        self._messages = messages
        self._working = replace(request, origin=None)  # the last request that gave a picture
        self._shown_for = RenderRequest(generation=-1)
        self._worker = Worker(self.mailbox)

    @property
    def request(self) -> RenderRequest:
        return self.mailbox.request

    @property
    def source(self) -> Source | None:
        feed = self._worker.feed
        return feed.source if feed and feed.origin == self.request.origin else None

    @property
    def recording(self) -> Recording | None:
        return source if isinstance(source := self.source, Recording) else None

    @property
    def camera(self) -> LiveSource | None:
        return source if isinstance(source := self.source, LiveSource) else None

    @property
    def capture(self) -> Capture | None:
        feed = self._worker.feed
        return feed.capture if self.camera and isinstance(feed, CameraFeed) else None

    @property
    def is_loading(self) -> bool:
        return self.request.origin is not None and self.mailbox.ready != self.request.generation

    @property
    def has_picture(self) -> bool:
        """Whether the display frame is of the source that was asked for."""
        return self.request.origin is not None and self._shown_for.origin == self.request.origin

    @property
    def is_settled(self) -> bool:
        """Whether the display frame is the last word on what was asked for."""
        is_current = self._shown_for.generation == self.request.generation
        return is_current and self.displayed is not None and not self.displayed.draft

    @property
    def position(self) -> Fraction:
        has_moved = self.request.playing and self._shown_for.generation == self.request.generation
        return self.displayed.position if self.displayed and has_moved else self.request.position

    def wait_for_source(self) -> None:
        """Raises if the first source does not open. A long first reading is not waited for."""
        mailbox = self.mailbox
        patience_ends = time.monotonic() + PATIENCE_SECONDS
        while not (self._worker.feed or mailbox.failures):
            if mailbox.progress is not None and time.monotonic() > patience_ends:
                return
            time.sleep(0.005)
        if mailbox.failures:
            raise EvliveError(one_line(mailbox.failures[0][1]))

    def change(self, **changes: Any) -> None:
        """Change fields of the request, staying at the same position unless that is among them."""
        changes = {"position": self.position, "generation": self.request.generation + 1} | changes
        self.mailbox.ask(replace(self.request, **changes))

    def adjust(self, **changes: Any) -> None:
        """Change what the work that is under way can take in its stride."""
        if self._working.generation == self.request.generation:
            self._working = replace(self._working, **changes)
        self.mailbox.ask(replace(self.request, **changes))

    def open(self, origin: Origin, config: Config) -> None:
        origin = replace(origin, attempt=self.request.generation + 1)
        self.change(origin=origin, position=Fraction(), playing=True, config=config)

    def poll(self) -> DisplayFrame | None:
        """Take in what the worker has sent, and return a new display frame if there is one."""
        mailbox = self.mailbox
        if self.ready_at is None and mailbox.ready >= 0:
            self.ready_at = time.monotonic()
        while mailbox.messages:
            self._messages.report(mailbox.messages.popleft(), "warning")
        if displayed := mailbox.collect():
            self.displayed = displayed
            self._shown_for = self.request
            if not displayed.is_bare:
                self._working = replace(self.request, position=displayed.position)
                self.source_label = self.source.info.label if self.source else self.source_label
        while mailbox.failures:
            self._recover(*mailbox.failures.popleft())
        return displayed

    def close(self) -> None:
        self._worker.stop()

    def _recover(self, generation: int, error: Exception) -> None:
        """Say what went wrong, and go back to what worked."""
        failed, working = self.request, self._working
        if isinstance(error, FunctionError):
            self.function_failure = error
        is_lost = isinstance(error, CameraLostError)
        if generation != failed.generation:
            if is_lost:
                self._messages.report(one_line(error), "error")
            return
        if self.source_label is None and not generation:
            self.start_failure = EvliveError(one_line(error))
        self._messages.report(one_line(error), "error", self._ways_on(error, failed))
        if working.generation == generation:  # it failed in mid-stream
            working = replace(working, playing=False)
        if is_lost:
            working = replace(working, origin=None)
        self.mailbox.ask(replace(working, generation=generation + 1))
        self._working = replace(working, origin=None, generation=-1)  # if that fails too

    def _ways_on(self, error: Exception, failed: RenderRequest) -> dict[str, Callable[[], object]]:
        if failed.origin and isinstance(error, SeveralCamerasError):
            configs = {name: replace(failed.config, camera=name) for name in error.cameras}
        elif failed.origin and isinstance(error, CameraLostError):
            configs = {"Open it again": failed.config}
        else:
            return {}
        return {name: partial(self.open, failed.origin, each) for name, each in configs.items()}
