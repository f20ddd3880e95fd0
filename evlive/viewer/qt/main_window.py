"""The main window: it lays the panels out, and keeps them in step with the session."""

from pathlib import Path

from PyQt6.QtCore import QEvent, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QKeySequence
from PyQt6.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QScrollArea,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from evlive.source import Source
from evlive.viewer.qt.camera_panel import CameraPanel
from evlive.viewer.qt.compare import MODES, CompareView
from evlive.viewer.qt.menus import Menus
from evlive.viewer.qt.messages import Banner, Welcome
from evlive.viewer.qt.preferences import Preferences
from evlive.viewer.qt.status import PlotPanel, StatusLine
from evlive.viewer.qt.transport import Transport
from evlive.viewer.qt.view_bar import ViewBar
from evlive.viewer.qt.widgets import Plot
from evlive.viewer.session import Session

REFRESH_MS, SAMPLE_MS, CAMERAS_MS = 100, 500, 2000
FLIP_KEY = Qt.Key.Key_F


class MainWindow(QMainWindow):
    woken = pyqtSignal()  # emitted by other threads

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self._preferences = session, Preferences()
        self._source: Source | None = None
        session.saving.folder = self._preferences.save_folder
        self.compare, self.view_bar, self.banner = CompareView(), ViewBar(session), Banner(session)
        self.status, self.plots, self.camera_panel = (
            StatusLine(session),
            PlotPanel(session),
            CameraPanel(session),
        )
        self.menus = menus = Menus(self, session, self.compare, self._preferences)
        self.transport = Transport(session, [menus.back, menus.play, menus.forward, menus.loop])
        self.welcome = Welcome([menus.open, menus.davis, menus.simulated])
        self.view_bar.add_buttons([*menus.modes.values(), menus.withhold, menus.record])
        self._lay_out()
        self.view_bar.tone_changed.connect(self.compare.set_tone)
        self.compare.painted.connect(session.painted)
        self.compare.pointed.connect(self.status.pointer.setText)
        self.woken.connect(self._collect, Qt.ConnectionType.QueuedConnection)
        session.wake_with(self.woken.emit)
        self._timers = [QTimer(self) for _ in range(3)]
        ticks = {
            REFRESH_MS: self.refresh,
            SAMPLE_MS: self._sample,
            CAMERAS_MS: session.look_for_cameras,
        }
        for timer, (milliseconds, tick) in zip(self._timers, ticks.items(), strict=True):
            timer.timeout.connect(tick)
            timer.start(milliseconds)
        self._follow_theme()
        self.refresh()

    def _lay_out(self) -> None:
        self._pages, centre = QStackedWidget(), QWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.compare)
        column = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for widget in self.view_bar, self.banner, self._pages, self.transport:
            column.addWidget(widget, stretch=widget is self._pages)
        self.setCentralWidget(centre)
        self.setStatusBar(self.status)
        self._add_dock("Camera settings", "Camera", "C", self.camera_panel)
        self._add_dock("Plots", "View", "P", self.plots)
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setWindowTitle("evlive")
        self.resize(1280, 680)
        self._preferences.restore(self)
        if self._preferences.mode in MODES:
            self.compare.set_mode(self._preferences.mode)

    def _add_dock(self, title: str, menu: str, key: str, panel: QWidget) -> None:
        dock, scroller = QDockWidget(title, self), QScrollArea()
        scroller.setWidget(panel)
        scroller.setWidgetResizable(True)
        scroller.setFrameShape(QScrollArea.Shape.NoFrame)
        scroller.setMinimumWidth(panel.minimumSizeHint().width() + 20)
        dock.setObjectName(title)
        dock.setWidget(scroller)
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
        dock.hide()
        toggle = dock.toggleViewAction()
        assert toggle
        toggle.setShortcut(QKeySequence(key))
        toggle.setToolTip(f"Show or hide this panel ({key})")
        self.menus.menus[menu].addAction(toggle)

    def _collect(self) -> None:
        if shown := self.session.poll():
            self.compare.present(shown)
            self._pages.setCurrentWidget(self.compare)

    def refresh(self) -> None:
        self._collect()
        session = self.session
        if (source := session.source) and source is not self._source:
            self._source = source
            self.setWindowTitle(f"{source.info.label.replace('[*]', '[*][*]')} - evlive")
            if session.recording:
                self._preferences.add_recent(session.recording.path)
        if session.wish.origin is None:
            self._pages.setCurrentWidget(self.welcome)
        self.welcome.refresh(session.wish.origin is not None)
        for panel in (
            self.menus,
            self.view_bar,
            self.banner,
            self.transport,
            self.status,
            self.camera_panel,
        ):
            panel.refresh()

    def _sample(self) -> None:
        self.session.sample()
        self.plots.refresh()

    def _follow_theme(self) -> None:
        for plot in self.findChildren(Plot):
            plot.follow_theme(self.palette())

    def changeEvent(self, event: QEvent | None) -> None:
        if event and event.type() == QEvent.Type.PaletteChange:
            self._follow_theme()
        elif event and event.type() == QEvent.Type.ActivationChange:
            self.compare.set_flipped(False)  # the key's release may go to another window
        super().changeEvent(event)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        self._flip_on(event, True)

    def keyReleaseEvent(self, event: QKeyEvent | None) -> None:
        self._flip_on(event, False)

    def _flip_on(self, event: QKeyEvent | None, pressed: bool) -> None:
        if event and event.key() == FLIP_KEY and not event.isAutoRepeat():
            self.compare.set_flipped(pressed)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_file(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (path := _dropped_file(event)):
            self.session.open(path)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        for timer in self._timers:
            timer.stop()
        self._preferences.store(self, self.compare.mode, self.session.saving.folder)
        self.session.close()
        super().closeEvent(event)


def _dropped_file(event: QDropEvent) -> Path | None:
    data = event.mimeData()
    return next(
        (Path(url.toLocalFile()) for url in (data.urls() if data else ()) if url.isLocalFile()),
        None,
    )
