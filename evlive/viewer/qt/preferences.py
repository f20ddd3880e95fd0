"""What the window remembers between runs. Nothing in the file can keep it from opening."""

import os
from pathlib import Path

from PyQt6.QtCore import QByteArray, QSettings, QStandardPaths
from PyQt6.QtWidgets import QMainWindow

from evlive.viewer.display_state import LAYOUTS
from evlive.viewer.qt.theme import SYSTEM, THEMES
from evlive.viewer.session import Session

MAX_RECENT = 10


class Preferences:
    def __init__(self) -> None:
        self._stored = QSettings("evlive", "viewer")

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in self._parts("recent")]

    def add_recent(self, path: Path) -> None:
        paths = list(dict.fromkeys([path.resolve(), *self.recent]))[:MAX_RECENT]
        self._stored.setValue("recent", list(map(str, paths)))

    @property
    def theme(self) -> str:
        return next((each for each in self._parts("theme") if each in THEMES), SYSTEM)

    @theme.setter
    def theme(self, name: str) -> None:
        self._stored.setValue("theme", name)

    def restore(self, window: QMainWindow, session: Session) -> None:
        for key, restore in ("geometry", window.restoreGeometry), ("docks", window.restoreState):
            if isinstance(state := self._stored.value(key), QByteArray):
                restore(state)
        display = session.display
        display.layout = next(
            (each for each in self._parts("mode") if each in LAYOUTS), display.layout
        )
        display.tone.automatic = self._parts("levels") != ["off"]
        session.names.folder = self._save_folder

    def store(self, window: QMainWindow, session: Session) -> None:
        values = {
            "geometry": window.saveGeometry(),
            "docks": window.saveState(),
            "mode": session.display.layout,
            "levels": "automatic" if session.display.tone.automatic else "off",
            "save_folder": str(session.names.folder),
        }
        for key, value in values.items():
            self._stored.setValue(key, value)
        self._stored.sync()

    @property
    def _save_folder(self) -> Path:
        if not (parts := self._parts("save_folder")):
            videos = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.MoviesLocation)
            return Path(videos, "evlive")
        # Qt has dropped any space after a comma; the disk knows whether there was one.
        spellings = [Path(comma.join(parts)).expanduser() for comma in (", ", ",")]
        return max(spellings, key=lambda path: sum(map(os.path.isdir, [path, *path.parents])))

    def _parts(self, key: str) -> list[str]:
        """Qt reads a text with a comma and no quotes as a list."""
        value = self._stored.value(key)
        parts = value if isinstance(value, list) else [value]
        return [each for each in parts if isinstance(each, str) and each and "\0" not in each]
