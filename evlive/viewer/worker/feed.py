"""What a recording's feed and a camera's have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from evlive.cameras.capture import Capture
from evlive.cameras.newest import NewestFrameQueue
from evlive.figures.tone_curve import ToneCurve
from evlive.source import Source
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.mailbox import Mailbox
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.worker.renderer import Rendered, Renderer

POLL_SECONDS = 0.02


class Feed(ABC):
    def __init__(
        self, origin: Origin, source: Source, mailbox: Mailbox, renderer: Renderer
    ) -> None:
        self.origin = origin
        self.source = source
        self._mailbox = mailbox
        self._renderer = renderer
        self._levels = ToneCurve()

    @abstractmethod
    def serve(self, request: RenderRequest) -> None:
        """Publish what the request asks for, until that is done or superseded."""

    def start_afresh(self) -> None:  # noqa: B027
        """Forget what a failure may have left half done."""

    def close(self) -> None:
        self.source.close()

    def _declare_ready(self, request: RenderRequest) -> None:
        self._mailbox.ready = request.generation
        self._mailbox.wake()

    def _publish(self, request: RenderRequest, displayed: DisplayFrame) -> None:
        # Levels that fit the measured frames would clip a tone-mapped result again.
        levels = ToneCurve() if request.config.hdr else self._levels
        self._mailbox.publish(request, replace(displayed, levels=levels))

    def _arrivals(
        self, request: RenderRequest, capture: Capture, queue: NewestFrameQueue
    ) -> Iterator[Rendered]:
        """Show the newest frame, again and again, until the capture ends. Yields each first."""
        engine = self._renderer.engine
        engine.may_look_ahead = False
        while not (capture.ended and queue.is_idle):
            self._mailbox.check(request)
            packets = queue.take(POLL_SECONDS)
            segment = capture.segment
            self._renderer.set_sharpen(self._mailbox.request.config.sharpen)
            for step in chain.from_iterable(map(engine.steps_of, packets)):
                rendered = self._renderer.render(step)
                yield rendered
                if segment == capture.segment:
                    arrived_at = step.window.frame.arrived_at
                    self._publish(request, replace(rendered.displayed, arrived_at=arrived_at))
