"""Small pieces that several panels use."""

from collections.abc import Callable
from pathlib import Path

import pyqtgraph as pg
from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QAction, QPalette
from PyQt6.QtWidgets import QFileDialog, QLabel, QSizePolicy, QToolButton, QWidget


def plain_label(text: str = "", elastic: bool = False) -> QLabel:
    """Names of files and cameras must never be taken for markup.

    An elastic one never widens the window.
    """
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    if elastic:
        label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def menu_text(name: str) -> str:
    return name.replace("&", "&&").replace("\t", " ")


def button_for(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button


def ask_for_path(
    parent: QWidget,
    title: str,
    then: Callable[[Path], object],
    start: Path,
    filters: dict[str, str] | None = None,
    save: bool = False,
) -> None:
    """Open a dialog and return at once.

    `filters` maps names to suffixes; without any, it asks for a folder.
    """
    dialog = QFileDialog(parent, title, str(start))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if filters is None:
        dialog.setFileMode(QFileDialog.FileMode.Directory)
    elif save:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(filters)
        dialog.setDefaultSuffix(next(iter(filters.values())))
        dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(filters[name]))
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.setNameFilters([*filters, "All files (*)"])
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.open()


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A filled curve in the system's colours."""

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.hideAxis("bottom")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.curve = self.plot(fillLevel=0)

    def sizeHint(self) -> QSize:
        return QSize(240, 60)

    def follow_theme(self, palette: QPalette) -> None:
        self.setBackground(palette.color(QPalette.ColorRole.Base))
        line = palette.color(QPalette.ColorRole.Highlight)
        self.curve.setPen(line)
        line.setAlpha(90)
        self.curve.setFillBrush(line)
        self.getAxis("left").setTextPen(palette.color(QPalette.ColorRole.WindowText))
