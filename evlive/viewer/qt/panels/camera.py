"""The panel that picks a camera and sets it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from evlive.cameras.base import LiveSource
from evlive.cameras.camera import SHOWN_BIASES
from evlive.cameras.choice import SIMULATED
from evlive.cameras.settings import LIMITS_MS, MAX_COARSE, MAX_FINE, CameraSettings
from evlive.viewer.qt.dialogs.paths import ask_for_file, ask_for_name
from evlive.viewer.qt.panels.base import SidePanel
from evlive.viewer.qt.widgets import Button, DropDown, NumberField, Switch, plain_label, row_of
from evlive.viewer.session import Session

TIMES = {
    "exposure_ms": ("Exposure", "Longer is brighter and more blurred"),
    "frame_interval_ms": ("Frame interval", "40 ms gives 25 frames a second; 0 the most it can"),
    "activity_filter_ms": (
        "Activity filter",
        "Drops events with no neighbour this recent; 0 is off",
    ),
    "refractory_filter_ms": (
        "Refractory filter",
        "Drops a pixel's events that come sooner; 0 is off",
    ),
}
PROFILES = "Camera profiles (*.toml)"


class CameraPanel(SidePanel):
    def __init__(self, session: Session) -> None:
        super().__init__("Camera settings")
        self._session = session
        self._camera: LiveSource | None = None
        self.add_section("Camera")
        self.cameras = DropDown(self._cameras)
        self.form.addRow(self.cameras)
        self.absence = plain_label("These settings need a camera, not a recording.", "muted")
        self.absence.setWordWrap(True)
        self.form.addRow(self.absence)
        self.auto_exposure = Switch("Auto-exposure")
        self.auto_exposure.clicked.connect(lambda on: self._apply(auto_exposure=on))
        self.form.addRow(self.auto_exposure)
        self.times = {name: self._add_time(name) for name in TIMES}
        self.add_section("Biases: coarse, fine")
        self.biases = {name: self._add_bias(name) for name in SHOWN_BIASES}
        self.add_section("Profile")
        self.load = Button("Load…", self._ask_to_load)
        self.save = Button("Save…", self._ask_to_save)
        self.form.addRow(row_of(self.load, self.save))
        self._show_settings()

    def refresh(self) -> None:
        pipeline = self._session.pipeline
        self.form.setRowVisible(self.absence, pipeline.recording is not None)
        if pipeline.camera is not self._camera:
            self._camera = pipeline.camera
            self._show_settings()

    def _cameras(self) -> list[tuple[str, Callable[[], object]]]:
        sources = self._session.sources
        return [
            (_title_of(serial), partial(sources.open, camera=serial))
            for serial in (*sources.serials, SIMULATED)
        ]

    def _add_time(self, name: str) -> NumberField:
        label, tip = TIMES[name]
        field = NumberField(*LIMITS_MS[name], lambda value: self._apply(**{name: value}), "ms")
        field.setToolTip(tip)
        self.add_row(label, field, tip)
        return field

    def _add_bias(self, name: str) -> tuple[NumberField, NumberField]:
        def apply(_: float) -> None:
            self._apply(biases={name: (round(coarse.value()), round(fine.value()))})

        coarse = NumberField(0, MAX_COARSE, apply)
        fine = NumberField(0, MAX_FINE, apply)
        self.add_row(name, row_of(coarse, fine))
        return coarse, fine

    def _show_settings(self) -> None:
        """Show what the camera really runs with. What it lacks is greyed out."""
        camera = self._camera
        current = camera.current_settings() if camera else CameraSettings()
        self.cameras.show_text(_title_of(camera.info.serial) if camera else "Choose a camera")
        for name, field in self.times.items():
            field.show_value(getattr(current, name))
        for name, fields in self.biases.items():
            for field, value in zip(fields, current.biases.get(name, (None, None)), strict=True):
                field.show_value(value)
        self.auto_exposure.setChecked(bool(current.auto_exposure))
        for widget in self.auto_exposure, self.load, self.save:
            widget.setEnabled(camera is not None)

    def _apply(self, **changes: Any) -> None:
        self._session.sources.configure_camera(CameraSettings(**changes))
        self._show_settings()

    def _ask_to_load(self) -> None:
        def load(path: Path) -> None:
            self._session.sources.load_profile(path)
            self._show_settings()

        ask_for_file(self, "Load a profile", load, Path.cwd(), PROFILES)

    def _ask_to_save(self) -> None:
        save = self._session.sources.save_profile
        ask_for_name(self, "Save a profile", save, Path.cwd() / "camera.toml")


def _title_of(serial: str) -> str:
    return "Simulated camera" if serial == SIMULATED else f"DAVIS {serial}"
