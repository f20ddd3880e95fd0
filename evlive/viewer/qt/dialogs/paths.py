"""Asks for a file or a folder."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QFileDialog, QHeaderView, QToolButton, QWidget

from evlive.viewer.qt.icons import icon
from evlive.viewer.qt.theme import colours

ARROWS = {"backButton": "back", "forwardButton": "forward", "toParentButton": "up"}
DIALOG_SIZE = QSize(820, 480)

Then = Callable[[Path], object]


def ask_for_file(parent: QWidget, title: str, then: Then, start: Path, kinds: str) -> None:
    dialog = _dialog(parent, title, then, start)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.setNameFilters([kinds, "All files (*)"])
    _open(dialog)


def ask_for_folder(parent: QWidget, title: str, then: Then, start: Path) -> None:
    dialog = _dialog(parent, title, then, start)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    _open(dialog)


def ask_for_name(
    parent: QWidget, title: str, then: Then, suggestion: Path, confirm: bool = True
) -> None:
    """With `confirm`, the user is asked before a file that exists is given."""
    dialog = _dialog(parent, title, then, suggestion.parent)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not confirm)
    dialog.setDefaultSuffix(suggestion.suffix)
    dialog.selectFile(suggestion.name)
    _open(dialog)


def _dialog(parent: QWidget, title: str, then: Then, start: Path) -> QFileDialog:
    nearest = next((each for each in (start, *start.parents) if each.is_dir()), Path.cwd())
    dialog = QFileDialog(parent, title, str(nearest))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    return dialog


def _open(dialog: QFileDialog) -> None:
    """Where the desktop has no dialog, Qt's own has black arrows and narrow columns."""
    dialog.resize(DIALOG_SIZE)
    dialog.open()
    for button in dialog.findChildren(QToolButton):
        if arrow := ARROWS.get(button.objectName()):
            button.setIcon(icon(arrow, colours().text))
    for header in dialog.findChildren(QHeaderView):
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
