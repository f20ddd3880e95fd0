"""Moving through a recording: play, seek, step, speed, and the range that is marked."""

import math
from fractions import Fraction

from evlive.recordings.recording import Recording
from evlive.viewer.pipeline import Pipeline

SPEEDS = 0.1, 0.25, 0.5, 1.0, 2.0, 4.0
STEPS_IN_A_FRAME = 4  # at least; at a tenth of the speed there are ten


class Player:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._marked: Recording | None = None
        self.first_mark: int | None = None
        self.last_mark: int | None = None

    @property
    def last_number(self) -> int:
        recording = self._pipeline.recording
        return recording.frame_count - 1 if recording else 0

    @property
    def time_us(self) -> float:
        """Since the first frame."""
        if not (recording := self._pipeline.recording):
            return 0
        number, fraction = divmod(self._pipeline.position, 1)
        times_us = recording.positions_us[number : number + 2]
        return float(times_us[0] + float(fraction) * (times_us[-1] - times_us[0]))

    @property
    def has_marks(self) -> bool:
        return (self.first_mark, self.last_mark) != (None, None)

    @property
    def marked_frames(self) -> range:
        if self._pipeline.recording is not self._marked:
            return range(self.last_number + 1)
        last = self.last_number if self.last_mark is None else self.last_mark
        return range(self.first_mark or 0, last + 1)

    def toggle_playing(self) -> None:
        pipeline = self._pipeline
        if not pipeline.request.playing and pipeline.position == self.last_number:
            pipeline.change(playing=True, position=Fraction())
        else:
            pipeline.change(playing=not pipeline.request.playing)

    def seek(self, position: Fraction | int, pause: bool = False) -> None:
        pipeline = self._pipeline
        position = Fraction(min(max(position, 0), self.last_number))
        playing = pipeline.request.playing and not pause
        if pipeline.recording and (position, playing) != (
            pipeline.position,
            pipeline.request.playing,
        ):
            pipeline.change(position=position, playing=playing)

    def seek_time(self, time_us: float) -> None:
        """Go to the nearest frame."""
        if recording := self._pipeline.recording:
            before = max(int(recording.positions_us.searchsorted(time_us)) - 1, 0)
            distances = abs(recording.positions_us[before : before + 2] - time_us)
            self.seek(before + int(distances.argmin()))

    def step(self, direction: int, whole: bool = False) -> None:
        """Go to the next instant before or after this one, or with `whole` the next frame."""
        request = self._pipeline.request
        steps = max(STEPS_IN_A_FRAME, round(1 / request.speed))
        steps = steps if request.interpolates and not whole else 1
        rounded = math.floor if direction > 0 else math.ceil
        self.seek(Fraction(rounded(self._pipeline.position * steps) + direction, steps), pause=True)

    def change_speed(self, steps: int) -> None:
        index = SPEEDS.index(self._pipeline.request.speed) + steps
        if 0 <= index < len(SPEEDS):
            self.set_speed(SPEEDS[index])

    def set_speed(self, speed: float) -> None:
        self._pipeline.change(speed=speed)

    def toggle_loop(self) -> None:
        self._pipeline.change(loop=not self._pipeline.request.loop)

    def toggle_between(self) -> None:
        pipeline = self._pipeline
        whole = Fraction(round(pipeline.position))
        pipeline.change(between=not pipeline.request.between, position=whole)

    def mark_first(self) -> None:
        self.first_mark = math.floor(self._pipeline.position)
        if not self.marked_frames:
            self.last_mark = None

    def mark_last(self) -> None:
        self.last_mark = math.ceil(self._pipeline.position)
        if not self.marked_frames:
            self.first_mark = None

    def clear_marks(self) -> None:
        self.first_mark = self.last_mark = None

    def poll(self) -> None:
        pipeline = self._pipeline
        if pipeline.recording not in (None, self._marked):
            self._marked = pipeline.recording
            self.clear_marks()
        if pipeline.request.playing and pipeline.mailbox.played_out == pipeline.request.generation:
            self.seek(self.last_number, pause=True)
