"""The window's end of the inference thread: the wish, what came of it, and the way back."""

import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture
from evlive.config import Config
from evlive.errors import EvliveError, one_line
from evlive.recordings.choice import SeveralCamerasError
from evlive.recordings.recording import Recording
from evlive.source import Source
from evlive.viewer.feeds.watch import CameraLostError, Watch
from evlive.viewer.inbox import Inbox
from evlive.viewer.link import Link
from evlive.viewer.moment import Moment
from evlive.viewer.wish import Origin, Wish
from evlive.viewer.worker import Worker

PATIENCE_SECONDS = 1.0  # with a first reading, before a window opens to show its progress


class Pipeline:
    def __init__(self, wish: Wish, inbox: Inbox) -> None:
        self.link = Link(wish)
        self.moment: Moment | None = None
        self.ready_at: float | None = None  # when the first back end was ready
        self.start_failure: EvliveError | None = None  # of what the command line asked for
        self.source_label: str | None = None  # of the last source that gave a picture
        self._inbox = inbox
        self._working = replace(wish, origin=None)  # the last wish that gave a picture
        self._shown_for = Wish(generation=-1)
        self._worker = Worker(self.link)

    @property
    def wish(self) -> Wish:
        return self.link.wish

    @property
    def source(self) -> Source | None:
        feed = self._worker.feed
        return feed.source if feed and feed.origin == self.wish.origin else None

    @property
    def recording(self) -> Recording | None:
        return source if isinstance(source := self.source, Recording) else None

    @property
    def camera(self) -> LiveSource | None:
        return source if isinstance(source := self.source, LiveSource) else None

    @property
    def capture(self) -> Capture | None:
        feed = self._worker.feed
        return feed.capture if self.camera and isinstance(feed, Watch) else None

    @property
    def is_loading(self) -> bool:
        return self.wish.origin is not None and self.link.ready != self.wish.generation

    @property
    def has_picture(self) -> bool:
        """Whether the moment is of the source that was asked for."""
        return self.wish.origin is not None and self._shown_for.origin == self.wish.origin

    @property
    def is_settled(self) -> bool:
        """Whether the moment is the last word on what was asked for."""
        is_current = self._shown_for.generation == self.wish.generation
        return is_current and self.moment is not None and not self.moment.draft

    @property
    def position(self) -> Fraction:
        has_moved = self.wish.playing and self._shown_for.generation == self.wish.generation
        return self.moment.position if self.moment and has_moved else self.wish.position

    def wait_for_source(self) -> None:
        """Raises if the first source does not open. A long first reading is not waited for."""
        link = self.link
        patience_ends = time.monotonic() + PATIENCE_SECONDS
        while not (self._worker.feed or link.failures):
            if link.progress is not None and time.monotonic() > patience_ends:
                return
            time.sleep(0.005)
        if link.failures:
            raise EvliveError(one_line(link.failures[0][1]))

    def change(self, **changes: Any) -> None:
        """Change fields of the wish, staying at the same position unless that is among them."""
        changes = {"position": self.position, "generation": self.wish.generation + 1} | changes
        self.link.ask(replace(self.wish, **changes))

    def adjust(self, **changes: Any) -> None:
        """Change what the work that is under way can take in its stride."""
        if self._working.generation == self.wish.generation:
            self._working = replace(self._working, **changes)
        self.link.ask(replace(self.wish, **changes))

    def open(self, origin: Origin, config: Config) -> None:
        origin = replace(origin, attempt=self.wish.generation + 1)
        self.change(origin=origin, position=Fraction(), playing=True, config=config)

    def poll(self) -> Moment | None:
        """Take in what the inference thread has to tell. Returns a new moment if there is one."""
        link = self.link
        if self.ready_at is None and link.ready >= 0:
            self.ready_at = time.monotonic()
        while link.remarks:
            self._inbox.tell(link.remarks.popleft(), "warning")
        if moment := link.collect():
            self.moment = moment
            self._shown_for = self.wish
            if not moment.is_bare:
                self._working = replace(self.wish, position=moment.position)
                self.source_label = self.source.info.label if self.source else self.source_label
        while link.failures:
            self._recover(*link.failures.popleft())
        return moment

    def close(self) -> None:
        self._worker.stop()

    def _recover(self, generation: int, error: Exception) -> None:
        """Say what went wrong, and go back to what worked."""
        failed, working = self.wish, self._working
        is_lost = isinstance(error, CameraLostError)
        if generation != failed.generation:
            if is_lost:
                self._inbox.tell(one_line(error), "error")
            return
        if self.source_label is None and not generation:
            self.start_failure = EvliveError(one_line(error))
        self._inbox.tell(one_line(error), "error", self._ways_on(error, failed))
        if working.generation == generation:  # it failed in mid-stream
            working = replace(working, playing=False)
        if is_lost:
            working = replace(working, origin=None)
        self.link.ask(replace(working, generation=generation + 1))
        self._working = replace(working, origin=None, generation=-1)  # if that fails too

    def _ways_on(self, error: Exception, failed: Wish) -> dict[str, Callable[[], object]]:
        if failed.origin and isinstance(error, SeveralCamerasError):
            configs = {name: replace(failed.config, camera=name) for name in error.cameras}
        elif failed.origin and isinstance(error, CameraLostError):
            configs = {"Open it again": failed.config}
        else:
            return {}
        return {name: partial(self.open, failed.origin, each) for name, each in configs.items()}
