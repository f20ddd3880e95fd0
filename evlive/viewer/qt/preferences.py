"""What the window remembers between runs."""

from pathlib import Path

from PyQt6.QtCore import QByteArray, QSettings, QStandardPaths
from PyQt6.QtWidgets import QMainWindow

MAX_RECENT = 10


class Preferences:
    def __init__(self) -> None:
        self._stored = QSettings("evlive", "viewer")

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in self._stored.value("recent", [], list)]

    def add_recent(self, path: Path) -> None:
        paths = list(dict.fromkeys([path.resolve(), *self.recent]))[:MAX_RECENT]
        self._stored.setValue("recent", list(map(str, paths)))

    @property
    def save_folder(self) -> Path:
        videos = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.MoviesLocation)
        return Path(self._stored.value("save_folder", str(Path(videos, "evlive")), str))

    @property
    def mode(self) -> str:
        return str(self._stored.value("mode", "", str))

    def restore(self, window: QMainWindow) -> None:
        window.restoreGeometry(self._stored.value("geometry", QByteArray(), QByteArray))
        window.restoreState(self._stored.value("docks", QByteArray(), QByteArray))

    def store(self, window: QMainWindow, mode: str, save_folder: Path) -> None:
        values = {
            "geometry": window.saveGeometry(),
            "docks": window.saveState(),
            "mode": mode,
            "save_folder": str(save_folder),
        }
        for key, value in values.items():
            self._stored.setValue(key, value)
        self._stored.sync()
