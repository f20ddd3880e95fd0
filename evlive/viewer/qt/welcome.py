"""Stands in for the pictures until there are some."""

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QLabel, QProgressBar, QVBoxLayout, QWidget

from evlive.viewer.qt.commands import Commands
from evlive.viewer.qt.icons import icon
from evlive.viewer.qt.theme import colours
from evlive.viewer.qt.widgets import Button, plain_label, row_of
from evlive.viewer.session import Session

INVITATION = "Plug in a DAVIS, or drop a recording here"
FORMATS = "AEDAT 2, 3 and 4, ROS 1 and ROS 2 bags, HDF5, and text and EVREAL folders"
STEPS = 1000


class Welcome(QFrame):
    def __init__(self, session: Session, commands: Commands) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("welcome")
        self._logo = QLabel()
        self.heading = plain_label(role="heading")
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedWidth(320)
        actions = (commands[name] for name in ("open", "open-folder", "davis", "simulated"))
        self._offers = QWidget()
        self._offers.setLayout(row_of(*(Button(each.text(), each.trigger) for each in actions)))
        self._formats = plain_label(FORMATS, "muted")
        column = QVBoxLayout(self)
        column.setSpacing(14)
        column.addStretch()
        for widget in self._logo, self.heading, self._formats, self._offers, self.progress:
            column.addWidget(widget, alignment=Qt.AlignmentFlag.AlignCenter)
        column.addStretch()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        is_busy = self._session.pipeline.request.origin is not None
        fraction = self._session.pipeline.mailbox.progress
        self._logo.setPixmap(icon("logo", colours().accent).pixmap(56, 56))
        loading = self._session.status.describe_loading() or "Waiting for the first frame…"
        self.heading.setText(loading if is_busy else INVITATION)
        self._formats.setVisible(not is_busy)
        self._offers.setVisible(not is_busy)
        self.progress.setVisible(fraction is not None)
        self.progress.setMaximum(STEPS)
        self.progress.setValue(round(STEPS * (fraction or 0)))
