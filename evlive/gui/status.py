"""What is running and how well: the status line, and the dock with its plots."""

import html

from PyQt6.QtWidgets import QProgressBar, QPushButton, QStatusBar, QVBoxLayout, QWidget

from evlive.gui.widgets import Plot, plain_label
from evlive.viewer.session import Session

PLOTS = {
    "frames_per_second": "Frames a second",
    "latency_ms": "Latency, ms",
    "events_per_second": "Events a second",
}


class StatusLine(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.running, self.figures = plain_label(elastic=True), plain_label()
        self.pointer, self.recording = plain_label(), plain_label()
        self.progress, self.cancel = QProgressBar(), QPushButton("Cancel export")
        self.figures.setToolTip("Latency runs from a frame's arrival to its paint.")
        self.recording.setStyleSheet("color: #e03030; font-weight: bold")
        self.progress.setMaximumWidth(160)
        self.cancel.clicked.connect(session.cancel_export)
        self.addWidget(self.running, 1)
        for widget in self.pointer, self.recording, self.progress, self.cancel, self.figures:
            self.addPermanentWidget(widget)

    def refresh(self) -> None:
        session = self._session
        recorder, exporter = session.saving.recorder, session.saving.exporter
        self.running.setText(session.describe_running())
        why = session.shown.why_this_backend if session.shown else ""
        self.running.setToolTip(why and f"<p>{html.escape(why)}</p>")
        self.figures.setText(session.describe_figures())
        self.recording.setText(
            f"● {recorder.seconds:.0f} s, {recorder.bytes_written / 1e6:.1f} MB" if recorder else ""
        )
        self.progress.setVisible(exporter is not None)
        self.cancel.setVisible(exporter is not None)
        if exporter:
            self.progress.setMaximum(exporter.total)
            self.progress.setValue(exporter.done)


class PlotPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.plots = session, {name: Plot() for name in PLOTS}
        layout = QVBoxLayout(self)
        for name, plot in self.plots.items():
            plot.setMinimumSize(180, 50)
            plot.getAxis("left").setWidth(52)
            layout.addWidget(plain_label(PLOTS[name]))
            layout.addWidget(plot, 1)

    def refresh(self) -> None:
        history = self._session.statistics.history
        for name, plot in self.plots.items() if history and self.isVisible() else ():
            values = [getattr(sample, name) for sample in history]
            plot.curve.setData([sample.at for sample in history], values)
            plot.setYRange(0, max(1.2 * max(values), 1), padding=0)
