"""Opening recordings and cameras, and setting a camera."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from evlive.cameras.camera import ConnectedCamera
from evlive.cameras.davis import plugged_in
from evlive.cameras.settings import CameraSettings
from evlive.config import Section, option_names
from evlive.viewer.messages import MessageLog
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.request import Origin


class Sources:
    def __init__(self, pipeline: Pipeline, messages: MessageLog) -> None:
        self._pipeline = pipeline
        self._messages = messages
        self.serials = [each.serial for each in plugged_in()]

    def open(self, path: Path | None = None, camera: str | None = None) -> None:
        pipeline = self._pipeline
        self._messages.dismiss()
        if not path and pipeline.camera and camera == pipeline.camera.info.serial:
            return  # it is open, and would be found busy
        # What was stated of one source's timing, and its own lens, say nothing of the next.
        config = pipeline.request.config.without(*option_names(Section.SOURCE, Section.TIMING))
        config = config if config.calibration else config.without("undistort")
        pipeline.open(Origin(path), replace(config, camera=camera))

    def open_davis(self) -> None:
        if self.serials:
            self.open(camera=self.serials[-1])
        else:
            self._messages.report("no DAVIS is plugged in", "error")

    def switch_camera(self, name: str) -> None:
        """To another camera of the same recording."""
        if origin := self._pipeline.request.origin:
            self._pipeline.open(origin, replace(self._pipeline.request.config, camera=name))

    def look_for_cameras(self) -> None:
        # Listing talks to every camera, and would disturb this one.
        if isinstance(self._pipeline.camera, ConnectedCamera):
            return
        known = self.serials
        self.serials = [each.serial for each in plugged_in()]
        for serial in set(self.serials) - set(known):
            choices = {"Open it": partial(self.open, camera=serial)}
            self._messages.report(f"DAVIS {serial} was plugged in", "warning", dict(choices))

    def configure_camera(self, settings: CameraSettings) -> None:
        with self._messages.guarded():
            if camera := self._pipeline.camera:
                camera.configure(settings)

    def load_profile(self, path: Path) -> None:
        with self._messages.guarded():
            self.configure_camera(CameraSettings.load(path))

    def save_profile(self, path: Path) -> None:
        """The user has agreed to replace a file."""
        with self._messages.guarded():
            if camera := self._pipeline.camera:
                camera.settings.updated(camera.current_settings()).save(path, overwrite=True)
