"""The user's changes to what is computed: views, model options, timing and calibration."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evlive.calibration_files.sensor import is_sensor_file
from evlive.calibration_files.use import CalibrationRequest
from evlive.viewer.inbox import Inbox
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.views import View


class Tuning:
    def __init__(self, pipeline: Pipeline, inbox: Inbox) -> None:
        self._pipeline = pipeline
        self._inbox = inbox
        self._needed_every_method = False
        self.used_views: tuple[View, ...] = ()  # so that a model's folder stays in the lists

    def poll(self) -> None:
        if self._pipeline.is_settled:
            shown = (each for each in self._pipeline.wish.views if each.model)
            self.used_views = tuple(dict.fromkeys([*self.used_views, *shown]))

    def show(self, side: int, view: View) -> None:
        pipeline = self._pipeline
        wish = pipeline.wish.showing(side, view)
        apply = pipeline.adjust if wish.models == pipeline.wish.models else pipeline.change
        apply(views=wish.views, request=wish.request)

    def set_scale(self, scale: int) -> None:
        self._pipeline.change(request=replace(self._pipeline.wish.request, scale=scale))

    def set_sharpen(self, sharpen: float | None) -> None:
        """None leaves it to the model. A stream that plays takes it at its next frame."""
        pipeline = self._pipeline
        apply = pipeline.adjust if pipeline.wish.playing else pipeline.change
        apply(request=replace(pipeline.wish.request, sharpen=sharpen))

    def toggle_events(self) -> None:
        self._pipeline.change(with_events=not self._pipeline.wish.with_events)

    def state_timing(self, **stated: Any) -> None:
        """Fields of Timing. None has one measured again."""
        self._pipeline.change(timing=replace(self._pipeline.wish.timing, **stated))

    def need_every_method(self, needed: bool) -> None:
        """Each need is asked for once, so that a model that fails is not tried again and again."""
        pipeline = self._pipeline
        is_new = needed != self._needed_every_method
        self._needed_every_method = needed
        if is_new and needed != pipeline.wish.every_method:
            apply = pipeline.change if needed and not pipeline.wish.playing else pipeline.adjust
            apply(every_method=needed)

    def add_calibration(self, path: Path) -> None:
        """It takes the place of a file of its own kind."""
        with self._inbox.guarded():
            request = self._pipeline.wish.calibration
            kept = (each for each in request.files if is_sensor_file(each) != is_sensor_file(path))
            self._pipeline.change(calibration=replace(request, files=(*kept, path)))

    def remove_calibrations(self) -> None:
        self._pipeline.change(calibration=CalibrationRequest())

    @property
    def can_undistort(self) -> bool:
        source = self._pipeline.source
        return bool(self._pipeline.wish.calibration.files or (source and source.info.lens))

    def toggle_undistort(self) -> None:
        request = self._pipeline.wish.calibration
        self._pipeline.change(calibration=replace(request, undistort=not request.undistort))
