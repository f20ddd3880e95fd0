"""The inference thread. It opens sources and models too, so that the window never waits."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from threading import Condition, Thread

from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture, Tally
from evlive.cameras.choice import open_camera
from evlive.cameras.newest import NewestFrameQueue
from evlive.engine.engine import EngineOptions
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Window, Windower
from evlive.errors import EvliveError
from evlive.packets import Notice, Packet
from evlive.playback import WARM_UP_FRAMES, labelled, settled_timing, timed_packets
from evlive.recordings.recording import Recording
from evlive.source import Source
from evlive.viewer.messages import Origin, Shown, Wish
from evlive.viewer.pacing import paced
from evlive.viewer.renderer import Renderer

POLL_SECONDS = 0.02


@dataclass
class _Place:
    """How far a recording has been read and fed to the networks, and with which settings."""

    settings: Wish
    packets: Iterator[Packet]
    windower: Windower
    frame: int = -1


class Worker:
    """Grants the newest wish.

    Policy: a result that the window has not taken is replaced, and counted.
    """

    def __init__(self) -> None:
        # Tells the window's thread that there is something to collect.
        self.wake: Callable[[], object] = lambda: None
        self._changed, self._stopping = Condition(), False
        self._wish, self._renderer = Wish(), Renderer(self._remark)
        self._shown: Shown | None = None
        self._place: _Place | None = None
        # Redrawn while a camera is paused.
        self._recent: deque[Window] = deque(maxlen=WARM_UP_FRAMES // 3)
        self.tally, self.replaced = Tally(), 0
        self.opened: tuple[Origin, Source] | None = None
        self.capture: Capture | None = None  # a camera's, which outlives generations
        self.remarks: deque[str] = deque(maxlen=100)
        self.failures: deque[tuple[int, Exception]] = deque(maxlen=100)
        self.ready = self.played_out = -1  # the newest generations that got that far
        self._thread = Thread(target=self._run, name="evlive-inference")
        self._thread.start()

    def ask(self, wish: Wish) -> None:
        with self._changed:
            self._wish, self._shown = wish, None
            self._changed.notify()

    def collect(self) -> Shown | None:
        with self._changed:
            shown, self._shown = self._shown, None
        return shown

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _remark(self, text: str) -> None:
        self.remarks.append(text)
        self.wake()

    def _holds(self, wish: Wish) -> bool:
        return wish is self._wish and not self._stopping

    def _publish(self, shown: Shown) -> None:
        with self._changed:
            if shown.generation == self._wish.generation:
                self.replaced += self._shown is not None
                self._shown = shown
        self.wake()

    def _run(self) -> None:
        while not self._stopping:
            self._serve(self._wish)
        self._close_source()

    def _serve(self, wish: Wish) -> None:
        try:
            if wish.origin:
                self._grant(wish, self._source_of(wish.origin))
        except Exception as error:  # whatever it is, the window shows it and goes on
            self._place = None
            self.failures.append((wish.generation, error))
        self.wake()
        with self._changed:
            self._changed.wait_for(lambda: not self._holds(wish))

    def _source_of(self, origin: Origin) -> Source:
        """The source that is open stays so if the new one fails."""
        if self.opened and self.opened[0] == origin:
            return self.opened[1]
        source: Source
        if origin.path:
            source = Recording(origin.path, origin.camera)
            self.remarks.extend(f"{origin.path.name}: {notice.text}" for notice in source.notices)
        else:
            source = open_camera(origin.camera, origin.settings, self._remark, or_simulated=True)
        self._close_source()
        self.opened = origin, source
        return source

    def _close_source(self) -> None:
        if self.capture:
            self.capture.stop()
        if self.opened:
            self.opened[1].close()
        self.opened = self.capture = self._place = None
        self._recent.clear()

    def _grant(self, wish: Wish, source: Source) -> None:
        place, self._place = self._place, None
        settings = replace(wish, frame=0, playing=False, speed=1, loop=False, generation=0)
        # From a paused frame, the next follows without warming up again.
        if not (place and (place.settings, place.frame + 1) == (settings, wish.frame)):
            place = None
            size = source.first_frame_size if isinstance(source, Recording) else source.info.size
            self._renderer.prepare(wish, source.info, size)
        self.ready = wish.generation
        self.wake()
        timing = EngineOptions(self._renderer.calibration).known_timing
        if isinstance(source, Recording):
            self._replay(source, wish, place or self._place_before(source, wish, settings, timing))
        elif isinstance(source, LiveSource):
            self._watch(source, wish, timing)

    def _place_before(
        self, recording: Recording, wish: Wish, settings: Wish, known: Timing
    ) -> _Place:
        report = labelled(self._remark, recording)
        timing = settled_timing(recording, known, report)
        packets = timed_packets(recording, timing, max(wish.frame - WARM_UP_FRAMES, 0))
        windower = Windower(recording.info.size, self._renderer.event_count, timing, report)
        return _Place(settings, packets, windower)

    def _watch(self, camera: LiveSource, wish: Wish, timing: Timing) -> None:
        if self.capture is None:
            self.capture = Capture(camera.packets(), None, self.tally, self._remark).start()
        if wish.playing:
            queue = NewestFrameQueue()
            windower = Windower(camera.info.size, self._renderer.event_count, timing, self._remark)
            self.capture.queue_to(queue)
            self._show_arrivals(self.capture, queue, windower, wish)
        else:
            self.capture.queue_to(None)
            for shown in [self._renderer.render(window, wish) for window in self._recent][-1:]:
                self._publish(shown)

    def _replay(self, recording: Recording, wish: Wish, place: _Place) -> None:
        for window in place.windower.run(place.packets):
            if not self._holds(wish):
                return
            if window.frame.number >= wish.frame:
                break
            self._renderer.advance(window, wish)
        else:
            raise EvliveError(f"the frames at the end of {recording.info.label} are damaged")
        self.tally.frames_in += 1
        self._publish(self._renderer.render(window, wish))
        if not wish.playing:
            self._place = replace(place, frame=window.frame.number)
            return
        onward = chain(place.packets, _loops(recording, place.windower.timing) if wish.loop else ())
        pace = paced(onward, wish.speed, recording.interval_us, window.frame.timestamp_us)
        queue = NewestFrameQueue()
        capture = Capture(pace, queue, self.tally, self._remark).start()
        try:
            self._show_arrivals(capture, queue, place.windower, wish)
        finally:
            capture.stop()
        self.played_out = wish.generation

    def _show_arrivals(
        self, capture: Capture, queue: NewestFrameQueue, windower: Windower, wish: Wish
    ) -> None:
        while self._holds(wish) and not (capture.ended and queue.is_idle):
            packets = queue.take(POLL_SECONDS)
            stretch = capture.stretch
            for window in chain.from_iterable(map(windower.push, packets)):
                self._recent.append(window)
                shown = self._renderer.render(window, wish, is_live=True)
                if stretch == capture.stretch:
                    self._publish(shown)
        if capture.failure:
            raise EvliveError(capture.failure)


def _loops(recording: Recording, timing: Timing) -> Iterator[Packet]:
    while True:
        yield Notice("loop", "")
        yield from timed_packets(recording, timing)
