"""What a recording's feed and a camera's have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from evlive.cameras.capture import Capture
from evlive.cameras.newest import NewestFrameQueue
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Window, Windower
from evlive.figures.levels import Levels
from evlive.source import Source
from evlive.viewer.link import Link
from evlive.viewer.moment import Moment
from evlive.viewer.renderer import Rendered, Renderer
from evlive.viewer.wish import Origin, Wish

POLL_SECONDS = 0.02


class Feed(ABC):
    def __init__(self, origin: Origin, source: Source, link: Link, renderer: Renderer) -> None:
        self.origin = origin
        self.source = source
        self._link = link
        self._renderer = renderer
        self._levels = Levels()

    @abstractmethod
    def serve(self, wish: Wish) -> None:
        """Publish what the wish asks for, until that is done or superseded."""

    def start_afresh(self) -> None:  # noqa: B027
        """Forget what a failure may have left half done."""

    def close(self) -> None:
        self.source.close()

    def _known_timing(self, wish: Wish) -> Timing:
        return Timing.stated(wish.config, self._renderer.calibration.offset_us)

    def _declare_ready(self, wish: Wish) -> None:
        self._link.ready = wish.generation
        self._link.wake()

    def _publish(self, wish: Wish, moment: Moment) -> None:
        self._link.publish(wish, replace(moment, levels=self._levels))

    def _arrivals(
        self, wish: Wish, capture: Capture, queue: NewestFrameQueue, windower: Windower
    ) -> Iterator[tuple[Window, Rendered]]:
        """Show the newest frame, again and again, until the capture ends. Yields each first."""
        while not (capture.ended and queue.is_idle):
            self._link.check(wish)
            packets = queue.take(POLL_SECONDS)
            stretch = capture.stretch
            for window in (window for each in packets for window in windower.push(each)):
                self._renderer.set_sharpen(self._link.wish.config.sharpen)
                rendered = self._renderer.render(window, windower.timing)
                yield window, rendered
                if stretch == capture.stretch:
                    arrived_at = window.frame.arrived_at
                    self._publish(wish, replace(rendered.moment, arrived_at=arrived_at))
