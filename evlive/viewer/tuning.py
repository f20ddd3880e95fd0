"""The user's changes to what is computed: views, model options, timing and calibration."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evlive.calibration_files.sensor import is_sensor_file
from evlive.config import Section, option_names
from evlive.viewer.messages import MessageLog
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.views import View


class Tuning:
    def __init__(self, pipeline: Pipeline, messages: MessageLog) -> None:
        self._pipeline = pipeline
        self._messages = messages
        self._needed_every_method = False
        self.used_views: tuple[View, ...] = ()  # so that a model's folder stays in the lists

    def poll(self) -> None:
        if self._pipeline.is_settled:
            shown = (each for each in self._pipeline.request.views if each.model)
            self.used_views = tuple(dict.fromkeys([*self.used_views, *shown]))

    def show(self, side: int, view: View) -> None:
        pipeline = self._pipeline
        request = pipeline.request.showing(side, view)
        apply = pipeline.adjust if request.models == pipeline.request.models else pipeline.change
        apply(views=request.views, config=request.config)

    def configure(self, **options: Any) -> None:
        """Change options of the configuration. None puts one back to its default."""
        with self._messages.guarded():
            self._pipeline.change(config=replace(self._pipeline.request.config, **options))

    def toggle(self, name: str) -> None:
        self.configure(**{name: not getattr(self._pipeline.request.config, name)})

    def set_sharpen(self, sharpen: float | None) -> None:
        """None leaves it to the model. A stream that plays takes it at its next frame."""
        pipeline = self._pipeline
        apply = pipeline.adjust if pipeline.request.playing else pipeline.change
        apply(config=replace(pipeline.request.config, sharpen=sharpen))

    def need_every_method(self, needed: bool) -> None:
        """Each need is asked for once, so that a model that fails is not tried again and again."""
        pipeline = self._pipeline
        is_new = needed != self._needed_every_method
        self._needed_every_method = needed
        if is_new and needed != pipeline.request.every_method:
            apply = pipeline.change if needed and not pipeline.request.playing else pipeline.adjust
            apply(every_method=needed)

    def add_calibration(self, path: Path) -> None:
        """It takes the place of a file of its own kind."""
        with self._messages.guarded():
            files = self._pipeline.request.config.calibration
            kept = (each for each in files if is_sensor_file(each) != is_sensor_file(path))
            self.configure(calibration=(*kept, path))

    def remove_calibrations(self) -> None:
        self.configure(**dict.fromkeys(option_names(Section.CALIBRATION)))

    @property
    def can_undistort(self) -> bool:
        source = self._pipeline.source
        return bool(self._pipeline.request.config.calibration or (source and source.info.lens))
