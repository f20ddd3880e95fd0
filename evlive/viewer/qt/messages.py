"""Words for the user: the banner above the pictures, and the first screen."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QColor, QFont, QPainter, QPaintEvent
from PyQt6.QtWidgets import QComboBox, QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from evlive.viewer.qt.widgets import button_for, plain_label
from evlive.viewer.session import Message, Session

ERROR_TINT, ADVICE_TINT = QColor(230, 60, 60, 70), QColor(255, 176, 0, 60)
HINT = "Drop a recording here or press Ctrl+O. Scroll to zoom, drag to pan, hold F to flip."


class Banner(QWidget):
    """Always one line high, so that a message never moves the pictures."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._message: Message | None = None
        self._tint: QColor | None = None
        self.label, self.cameras, self.dismiss = (
            plain_label(elastic=True),
            QComboBox(),
            QToolButton(),
        )
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.cameras.setPlaceholderText("Choose a camera")
        self.cameras.activated.connect(self._choose_camera)
        self.dismiss.setText("Dismiss")
        self.dismiss.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.dismiss.clicked.connect(session.dismiss)
        self.setMinimumHeight(self.cameras.sizeHint().height() + 4)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 0, 6, 0)
        layout.addWidget(self.label, 1)
        layout.addWidget(self.cameras)
        layout.addWidget(self.dismiss)

    def refresh(self) -> None:
        session, message = self._session, self._session.message
        advice, error = session.advice(), message is not None and message.is_error
        lines = [
            message.text[:1].upper() + message.text[1:] if message else "",
            "" if error else advice or HINT,
        ]
        self.label.setText("  ·  ".join(filter(None, lines)))
        self.label.setWordWrap(error)  # an error is worth reading whole
        if (tint := ERROR_TINT if error else ADVICE_TINT if advice else None) is not self._tint:
            self._tint = tint
            self.update()
        self.dismiss.setVisible(message is not None)
        self.cameras.setVisible(bool(message and message.cameras))
        if message is not self._message:
            self._message = message
            self.cameras.clear()
            self.cameras.addItems(message.cameras if message else ())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        # A style sheet would cut the banner off from changes of theme.
        if self._tint:
            QPainter(self).fillRect(self.rect(), self._tint)

    def _choose_camera(self) -> None:
        if self._message:
            self._session.open(self._message.path, self.cameras.currentText())


class Welcome(QWidget):
    """Stands in for the pictures until there are some."""

    def __init__(self, actions: list[QAction]) -> None:
        super().__init__()
        self.heading = plain_label()
        self.heading.setFont(QFont(self.font().family(), 18))
        layout = QVBoxLayout(self)
        layout.addStretch()
        for widget in self.heading, *map(button_for, actions):
            layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignCenter)
        layout.addStretch()

    def refresh(self, loading: bool) -> None:
        self.heading.setText(
            "Loading…" if loading else "Plug in a DAVIS, or drop an .aedat4 recording here"
        )
