"""The strip above the pictures: the source, the layout, the zoom, saving and the panels."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QWidget

from evlive.viewer.qt.commands import Commands
from evlive.viewer.qt.widgets import DropDown, IconButton, divider, plain_label, row_of
from evlive.viewer.session import Session

ZOOMS = 2, 4, 8, 16, 32
GROUPS = (
    ("side-by-side", "wipe", "single"),
    ("loupe", "levels"),
    ("snapshot", "strip", "export"),
    ("camera", "plots", "settings", "full-screen"),
)


class ToolBar(QFrame):
    def __init__(self, session: Session, commands: Commands) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("top")
        self.name = plain_label(role="strong")
        self.facts = plain_label(role="muted", elastic=True)
        self.cameras = DropDown(self._cameras, "Which of the recording's cameras")
        self.zoom = DropDown(self._zooms, "Screen pixels for each of the sensor's")
        self.zoom.setFixedWidth(96)
        row = row_of(IconButton(commands["open"]), 6, self.name, 8, self.cameras, 4, spacing=2)
        row.addWidget(self.facts, 1)
        row.addSpacing(8)
        row.addWidget(self.zoom)
        for group in GROUPS:
            buttons: list[QWidget] = [IconButton(commands[name]) for name in group]
            row.addLayout(row_of(6, divider(), 6, *buttons, spacing=2))
        row.setContentsMargins(8, 3, 8, 5)
        self.setLayout(row)

    def refresh(self) -> None:
        pipeline, viewport = self._session.pipeline, self._session.display.viewport
        source, recording = pipeline.source, pipeline.recording
        name = source.info.label if source else ""
        self.name.setText(
            self.name.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 280)
        )
        self.facts.setText(self._session.status.describe_source())
        self.cameras.setVisible(bool(recording and len(recording.cameras) > 1))
        self.cameras.show_text(source.info.camera if source else "")
        self.zoom.setEnabled(pipeline.has_picture)
        zoom = f"{viewport.zoom:.0%}" if pipeline.has_picture else ""
        self.zoom.show_text(f"Fit {zoom}" if viewport.is_fitted else zoom)

    def _cameras(self) -> list[tuple[str, Callable[[], object]]]:
        recording, switch = self._session.pipeline.recording, self._session.sources.switch_camera
        return [(name, partial(switch, name)) for name in (recording.cameras if recording else [])]

    def _zooms(self) -> list[tuple[str, Callable[[], object]]]:
        viewport = self._session.display.viewport
        zooms = [(f"{each:.0%}", partial(viewport.set_zoom, each)) for each in ZOOMS]
        return [("Fit", viewport.fit), *zooms]
