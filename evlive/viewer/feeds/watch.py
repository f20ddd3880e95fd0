"""A camera's feed: always its newest frame."""

import time
from collections import deque

from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture
from evlive.cameras.newest import NewestFrameQueue
from evlive.engine.windows import Window, Windower
from evlive.errors import EvliveError
from evlive.packets import Array, Notice
from evlive.viewer.feeds.base import POLL_SECONDS, Feed
from evlive.viewer.link import Link
from evlive.viewer.moment import Moment
from evlive.viewer.renderer import Renderer
from evlive.viewer.tone import levels_for
from evlive.viewer.wish import Origin, Wish

REDRAWN_FRAMES = 8  # that a paused picture is made from, when a setting changes
LEVEL_SAMPLES, LEVEL_SECONDS = 10, 0.2  # display levels follow the last two seconds


class CameraLostError(EvliveError):
    """Its capture thread has ended, so only opening it again helps."""


class Watch(Feed):
    def __init__(self, origin: Origin, camera: LiveSource, link: Link, renderer: Renderer) -> None:
        super().__init__(origin, camera, link, renderer)
        self.capture: Capture | None = None  # it runs on while the view is paused
        self._pace = camera.pace()
        self._windower: tuple[object, Windower] | None = None
        self._recent: deque[Window] = deque(maxlen=REDRAWN_FRAMES)
        self._last: tuple[object, Moment] | None = None
        self._samples: deque[Array] = deque(maxlen=LEVEL_SAMPLES)
        self._sampled_at = 0.0

    def serve(self, wish: Wish) -> None:
        if self.capture:
            self.capture.queue_to(None)
        self._renderer.prepare(wish, self.source.info, self.source.info.size, self._pace)
        self._renderer.reset()
        queue = NewestFrameQueue() if wish.playing else None
        if self.capture:
            self.capture.queue_to(queue)
        else:
            link = self._link
            link.tally.last_frame_at = time.monotonic()
            self.capture = Capture(self.source.packets(), queue, link.tally, link.remark).start()
        self._declare_ready(wish)
        if queue:
            self._follow(wish, self.capture, queue)
        else:
            self._hold(wish, self.capture)
        raise CameraLostError(f"the camera failed ({self.capture.failure or 'its stream ended'})")

    def close(self) -> None:
        if self.capture:
            self.capture.stop()
        super().close()

    def _follow(self, wish: Wish, capture: Capture, queue: NewestFrameQueue) -> None:
        for window, rendered in self._arrivals(wish, capture, queue, self._windower_for(wish)):
            self._recent.append(window)
            self._last = wish.processing, rendered.moment
            self._follow_levels(window.frame.image)

    def _hold(self, wish: Wish, capture: Capture) -> None:
        if self._last:
            processing, moment = self._last
            for window in self._recent if processing != wish.processing else ():
                self._link.check(wish)
                moment = self._renderer.render(window, moment.timing).moment
            self._last = wish.processing, moment
            self._publish(wish, moment)
        while not capture.ended:
            self._link.sleep(wish, POLL_SECONDS)

    def _windower_for(self, wish: Wish) -> Windower:
        """It is kept where it can be, with what it has learned of the timing."""
        needs = self._renderer.event_count, self._known_timing(wish)
        if not (self._windower and self._windower[0] == needs):
            self._windower = needs, Windower(self.source.info.size, *needs, self._link.remark)
        _, windower = self._windower
        windower.push(Notice("loop", ""))  # time breaks, and nothing is told
        return windower

    def _follow_levels(self, image: Array) -> None:
        if time.monotonic() - self._sampled_at >= LEVEL_SECONDS:
            self._sampled_at = time.monotonic()
            self._samples.append(image[::4, ::4].copy())
            self._levels = levels_for(self._samples)
