"""The File menu."""

from functools import partial
from pathlib import Path

from evlive.recordings.formats import SUFFIXES
from evlive.viewer.qt.dialogs.export import ExportDialog
from evlive.viewer.qt.dialogs.paths import ask_for_file, ask_for_folder
from evlive.viewer.qt.menus.commands import Menu
from evlive.viewer.qt.preferences import Preferences
from evlive.viewer.qt.widgets import menu_text
from evlive.viewer.session import Session

RECORDINGS = f"Recordings ({' '.join(f'*{each}' for each in SUFFIXES)})"


def fill(menu: Menu, session: Session, preferences: Preferences) -> None:
    _add_opening(menu, session, preferences)
    menu.separate()
    _add_saving(menu, session)
    menu.separate()
    menu.add("quit", "Quit", menu.commands.window.close, "Ctrl+Q")


def _add_opening(menu: Menu, session: Session, preferences: Preferences) -> None:
    window, open_path = menu.commands.window, session.sources.open

    def last_folder() -> Path:
        return next((path.parent for path in preferences.recent), Path.cwd())

    def list_recent() -> None:
        recent.clear()
        for path in preferences.recent:
            recent.addAction(menu_text(str(path)), partial(open_path, path))

    menu.add(
        "open",
        "Open a recording…",
        lambda: ask_for_file(window, "Open a recording", open_path, last_folder(), RECORDINGS),
        "Ctrl+O",
    )
    menu.add(
        "open-folder",
        "Open a folder…",
        lambda: ask_for_folder(window, "Open a recording's folder", open_path, last_folder()),
        "Ctrl+Shift+O",
    )
    recent = menu.submenu("Open recent").widget
    recent.aboutToShow.connect(list_recent)


def _add_saving(menu: Menu, session: Session) -> None:
    window, pipeline, names = menu.commands.window, session.pipeline, session.names

    def has_picture() -> bool:
        return pipeline.has_picture

    menu.add(
        "snapshot",
        "Save a snapshot",
        session.stills.ask_for_snapshot,
        "Ctrl+S",
        "Save what is shown as a PNG",
        usable=has_picture,
    )
    menu.add(
        "strip",
        "Save a strip of all methods",
        session.stills.ask_for_strip,
        "S",
        "Save the same crop from every method, labelled, as a PNG",
        usable=has_picture,
    )
    menu.add(
        "export",
        "Export…",
        lambda: ExportDialog(window, session).open(),
        "Ctrl+E",
        "Export the marked range, or everything",
        usable=lambda: pipeline.recording and pipeline.has_picture,
    )
    keep_folder = partial(setattr, names, "folder")
    menu.add(
        "save-folder",
        "Choose where to save…",
        lambda: ask_for_folder(window, "Save into", keep_folder, names.folder),
    )
