"""The keys, the messages so far, and the version."""

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import (
    QDialog,
    QGridLayout,
    QMenu,
    QMessageBox,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

import evlive
from evlive.viewer.messages import MessageLog
from evlive.viewer.qt.widgets import Button, plain_label, row_of

GESTURES = {
    "Swap the sides": "hold F",
    "Zoom": "scroll",
    "Pan": "drag",
    "Fit to the window": "double-click",
    "Pin or free the loupe": "click",
}
COLUMNS = ("Play", "Help"), ("View", "Camera"), ("File", "Model", "On the picture")


class Sheet(QDialog):
    def __init__(self, parent: QWidget, title: str, content: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        close = Button("Close", self.accept)
        close.setDefault(True)
        column = QVBoxLayout(self)
        column.setContentsMargins(20, 10, 20, 14)
        column.setSpacing(14)
        column.addWidget(content)
        column.addLayout(row_of(None, close))


class KeysDialog(Sheet):
    """It is read from the menus, so that it cannot disagree with them."""

    def __init__(self, parent: QWidget, menus: dict[str, QMenu]) -> None:
        sections = {title: _keys_in(menu) for title, menu in menus.items()}
        sections["On the picture"] = GESTURES
        columns = row_of(spacing=36)
        for titles in COLUMNS:
            columns.addLayout(_column({title: sections[title] for title in titles}))
        content = QWidget()
        content.setLayout(columns)
        super().__init__(parent, "Keys", content)


class LogDialog(Sheet):
    def __init__(self, parent: QWidget, messages: MessageLog) -> None:
        text = QPlainTextEdit("\n".join(messages.log))
        text.setPlaceholderText("There have been no messages.")
        text.setReadOnly(True)
        text.setMinimumSize(680, 320)
        super().__init__(parent, "Messages so far", text)


def show_about(parent: QWidget) -> None:
    text = f"evlive {evlive.__version__}\nLive super-resolution for DAVIS event cameras."
    box = QMessageBox(QMessageBox.Icon.NoIcon, "About evlive", text, parent=parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def _keys_in(menu: QMenu) -> dict[str, str]:
    keys = {each.text().rstrip("…"): each.shortcut().toString() for each in menu.actions()}
    return {text: key for text, key in keys.items() if key}


def _column(sections: dict[str, dict[str, str]]) -> QGridLayout:
    grid = QGridLayout()
    grid.setVerticalSpacing(4)
    grid.setHorizontalSpacing(18)
    for title, keys in sections.items():
        grid.addWidget(plain_label(title.upper(), "section"), grid.rowCount(), 0)
        for text, key in keys.items():
            row = grid.rowCount()
            grid.addWidget(plain_label(text), row, 0)
            grid.addWidget(plain_label(key, "key"), row, 1, Qt.AlignmentFlag.AlignRight)
    grid.setRowStretch(grid.rowCount(), 1)
    return grid
