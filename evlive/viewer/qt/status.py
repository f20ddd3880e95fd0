"""What is running and how well: the status line, and the dock with its plots."""

import html

from PyQt6.QtWidgets import QProgressBar, QPushButton, QStatusBar, QVBoxLayout, QWidget

from evlive.viewer.qt.widgets import Plot, plain_label
from evlive.viewer.session import Session

PLOTS = {
    "frames_per_second": "Frames a second",
    "latency_ms": "Latency, ms",
    "megaevents_per_second": "Million events a second",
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
        layout.setSpacing(2)
        for name, plot in self.plots.items():
            plot.setMinimumSize(180, 50)
            plot.getAxis("left").setWidth(40)
            layout.addWidget(plain_label(PLOTS[name]))
            layout.addWidget(plot, 1)

    def refresh(self) -> None:
        history = self._session.statistics.history
        for name, plot in self.plots.items() if history and self.isVisible() else ():
            values = [getattr(sample, name) for sample in history]
            plot.curve.setData([sample.at for sample in history], values)
            top = float(f"{max(1.1 * max(values), 0.01):.2g}")
            plot.setYRange(0, top, padding=0.25)
            plot.getAxis("left").setTicks([[(0, "0"), (top, f"{top:g}")]])
