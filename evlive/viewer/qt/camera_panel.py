"""The dock that picks a camera and sets it."""

from pathlib import Path
from typing import Any

from PyQt6.QtCore import QSignalBlocker
from PyQt6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QPushButton,
    QSpinBox,
    QWidget,
)

from evlive.cameras.base import LiveSource
from evlive.cameras.camera import SHOWN_BIASES
from evlive.cameras.choice import SIMULATED
from evlive.cameras.settings import LIMITS_MS, MAX_COARSE, MAX_FINE, CameraSettings
from evlive.viewer.qt.widgets import ask_for_path
from evlive.viewer.session import Session

TIMES = {
    "exposure_ms": ("Exposure", "Longer is brighter and more blurred"),
    "frame_interval_ms": ("Frame interval", "40 ms gives 25 frames a second"),
    "activity_filter_ms": (
        "Activity filter",
        "Drops events with no neighbour this recent; 0 is off",
    ),
    "refractory_filter_ms": (
        "Refractory filter",
        "Drops a pixel's events that come sooner than this; 0 is off",
    ),
}
PROFILES = {"Camera profiles (*.toml)": "toml"}


class CameraPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._camera: LiveSource | None = None
        self._serials: list[str] | None = None
        self.cameras, self.auto_exposure = QComboBox(), QCheckBox("Auto-exposure")
        self.cameras.setPlaceholderText("Choose a camera")
        self.cameras.activated.connect(
            lambda index: session.open(camera=self.cameras.itemData(index))
        )
        self.auto_exposure.clicked.connect(lambda on: self._apply(auto_exposure=on))
        self._form = form = QFormLayout(self)
        form.addRow(self.cameras)
        form.addRow(self.auto_exposure)
        self.times = {name: self._add_time(name) for name in TIMES}
        self.biases = {name: self._add_bias(name) for name in SHOWN_BIASES}
        self.load, self.save, buttons = (
            QPushButton("Load profile…"),
            QPushButton("Save profile…"),
            QHBoxLayout(),
        )
        self.load.clicked.connect(
            lambda: ask_for_path(self, "Load a profile", self._load, Path.cwd(), PROFILES)
        )
        self.save.clicked.connect(
            lambda: ask_for_path(
                self, "Save a profile", self._save, Path.cwd(), PROFILES, save=True
            )
        )
        buttons.addWidget(self.load)
        buttons.addWidget(self.save)
        form.addRow(buttons)
        self._show_settings()

    def refresh(self) -> None:
        session = self._session
        if session.serials == self._serials and session.camera is self._camera:
            return
        self._serials, self._camera = session.serials, session.camera
        self.cameras.clear()
        for serial in self._serials:
            self.cameras.addItem(f"DAVIS {serial}", serial)
        self.cameras.addItem("Simulated camera", SIMULATED)
        self.cameras.setCurrentIndex(
            self.cameras.findData(self._camera.info.serial) if self._camera else -1
        )
        self._show_settings()

    def _add_time(self, name: str) -> QDoubleSpinBox:
        box, (label, tip) = QDoubleSpinBox(), TIMES[name]
        box.setDecimals(3)
        box.setRange(*LIMITS_MS[name])
        box.setSuffix(" ms")
        box.setToolTip(tip)
        box.setKeyboardTracking(False)
        box.valueChanged.connect(lambda value: self._apply(**{name: value}))
        self._form.addRow(label, box)
        return box

    def _add_bias(self, name: str) -> tuple[QSpinBox, QSpinBox]:
        coarse, fine, row = QSpinBox(), QSpinBox(), QHBoxLayout()
        for box, part, limit in (coarse, "Coarse", MAX_COARSE), (fine, "Fine", MAX_FINE):
            box.setMaximum(limit)
            box.setToolTip(f"{part} value of the {name} bias")
            box.setKeyboardTracking(False)
            box.valueChanged.connect(
                lambda: self._apply(biases={name: (coarse.value(), fine.value())})
            )
            row.addWidget(box)
        self._form.addRow(f"{name} bias", row)
        return coarse, fine

    def _show_settings(self) -> None:
        """Show what the camera really runs with. What it lacks is greyed out."""
        current = self._camera.current_settings() if self._camera else CameraSettings()
        values: dict[Any, Any] = {box: getattr(current, name) for name, box in self.times.items()}
        for name, boxes in self.biases.items():
            values |= dict(zip(boxes, current.biases.get(name, (None, None)), strict=True))
        for box, value in values.items():
            with QSignalBlocker(box):
                box.setEnabled(value is not None)
                box.setValue(box.value() if value is None else value)
        self.auto_exposure.setChecked(bool(current.auto_exposure))
        for widget in self.auto_exposure, self.load, self.save:
            widget.setEnabled(self._camera is not None)

    def _apply(self, **changes: Any) -> None:
        self._session.configure_camera(CameraSettings(**changes))
        self._show_settings()

    def _load(self, path: Path) -> None:
        with self._session.guarded():
            self._session.configure_camera(CameraSettings.load(path))
        self._show_settings()

    def _save(self, path: Path) -> None:
        with self._session.guarded():
            if self._camera:
                self._camera.settings.updated(self._camera.current_settings()).save(path)
