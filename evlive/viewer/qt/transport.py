"""The strip below a recording: play controls, and a timeline with the event rate drawn on it."""

from collections.abc import Iterable

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QMouseEvent
from PyQt6.QtWidgets import QComboBox, QHBoxLayout, QWidget

from evlive.recordings.recording import Recording
from evlive.viewer.qt.widgets import Plot, button_for, plain_label
from evlive.viewer.session import SPEEDS, Session

MAX_POINTS = 1000


class Timeline(Plot):
    """Its unit is the frame."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._recording: Recording | None = None
        self.setFixedHeight(44)
        self.hideAxis("left")
        self.setToolTip("Click or drag to seek. The curve is the event rate.")
        self.marked = pg.LinearRegionItem(movable=False, brush=pg.mkBrush(255, 176, 0, 60))
        self.playhead = pg.InfiniteLine(pen=pg.mkPen("#e08000", width=2))
        self.addItem(self.marked, ignoreBounds=True)
        self.addItem(self.playhead, ignoreBounds=True)

    def refresh(self, recording: Recording) -> None:
        if recording is not self._recording:
            self._recording, rates = recording, recording.event_rates()
            starts = np.unique(np.linspace(0, len(rates), MAX_POINTS, endpoint=False).astype(int))
            edges = np.append(starts, len(rates)).repeat(2)[1:-1]
            self.curve.setData(edges, np.maximum.reduceat(rates, starts).repeat(2))
            self.setRange(xRange=(0, len(rates)), yRange=(0, 1.05 * max(rates.max(), 1)), padding=0)
        marked = self._session.marked_frames()
        self.marked.setVisible(self._session.marks != (None, None))
        self.marked.setRegion((marked.start, marked.stop))
        self.playhead.setValue(self._session.frame_number + 0.5)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._session.seek(
                int(self.getViewBox().mapSceneToView(self.mapToScene(event.pos())).x())
            )


class Transport(QWidget):
    def __init__(self, session: Session, actions: Iterable[QAction]) -> None:
        super().__init__()
        self._session = session
        self.timeline, self.speed, self.position = Timeline(session), QComboBox(), plain_label()
        self.speed.addItems(f"{speed:g}x" for speed in SPEEDS)
        self.speed.setToolTip("Speed")
        self.speed.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.speed.activated.connect(lambda index: session.change(speed=SPEEDS[index]))
        self.position.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 2)
        for widget in *map(button_for, actions), self.speed:
            layout.addWidget(widget)
        layout.addWidget(self.timeline, 1)
        layout.addWidget(self.position)

    def refresh(self) -> None:
        recording = self._session.recording
        self.setVisible(recording is not None)
        if recording:
            self.timeline.refresh(recording)
            self.speed.setCurrentIndex(SPEEDS.index(self._session.wish.speed))
            # A fixed width, or the timeline would shake with the digits.
            widest = _position_text(recording, len(recording.frames) - 1)
            self.position.setFixedWidth(self.fontMetrics().horizontalAdvance(widest + "00"))
            self.position.setText(_position_text(recording, self._session.frame_number))


def _position_text(recording: Recording, number: int) -> str:
    return (
        f"{recording.positions_us[number] / 1e6:.2f} s, "
        f"frame {number + 1} of {len(recording.frames)}"
    )
