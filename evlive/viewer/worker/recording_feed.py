"""A recording's feed: paused at any instant, played in real time, or played slowly."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice

import numpy as np

from evlive.cameras.capture import Capture
from evlive.cameras.newest import NewestFrameQueue
from evlive.engine.hdr.clipping import clipping_advice
from evlive.errors import EvliveError, once
from evlive.pacing import MAX_PAUSE_SECONDS, EvenPace, paced
from evlive.packets import Notice, Packet
from evlive.playback import WARM_UP_FRAMES, labelled, settled_timing, timed_packets
from evlive.recordings.recording import Recording
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.mailbox import Mailbox
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.tone import HDR_SWITCH, levels_for
from evlive.viewer.worker.feed import Feed
from evlive.viewer.worker.frame_cache import FrameCache
from evlive.viewer.worker.renderer import MethodCache, Pair, Rendered, Renderer

LEVEL_SAMPLES = 12  # frames that the display levels are fitted to
SLOW_PICTURE_US = 40_000  # slow playback draws a picture about this often


class RecordingFeed(Feed):
    def __init__(
        self, origin: Origin, recording: Recording, mailbox: Mailbox, methods: MethodCache
    ) -> None:
        self._report_once = once(labelled(mailbox.report, recording))
        renderer = Renderer(recording.info, methods, self._report_once)
        super().__init__(origin, recording, mailbox, renderer)
        self._recording = recording
        self._frame_cache: tuple[object, FrameCache] | None = None
        self._pair: Pair | None = None
        self._shown_number: int | None = None
        for notice in recording.notices:
            self._report_once(notice.text)
        numbers = np.unique(np.linspace(0, recording.frame_count - 1, LEVEL_SAMPLES).astype(int))
        samples = [each.image for each in recording.frames_at(numbers.tolist())]
        self._levels = levels_for(samples)
        self._advice = clipping_advice(samples, HDR_SWITCH) if recording.event_span_us else ""

    def serve(self, request: RenderRequest) -> None:
        if self._advice and not request.config.hdr:
            self._report_once(self._advice)
        frame_cache = self._cache_for(request)
        self._declare_ready(request)
        if not request.playing:
            self._hold(request, frame_cache)
            return
        if request.plays_between:
            self._play_slowly(request, frame_cache)
        else:
            self._play(request, frame_cache)
        self._mailbox.played_out = request.generation

    def start_afresh(self) -> None:
        self._frame_cache = None

    def _cache_for(self, request: RenderRequest) -> FrameCache:
        if self._frame_cache and self._frame_cache[0] == request.processing:
            return self._frame_cache[1]
        self._frame_cache = None
        self._publish_bare(request)
        recording, renderer = self._recording, self._renderer
        renderer.prepare(request, recording.first_frame_size)
        timing = settled_timing(recording, renderer.options.timing, self._report_once)
        renderer.options = replace(renderer.options, timing=timing)
        frame_cache = FrameCache(recording, renderer)
        self._frame_cache = request.processing, frame_cache
        return frame_cache

    def _hold(self, request: RenderRequest, frame_cache: FrameCache) -> None:
        """Show the best that is at hand, and then what an export would give."""
        numbers = range(math.floor(request.position), math.ceil(request.position) + 1)
        frames = frame_cache.kept(numbers) or self._take(
            self._from(request, frame_cache), len(numbers)
        )
        if not all(map(frame_cache.is_warm, frames)):
            self._publish(
                request, replace(self._display_frame_in(frames, request.position), draft=True)
            )
            frame_cache.start(max(numbers.start - WARM_UP_FRAMES, 0))
            onward = frame_cache.onward(numbers.start, partial(self._mailbox.check, request))
            frames = self._take(onward, len(numbers))
        self._mailbox.tally.frames_in += 1
        self._publish(request, self._display_frame_in(frames, request.position))

    def _play(self, request: RenderRequest, frame_cache: FrameCache) -> None:
        """A thread of its own reads in real time, and frames that come too fast are dropped."""
        (first,) = self._take(self._from(request, frame_cache), 1)
        self._mailbox.tally.frames_in += 1
        self._publish(request, first.displayed)
        run = frame_cache.hand_over()
        if run.newest > first.number:  # stepping back has left the models ahead
            frame_cache.start(min(first.number + 1, self._recording.frame_count - 1))
            run = frame_cache.hand_over()
        packets = chain(run.packets, self._loops() if request.loop else ())
        frame_us = first.displayed.frame.timestamp_us
        pace = paced(packets, request.speed, self._recording.interval_us, frame_us)
        queue = NewestFrameQueue()
        capture = Capture(pace, queue, self._mailbox.tally, self._report_once).start()
        try:
            for rendered in self._arrivals(request, capture, queue):
                frame_cache.forget(but=self._shown_number)
                frame_cache.keep(rendered)
        finally:
            capture.stop()
        if capture.failure:
            raise EvliveError(capture.failure)

    def _play_slowly(self, request: RenderRequest, frame_cache: FrameCache) -> None:
        """Nothing is dropped: a computer that cannot keep up plays more slowly still."""
        pace = EvenPace(request.speed)
        while True:
            for displayed, lasts_us in self._slow_frames(request, frame_cache):
                self._mailbox.sleep(request, pace.seconds_before(displayed.is_between))
                self._mailbox.tally.frames_in += 1
                self._publish(request, displayed)
                pace.note_shown(lasts_us)
                self._renderer.set_sharpen(self._mailbox.request.config.sharpen)
            if not request.loop:
                return
            frame_cache.forget()
            frame_cache.start(0)
            request = replace(request, position=Fraction())

    def _slow_frames(
        self, request: RenderRequest, frame_cache: FrameCache
    ) -> Iterator[tuple[DisplayFrame, float]]:
        """Yield each with how long it lasts. Rendering a frame fills the slot of the one before."""
        frames = self._from(request, frame_cache)
        (before,) = self._take(frames, 1)
        for after in frames:
            pair = self._pair_of(before, after)
            gap_us = np.diff(self._recording.positions_us[[before.number, after.number]]).item()
            gap_us = min(gap_us, MAX_PAUSE_SECONDS * 1e6)
            count = (
                max(round(gap_us / request.speed / SLOW_PICTURE_US), 1)
                if pair.interval.can_interpolate
                else 1
            )
            for fraction in (Fraction(step, count) for step in range(count)):
                if before.number + fraction >= request.position:
                    yield pair.at(fraction), gap_us / count
            before = after
        yield before.displayed, self._recording.interval_us

    def _from(self, request: RenderRequest, frame_cache: FrameCache) -> Iterator[Rendered]:
        """The frames from the request's position on, by the quickest way."""
        number = math.floor(request.position)
        if not frame_cache.is_near(number):
            self._publish_bare(request)
            frame_cache.start(number)
        return frame_cache.onward(number, partial(self._mailbox.check, request))

    def _take(self, frames: Iterator[Rendered], count: int) -> list[Rendered]:
        if not (taken := list(islice(frames, count))):
            raise EvliveError(f"the frames at the end of {self.source.info.label} are damaged")
        return taken

    def _display_frame_in(self, frames: list[Rendered], position: Fraction) -> DisplayFrame:
        if len(frames) == 1 or frames[0].number > position:
            return frames[0].displayed
        before, after = frames
        fraction = (position - before.number) / (after.number - before.number)
        return self._pair_of(before, after).at(fraction)

    def _pair_of(self, before: Rendered, after: Rendered) -> Pair:
        """The last one is kept, as it holds work that all its instants share."""
        if not (self._pair and self._pair.before is before and self._pair.after is after):
            self._pair = Pair(before, after, self._renderer.engine.between(before.step, after.step))
        if message := self._pair.interval.message:
            self._report_once(message)
        return self._pair

    def _publish_bare(self, request: RenderRequest) -> None:
        """The frame alone is there at once, whatever the models take."""
        number = round(request.position)
        for frame in self._recording.frames_at([number]) if number != self._shown_number else ():
            renderer = self._renderer
            bare = DisplayFrame(
                frame, Fraction(number), frame.middle_us, renderer.scale, draft=True
            )
            is_calibrated = self._frame_cache is not None
            self._publish(
                request,
                replace(bare, calibration=renderer.options.calibration) if is_calibrated else bare,
            )

    def _publish(self, request: RenderRequest, displayed: DisplayFrame) -> None:
        super()._publish(request, displayed)
        self._shown_number = displayed.frame.number

    def _loops(self) -> Iterator[Packet]:
        while True:
            yield Notice("loop", "")
            yield from timed_packets(self._recording, self._renderer.options.timing)
