"""Every action, with its menu, shortcut and tool tip."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt6.QtGui import QAction, QActionGroup, QKeySequence
from PyQt6.QtWidgets import QMainWindow, QMenu

from evlive.calibration_files.use import CalibrationRequest
from evlive.cameras.choice import SIMULATED
from evlive.models.catalogue import DEFAULT_SCALE, SCALES
from evlive.viewer.qt.compare import MODES, CompareView
from evlive.viewer.qt.preferences import Preferences
from evlive.viewer.qt.widgets import ask_for_path, menu_text
from evlive.viewer.session import Session
from evlive.viewer.views import View

RECORDINGS = {"Recordings (*.aedat4 *.AEDAT4 *.aedat)": "aedat4"}
CALIBRATIONS = {"Calibrations (*.json *.yaml *.yml *.xml)": "json"}
EXPORTS = {
    "H.264 video (*.mp4)": "mp4",
    "Lossless video (*.mkv)": "mkv",
    "Recording with a further stream (*.aedat4)": "aedat4",
    "Folder of PNGs (*)": "",
}
ZOOM_STEP = 1.5


class Menus:
    def __init__(
        self, window: QMainWindow, session: Session, compare: CompareView, preferences: Preferences
    ) -> None:
        self._window, self._session, self._compare, self._preferences = (
            window,
            session,
            compare,
            preferences,
        )
        bar = window.menuBar()
        assert bar
        self.menus = {
            title: QMenu(f"&{title}", bar) for title in ("File", "View", "Model", "Play", "Camera")
        }
        for menu in self.menus.values():
            menu.setToolTipsVisible(True)
            bar.addMenu(menu)
        self._add_file_actions(partial(self._add, "File"))
        self._add_view_actions(partial(self._add, "View"))
        self._add_model_actions(partial(self._add, "Model"))
        self._add_play_actions(partial(self._add, "Play"))
        self._add_camera_actions(partial(self._add, "Camera"))

    def refresh(self) -> None:
        session, wish = self._session, self._session.wish
        for action in self.back, self.forward, self.loop, self.export, *self._for_recordings:
            action.setEnabled(session.recording is not None)
        self.record.setEnabled(session.camera is not None or session.saving.recorder is not None)
        self.snapshot.setEnabled(session.shown is not None)
        self.undistort.setEnabled(bool(wish.calibration.files))
        self.play.setText("Pause" if wish.playing else "Play")
        checked = {
            self.record: session.saving.recorder is not None,
            self.loop: wish.loop,
            self.withhold: not wish.with_events,
            self.undistort: wish.calibration.undistort,
            **{
                action: scale == (wish.request.scale or DEFAULT_SCALE)
                for scale, action in self.scales.items()
            },
            **{action: mode == self._compare.mode for mode, action in self.modes.items()},
        }
        for action, state in checked.items():
            action.setChecked(state)

    def _add(
        self,
        menu: str,
        text: str,
        keys: str,
        tip: str,
        act: Callable[[], object],
        checkable: bool = False,
    ) -> QAction:
        action = QAction(text, self._window)
        action.setShortcut(QKeySequence(keys))
        action.setToolTip(f"{tip} ({keys})" if keys else tip)
        action.setCheckable(checkable)
        action.triggered.connect(lambda: act())
        self.menus[menu].addAction(action)
        return action

    def _add_file_actions(self, add: Callable[..., QAction]) -> None:
        session, window = self._session, self._window
        self.open = add(
            "Open a recording…",
            "Ctrl+O",
            "Replay an .aedat4 file",
            lambda: ask_for_path(
                window, "Open a recording", session.open, self._last_folder(), RECORDINGS
            ),
        )
        self.recent = QMenu("Open recent", window)
        self.recent.aboutToShow.connect(self._list_recent)
        self.menus["File"].addMenu(self.recent)
        self.menus["File"].addSeparator()
        self.snapshot = add(
            "Save a snapshot", "Ctrl+S", "Save both sides as a PNG", session.snapshot
        )
        self.export = add(
            "Export the marked range…",
            "Ctrl+E",
            "Export between the marks, or everything",
            lambda: ask_for_path(
                window, "Export", session.export, self._last_folder(), EXPORTS, save=True
            ),
        )
        add(
            "Choose where to save…",
            "",
            "The folder for recordings and snapshots",
            lambda: ask_for_path(
                window,
                "Save into",
                partial(setattr, session.saving, "folder"),
                session.saving.folder,
            ),
        )
        self.menus["File"].addSeparator()
        add("Quit", "Ctrl+Q", "Finish any recording, and close", window.close)

    def _add_view_actions(self, add: Callable[..., QAction]) -> None:
        compare, group = self._compare, QActionGroup(self._window)
        tips = (
            "Both sides next to each other",
            "Drag a line between the two sides",
            "The right side; hold F for the left",
        )
        self.modes = {
            mode: add(mode, str(key), tip, partial(compare.set_mode, mode), checkable=True)
            for key, (mode, tip) in enumerate(zip(MODES, tips, strict=True), 1)
        }
        for action in self.modes.values():
            group.addAction(action)
        self.menus["View"].addSeparator()
        add("Zoom in", "+", "Or scroll", partial(compare.zoom, ZOOM_STEP))
        add("Zoom out", "-", "Or scroll", partial(compare.zoom, 1 / ZOOM_STEP))
        add("Fit to the window", "0", "Show the whole frame", compare.fit)
        self.menus["View"].addSeparator()

    def _add_model_actions(self, add: Callable[..., QAction]) -> None:
        session, window = self._session, self._window
        self.scales = {
            scale: add(
                f"Scale x{scale}",
                f"Ctrl+{scale}",
                "How much larger the result is",
                partial(session.set_scale, scale),
                checkable=True,
            )
            for scale in SCALES
        }
        self.withhold = add(
            "Withhold events",
            "E",
            "Give the networks frames only, to see what events add",
            lambda: session.change(with_events=not session.wish.with_events),
            checkable=True,
        )
        add(
            "Open a model's folder…",
            "",
            "Show a model that you trained",
            lambda: ask_for_path(
                window,
                "Open a model",
                lambda path: session.show(1, View("result", str(path))),
                Path.cwd(),
            ),
        )
        self.menus["Model"].addSeparator()
        add(
            "Add a calibration…",
            "",
            "A lens or sensor file",
            lambda: ask_for_path(
                window, "Add a calibration", session.add_calibration, Path.cwd(), CALIBRATIONS
            ),
        )
        add(
            "Remove the calibrations",
            "",
            "Use the camera as it is",
            lambda: session.change(calibration=CalibrationRequest()),
        )
        self.undistort = add(
            "Undistort",
            "U",
            "Rectify both sides with the lens file",
            lambda: session.change(
                calibration=replace(
                    session.wish.calibration, undistort=not session.wish.calibration.undistort
                )
            ),
            checkable=True,
        )

    def _add_play_actions(self, add: Callable[..., QAction]) -> None:
        session = self._session
        self.play = add("Pause", "Space", "Play or pause", session.toggle_playing)
        self.back = add("Back", "Left", "Step one frame back", partial(session.step, -1))
        self.forward = add("Forward", "Right", "Step one frame forward", partial(session.step, 1))
        self.loop = add(
            "Loop",
            "L",
            "Start again at the end",
            lambda: session.change(loop=not session.wish.loop),
            checkable=True,
        )
        self._for_recordings = (
            add("To the start", "Home", "Go to the first frame", partial(session.seek, 0)),
            add("Slower", "[", "Play slower", partial(session.change_speed, -1)),
            add("Faster", "]", "Play faster", partial(session.change_speed, 1)),
            add(
                "Mark the start",
                "I",
                "Start the range to export here",
                partial(session.mark, end=False),
            ),
            add(
                "Mark the end", "O", "End the range to export here", partial(session.mark, end=True)
            ),
            add(
                "Clear the marks",
                "X",
                "Export everything",
                partial(setattr, session, "marks", (None, None)),
            ),
        )

    def _add_camera_actions(self, add: Callable[..., QAction]) -> None:
        session = self._session
        self.record = add(
            "Record",
            "R",
            "Start or finish recording raw data",
            session.toggle_recording,
            checkable=True,
        )
        self.davis = add(
            "Open the DAVIS",
            "Ctrl+D",
            "Show the camera that is plugged in",
            session.open_davis,
        )
        self.simulated = add(
            "Open the simulated camera",
            "",
            "Try evlive without a camera",
            partial(session.open, camera=SIMULATED),
        )
        self.menus["Camera"].addSeparator()

    def _last_folder(self) -> Path:
        return next((path.parent for path in self._preferences.recent), Path.cwd())

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._preferences.recent:
            self.recent.addAction(menu_text(str(path)), partial(self._session.open, path))
