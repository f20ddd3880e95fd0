"""A camera's feed: always its newest frame."""

import time
from collections import deque

from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture
from evlive.cameras.newest import NewestFrameQueue
from evlive.engine.windows import Window, Windower
from evlive.errors import EvliveError
from evlive.packets import Array, Notice
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.mailbox import Mailbox
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.tone import levels_for
from evlive.viewer.worker.feed import POLL_SECONDS, Feed
from evlive.viewer.worker.renderer import Renderer

REDRAWN_FRAMES = 8  # that a paused picture is made from, when a setting changes
LEVEL_SAMPLES, LEVEL_SECONDS = 10, 0.2  # display levels follow the last two seconds


class CameraLostError(EvliveError):
    """Its capture thread has ended, so only opening it again helps."""


class CameraFeed(Feed):
    def __init__(
        self, origin: Origin, camera: LiveSource, mailbox: Mailbox, renderer: Renderer
    ) -> None:
        super().__init__(origin, camera, mailbox, renderer)
        self.capture: Capture | None = None  # it runs on while the view is paused
        self._pace = camera.pace()
        self._windower: tuple[object, Windower] | None = None
        self._recent: deque[Window] = deque(maxlen=REDRAWN_FRAMES)
        self._last: tuple[object, DisplayFrame] | None = None
        self._samples: deque[Array] = deque(maxlen=LEVEL_SAMPLES)
        self._sampled_at = 0.0

    def serve(self, request: RenderRequest) -> None:
        if self.capture:
            self.capture.queue_to(None)
        self._renderer.prepare(request, self.source.info, self.source.info.size, self._pace)
        self._renderer.reset()
        queue = NewestFrameQueue() if request.playing else None
        if self.capture:
            self.capture.queue_to(queue)
        else:
            mailbox = self._mailbox
            mailbox.tally.last_frame_at = time.monotonic()
            self.capture = Capture(
                self.source.packets(), queue, mailbox.tally, mailbox.report
            ).start()
        self._declare_ready(request)
        if queue:
            self._follow(request, self.capture, queue)
        else:
            self._hold(request, self.capture)
        raise CameraLostError(f"the camera failed ({self.capture.failure or 'its stream ended'})")

    def close(self) -> None:
        if self.capture:
            self.capture.stop()
        super().close()

    def _follow(self, request: RenderRequest, capture: Capture, queue: NewestFrameQueue) -> None:
        for window, rendered in self._arrivals(
            request, capture, queue, self._windower_for(request)
        ):
            self._recent.append(window)
            self._last = request.processing, rendered.displayed
            self._follow_levels(window.frame.image)

    def _hold(self, request: RenderRequest, capture: Capture) -> None:
        if self._last:
            processing, displayed = self._last
            for window in self._recent if processing != request.processing else ():
                self._mailbox.check(request)
                displayed = self._renderer.render(window, displayed.timing).displayed
            self._last = request.processing, displayed
            self._publish(request, displayed)
        while not capture.ended:
            self._mailbox.sleep(request, POLL_SECONDS)

    def _windower_for(self, request: RenderRequest) -> Windower:
        """It is kept where it can be, with what it has learned of the timing."""
        needs = self._renderer.event_count, self._known_timing(request)
        if not (self._windower and self._windower[0] == needs):
            self._windower = needs, Windower(self.source.info.size, *needs, self._mailbox.report)
        _, windower = self._windower
        windower.push(Notice("loop", ""))  # time breaks, and nothing is told
        return windower

    def _follow_levels(self, image: Array) -> None:
        if time.monotonic() - self._sampled_at >= LEVEL_SECONDS:
            self._sampled_at = time.monotonic()
            self._samples.append(image[::4, ::4].copy())
            self._levels = levels_for(self._samples)
