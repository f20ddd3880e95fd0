"""The status line: what is running and how well, the cursor's reading, and an export's progress."""

import html

from PyQt6.QtWidgets import QProgressBar, QStatusBar

from evlive.viewer.qt.widgets import Button, plain_label
from evlive.viewer.session import Session


class StatusLine(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.running = plain_label(role="muted", elastic=True)
        self.pointer = plain_label()
        self.exporting = plain_label()
        self.progress = QProgressBar()
        self.cancel = Button("Cancel", session.exports.cancel, "link")
        self.figures = plain_label(role="muted")
        self.figures.setToolTip("Latency runs from a frame's arrival to its paint.")
        self.progress.setFixedWidth(120)
        self.progress.setTextVisible(False)
        self.setSizeGripEnabled(False)
        self.addWidget(self.running, 1)
        for widget in self.pointer, self.exporting, self.progress, self.cancel, self.figures:
            self.addPermanentWidget(widget)

    def refresh(self) -> None:
        status, exporter = self._session.status, self._session.exports.exporter
        self.running.setText(status.describe_loading() or status.describe_running())
        why = status.why_this_backend
        self.running.setToolTip(why and f"<p>{html.escape(why)}</p>")
        self.figures.setText(status.describe_figures())
        self.pointer.setText(self._session.display.describe_cursor())
        for widget in self.exporting, self.progress, self.cancel:
            widget.setVisible(exporter is not None)
        if exporter:
            self.exporting.setText(f"Exporting {exporter.done} of {exporter.total}")
            self.progress.setMaximum(exporter.total)
            self.progress.setValue(exporter.done)
