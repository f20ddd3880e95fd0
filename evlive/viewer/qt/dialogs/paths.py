"""Asks for a file or a folder."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFileDialog, QWidget

Then = Callable[[Path], object]


def ask_for_file(parent: QWidget, title: str, then: Then, start: Path, kinds: str) -> None:
    dialog = _dialog(parent, title, then, start)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.setNameFilters([kinds, "All files (*)"])
    dialog.open()


def ask_for_folder(parent: QWidget, title: str, then: Then, start: Path) -> None:
    dialog = _dialog(parent, title, then, start)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.open()


def ask_for_name(
    parent: QWidget, title: str, then: Then, suggestion: Path, confirm: bool = True
) -> None:
    """With `confirm`, the user is asked before a file that exists is given."""
    dialog = _dialog(parent, title, then, suggestion.parent)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not confirm)
    dialog.setDefaultSuffix(suggestion.suffix)
    dialog.selectFile(suggestion.name)
    dialog.open()


def _dialog(parent: QWidget, title: str, then: Then, start: Path) -> QFileDialog:
    nearest = next((each for each in (start, *start.parents) if each.is_dir()), Path.cwd())
    dialog = QFileDialog(parent, title, str(nearest))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    return dialog
