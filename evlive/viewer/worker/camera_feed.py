"""A camera's feed: always its newest frame."""

import time
from collections import deque
from dataclasses import replace

from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture
from evlive.cameras.newest import NewestFrameQueue
from evlive.engine.windows import Window
from evlive.errors import EvliveError, once
from evlive.packets import Array
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.mailbox import Mailbox
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.tone import levels_for
from evlive.viewer.worker.feed import POLL_SECONDS, Feed
from evlive.viewer.worker.renderer import MethodCache, Renderer

RERUN_FRAMES = 8  # that a paused picture is made from, when a setting changes
LEVEL_SAMPLES, LEVEL_SECONDS = 10, 0.2  # display levels follow the last two seconds


class CameraLostError(EvliveError):
    """Its capture thread has ended, so only opening it again helps."""


class CameraFeed(Feed):
    def __init__(
        self, origin: Origin, camera: LiveSource, mailbox: Mailbox, methods: MethodCache
    ) -> None:
        renderer = Renderer(camera.info, methods, once(mailbox.report))
        super().__init__(origin, camera, mailbox, renderer)
        self.capture: Capture | None = None  # it runs on while the view is paused
        self._pace = camera.pace()
        self._recent: deque[Window] = deque(maxlen=RERUN_FRAMES)
        self._last: tuple[object, DisplayFrame] | None = None
        self._samples: deque[Array] = deque(maxlen=LEVEL_SAMPLES)
        self._sampled_at = 0.0

    def serve(self, request: RenderRequest) -> None:
        if self.capture:
            self.capture.queue_to(None)
        self._renderer.prepare(request, self.source.info.size, self._pace)
        self._renderer.restart().may_look_ahead = False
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
        for rendered in self._arrivals(request, capture, queue):
            window = rendered.step.window
            self._recent.append(window)
            self._last = request.processing, rendered.displayed
            self._follow_levels(window.frame.image)

    def _hold(self, request: RenderRequest, capture: Capture) -> None:
        if self._last:
            processing, displayed = self._last
            windows = self._recent if processing != request.processing else ()
            for step in self._renderer.engine.upscale(windows):
                # They were cut with the timing that was in force then.
                displayed = self._renderer.render(replace(step, timing=displayed.timing)).displayed
                self._mailbox.check(request)
            self._last = request.processing, displayed
            self._publish(request, displayed)
        while not capture.ended:
            self._mailbox.sleep(request, POLL_SECONDS)

    def _follow_levels(self, image: Array) -> None:
        if time.monotonic() - self._sampled_at >= LEVEL_SECONDS:
            self._sampled_at = time.monotonic()
            self._samples.append(image[::4, ::4].copy())
            self._levels = levels_for(self._samples)
