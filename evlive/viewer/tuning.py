"""The user's changes to what is computed: views, model options, timing and calibration."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evlive.calibration_files.sensor import is_sensor_file
from evlive.config import Section, option_names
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
        apply(views=wish.views, config=wish.config)

    def configure(self, **options: Any) -> None:
        """Change options of the configuration. None puts one back to its default."""
        with self._inbox.guarded():
            self._pipeline.change(config=replace(self._pipeline.wish.config, **options))

    def toggle(self, name: str) -> None:
        self.configure(**{name: not getattr(self._pipeline.wish.config, name)})

    def set_sharpen(self, sharpen: float | None) -> None:
        """None leaves it to the model. A stream that plays takes it at its next frame."""
        pipeline = self._pipeline
        apply = pipeline.adjust if pipeline.wish.playing else pipeline.change
        apply(config=replace(pipeline.wish.config, sharpen=sharpen))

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
            files = self._pipeline.wish.config.calibration
            kept = (each for each in files if is_sensor_file(each) != is_sensor_file(path))
            self.configure(calibration=(*kept, path))

    def remove_calibrations(self) -> None:
        self.configure(**dict.fromkeys(option_names(Section.CALIBRATION)))

    @property
    def can_undistort(self) -> bool:
        source = self._pipeline.source
        return bool(self._pipeline.wish.config.calibration or (source and source.info.lens))
