"""A recording's feed: paused at any instant, played in real time, or played slowly."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from itertools import chain, islice

import numpy as np

from evlive.cameras.capture import Capture
from evlive.cameras.newest import NewestFrameQueue
from evlive.errors import EvliveError
from evlive.packets import Notice, Packet
from evlive.playback import WARM_UP_FRAMES, labelled, settled_timing, timed_packets
from evlive.recordings.recording import Recording
from evlive.viewer.feeds.base import Feed
from evlive.viewer.feeds.pacing import MAX_PAUSE_SECONDS, EvenPace, paced
from evlive.viewer.feeds.reel import Reel
from evlive.viewer.link import Link
from evlive.viewer.moment import Moment
from evlive.viewer.renderer import Pair, Rendered, Renderer
from evlive.viewer.tone import levels_for
from evlive.viewer.wish import Origin, Wish

LEVEL_SAMPLES = 12  # frames that the display levels are fitted to
SLOW_PICTURE_US = 40_000  # slow playback draws a picture about this often


class Replay(Feed):
    def __init__(
        self, origin: Origin, recording: Recording, link: Link, renderer: Renderer
    ) -> None:
        super().__init__(origin, recording, link, renderer)
        self._recording = recording
        self._tell_once = cache(labelled(link.remark, recording))
        self._settled = cache(partial(settled_timing, recording, report=self._tell_once))
        self._reel: tuple[object, Reel] | None = None
        self._pair: Pair | None = None
        self._shown_number: int | None = None
        for notice in recording.notices:
            self._tell_once(notice.text)
        numbers = np.unique(np.linspace(0, recording.frame_count - 1, LEVEL_SAMPLES).astype(int))
        self._levels = levels_for([each.image for each in recording.frames_at(numbers.tolist())])

    def serve(self, wish: Wish) -> None:
        reel = self._reel_for(wish)
        self._declare_ready(wish)
        if not wish.playing:
            self._hold(wish, reel)
            return
        if wish.plays_between:
            self._play_slowly(wish, reel)
        else:
            self._play(wish, reel)
        self._link.played_out = wish.generation

    def start_afresh(self) -> None:
        self._reel = None

    def _reel_for(self, wish: Wish) -> Reel:
        if self._reel and self._reel[0] == wish.processing:
            return self._reel[1]
        self._reel = None
        self._publish_bare(wish)
        recording = self._recording
        self._renderer.prepare(wish, recording.info, recording.first_frame_size)
        timing = self._settled(self._known_timing(wish))
        reel = Reel(recording, self._renderer, timing, self._tell_once)
        self._reel = wish.processing, reel
        return reel

    def _hold(self, wish: Wish, reel: Reel) -> None:
        """Show the best that is at hand, and then what an export would give."""
        numbers = range(math.floor(wish.position), math.ceil(wish.position) + 1)
        frames = reel.kept(numbers) or self._take(self._from(wish, reel), len(numbers))
        if not all(map(reel.is_warm, frames)):
            self._publish(wish, replace(self._moment_in(frames, wish.position), draft=True))
            reel.start(max(numbers.start - WARM_UP_FRAMES, 0))
            onward = reel.onward(numbers.start, partial(self._link.check, wish))
            frames = self._take(onward, len(numbers))
        self._link.tally.frames_in += 1
        self._publish(wish, self._moment_in(frames, wish.position))

    def _play(self, wish: Wish, reel: Reel) -> None:
        """A thread of its own reads in real time, and frames that come too fast are dropped."""
        (first,) = self._take(self._from(wish, reel), 1)
        self._link.tally.frames_in += 1
        self._publish(wish, first.moment)
        run = reel.hand_over()
        if run.newest > first.number:  # stepping back has left the models ahead
            reel.start(min(first.number + 1, self._recording.frame_count - 1))
            run = reel.hand_over()
        packets = chain(run.packets, self._loops(reel) if wish.loop else ())
        frame_us = first.moment.frame.timestamp_us
        pace = paced(packets, wish.speed, self._recording.interval_us, frame_us)
        queue = NewestFrameQueue()
        capture = Capture(pace, queue, self._link.tally, self._tell_once).start()
        try:
            for _, rendered in self._arrivals(wish, capture, queue, run.windower):
                reel.forget(but=self._shown_number)
                reel.keep(rendered)
        finally:
            capture.stop()
        if capture.failure:
            raise EvliveError(capture.failure)

    def _play_slowly(self, wish: Wish, reel: Reel) -> None:
        """Nothing is dropped: a computer that cannot keep up plays more slowly still."""
        pace = EvenPace(wish.speed)
        while True:
            for moment, lasts_us in self._slow_moments(wish, reel):
                self._link.sleep(wish, pace.seconds_before(moment.is_between))
                self._link.tally.frames_in += 1
                self._publish(wish, moment)
                pace.note_shown(lasts_us)
                self._renderer.set_sharpen(self._link.wish.config.sharpen)
            if not wish.loop:
                return
            reel.forget()
            reel.start(0)
            wish = replace(wish, position=Fraction())

    def _slow_moments(self, wish: Wish, reel: Reel) -> Iterator[tuple[Moment, float]]:
        """Yield each with how long it lasts. Rendering a frame fills the slot of the one before."""
        frames = self._from(wish, reel)
        (before,) = self._take(frames, 1)
        for after in frames:
            pair = self._pair_of(before, after)
            gap_us = np.diff(self._recording.positions_us[[before.number, after.number]]).item()
            gap_us = min(gap_us, MAX_PAUSE_SECONDS * 1e6)
            count = max(round(gap_us / wish.speed / SLOW_PICTURE_US), 1) if pair.is_drawable else 1
            for share in (Fraction(step, count) for step in range(count)):
                if before.number + share >= wish.position:
                    yield pair.at(share), gap_us / count
            before = after
        yield before.moment, self._recording.interval_us

    def _from(self, wish: Wish, reel: Reel) -> Iterator[Rendered]:
        """The frames from the wish's position on, by the quickest way."""
        number = math.floor(wish.position)
        if not reel.is_near(number):
            self._publish_bare(wish)
            reel.start(number)
        return reel.onward(number, partial(self._link.check, wish))

    def _take(self, frames: Iterator[Rendered], count: int) -> list[Rendered]:
        if not (taken := list(islice(frames, count))):
            raise EvliveError(f"the frames at the end of {self.source.info.label} are damaged")
        return taken

    def _moment_in(self, frames: list[Rendered], position: Fraction) -> Moment:
        if len(frames) == 1 or frames[0].number > position:
            return frames[0].moment
        before, after = frames
        share = (position - before.number) / (after.number - before.number)
        return self._pair_of(before, after).at(share)

    def _pair_of(self, before: Rendered, after: Rendered) -> Pair:
        """The last one is kept, as it holds work that all its instants share."""
        if not (self._pair and self._pair.before is before and self._pair.after is after):
            self._pair = Pair(before, after)
        if self._pair.remark:
            self._tell_once(self._pair.remark)
        return self._pair

    def _publish_bare(self, wish: Wish) -> None:
        """The frame alone is there at once, whatever the models take."""
        number = round(wish.position)
        for frame in self._recording.frames_at([number]) if number != self._shown_number else ():
            renderer = self._renderer
            bare = Moment(frame, Fraction(number), frame.middle_us, renderer.scale, draft=True)
            is_calibrated = self._reel is not None
            self._publish(
                wish, replace(bare, calibration=renderer.calibration) if is_calibrated else bare
            )

    def _publish(self, wish: Wish, moment: Moment) -> None:
        super()._publish(wish, moment)
        self._shown_number = moment.frame.number

    def _loops(self, reel: Reel) -> Iterator[Packet]:
        while True:
            yield Notice("loop", "")
            yield from timed_packets(self._recording, reel.timing)
