"""The main window: it lays the parts out, and keeps them in step with the session."""

from pathlib import Path

from PyQt6.QtCore import QEvent, QSize, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PyQt6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QVBoxLayout, QWidget

from evlive.source import Source
from evlive.viewer.qt import menus
from evlive.viewer.qt.commands import Commands, Menu
from evlive.viewer.qt.icons import icon
from evlive.viewer.qt.image_view import ImageView
from evlive.viewer.qt.loupe import LoupeTray
from evlive.viewer.qt.panels.base import SidePanel
from evlive.viewer.qt.panels.camera import CameraPanel
from evlive.viewer.qt.panels.plots import PlotPanel
from evlive.viewer.qt.panels.settings import SettingsPanel
from evlive.viewer.qt.preferences import Preferences
from evlive.viewer.qt.status_line import StatusLine
from evlive.viewer.qt.theme import apply_theme, colours
from evlive.viewer.qt.toasts import Toasts
from evlive.viewer.qt.tool_bar import ToolBar
from evlive.viewer.qt.transport import Transport
from evlive.viewer.qt.welcome import Welcome
from evlive.viewer.session import Session

REFRESH_MS, SAMPLE_MS, CAMERAS_MS = 100, 500, 2000
FIRST_SIZE, SCREEN_FRACTION = QSize(1240, 660), 0.8  # whichever is larger
FLIP_KEY = Qt.Key.Key_F


class MainWindow(QMainWindow):
    woken = pyqtSignal()  # emitted by other threads

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._preferences = Preferences()
        self._source: Source | None = None
        self._hidden_for_full_screen: list[QWidget] = []
        self._follow_theme()
        self.settings_panel = SettingsPanel(session)
        self.camera_panel = CameraPanel(session)
        self.plot_panel = PlotPanel(session)
        self.commands = Commands(self, self.refresh)
        self._fill_menus()
        self.tool_bar = ToolBar(session, self.commands)
        self.welcome = Welcome(session, self.commands)
        self.image_view = ImageView(session)
        self.loupe = LoupeTray(session)
        self.transport = Transport(session, self.commands)
        self.status = StatusLine(session)
        self._pages = QStackedWidget()
        self.toasts = Toasts(session.messages, self._pages)
        self._lay_out()
        self._connect()
        self.refresh()

    def _fill_menus(self) -> None:
        session, menu = self.session, self.commands.menu
        menus.fill_file(menu("File"), session, self._preferences)
        menus.fill_view(view_menu := menu("View"), session, self._preferences)
        menus.fill_model(menu("Model"), session)
        menus.fill_play(menu("Play"), session)
        menus.fill_camera(camera_menu := menu("Camera"), session)
        menus.fill_help(menu("Help"), session)
        self._add_panel(self.settings_panel, view_menu, "settings", "V")
        self._add_panel(self.camera_panel, camera_menu, "camera", "C")
        self._add_panel(self.plot_panel, view_menu, "plots", "P")
        view_menu.add(
            "full-screen", "Full screen", self._toggle_full_screen, "F11", ticked=self.isFullScreen
        )

    def _add_panel(self, panel: SidePanel, menu: Menu, name: str, key: str) -> None:
        def toggle() -> None:
            panel.setVisible(panel.isHidden())

        menu.add(name, panel.windowTitle(), toggle, key, ticked=lambda: not panel.isHidden())

    def _lay_out(self) -> None:
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.image_view)
        centre = QWidget()
        column = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for widget in self.tool_bar, self._pages, self.loupe, self.transport:
            column.addWidget(widget, stretch=widget is self._pages)
        self.setCentralWidget(centre)
        self.setStatusBar(self.status)
        self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self.camera_panel)
        for panel in self.settings_panel, self.plot_panel:
            self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, panel)
        self.camera_panel.hide()
        self.plot_panel.hide()
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFocus()
        self.setWindowTitle("evlive")
        self.setWindowIcon(icon("logo", colours().accent))
        room = screen.availableSize() if (screen := self.screen()) else FIRST_SIZE
        self.resize(FIRST_SIZE.expandedTo(room * SCREEN_FRACTION))
        self._preferences.restore(self, self.session)
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowFullScreen)

    def _connect(self) -> None:
        session = self.session
        self.image_view.painted.connect(session.status.note_painted)
        self.image_view.moved.connect(self.refresh)
        self.woken.connect(self._collect, Qt.ConnectionType.QueuedConnection)
        session.pipeline.mailbox.wake = self.woken.emit
        if hints := QApplication.styleHints():
            hints.colorSchemeChanged.connect(self._follow_theme)
        ticks = {
            REFRESH_MS: self.refresh,
            SAMPLE_MS: session.status.sample,
            CAMERAS_MS: session.sources.look_for_cameras,
        }
        self._timers = [QTimer(self) for _ in ticks]
        for timer, (milliseconds, tick) in zip(self._timers, ticks.items(), strict=True):
            timer.timeout.connect(tick)
            timer.start(milliseconds)

    def _collect(self) -> None:
        """All that must follow each picture, and no more."""
        self.session.poll()
        self._pages.setCurrentWidget(
            self.image_view if self.session.pipeline.has_picture else self.welcome
        )
        self.image_view.refresh()
        self.loupe.refresh()
        self.transport.follow_position()

    def refresh(self) -> None:
        self._collect()
        self._follow_source()
        panels = self.settings_panel, self.camera_panel, self.plot_panel
        for part in self.commands, self.tool_bar, self.welcome, self.transport, self.status:
            part.refresh()
        for panel in filter(QWidget.isVisible, panels):
            panel.refresh()
        self.toasts.refresh()

    def _follow_source(self) -> None:
        pipeline = self.session.pipeline
        if (source := pipeline.source) and source is not self._source:
            self._source = source
            self.setWindowTitle(f"{source.info.label.replace('[*]', '[*][*]')} - evlive")
            if pipeline.recording:
                self._preferences.add_recent(pipeline.recording.path)

    def _follow_theme(self) -> None:
        apply_theme(self._preferences.theme)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _follow_full_screen(self, is_on: bool) -> None:
        """Only the pictures, the loupe and the transport stay."""
        for widget in self._hidden_for_full_screen:
            widget.show()
        chrome = self.menuBar(), self.tool_bar, self.status, *self.findChildren(SidePanel)
        shown: list[QWidget] = [each for each in chrome if each and not each.isHidden()]
        self._hidden_for_full_screen = shown if is_on else []
        for widget in self._hidden_for_full_screen:
            widget.hide()
        if is_on:
            self.session.messages.report("Escape leaves full screen")

    def changeEvent(self, event: QEvent | None) -> None:
        if event and event.type() == QEvent.Type.ActivationChange:
            self.session.display.flipped = False  # the key's release may go to another window
        elif event and event.type() == QEvent.Type.WindowStateChange and self.isVisible():
            self._follow_full_screen(self.isFullScreen())
        super().changeEvent(event)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() == Qt.Key.Key_Escape:
            self.session.messages.dismiss()
            self.setWindowState(self.windowState() & ~Qt.WindowState.WindowFullScreen)
        self._flip_on(event, True)

    def keyReleaseEvent(self, event: QKeyEvent | None) -> None:
        self._flip_on(event, False)

    def _flip_on(self, event: QKeyEvent | None, pressed: bool) -> None:
        if event and event.key() == FLIP_KEY and not event.isAutoRepeat():
            self.session.display.flipped = pressed
            self.refresh()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_path(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (path := _dropped_path(event)):
            self.session.sources.open(path)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        for timer in self._timers:
            timer.stop()
        self._follow_full_screen(False)
        self._preferences.store(self, self.session)
        self.session.close()
        super().closeEvent(event)


def _dropped_path(event: QDropEvent) -> Path | None:
    data = event.mimeData()
    return next(
        (Path(url.toLocalFile()) for url in (data.urls() if data else ()) if url.isLocalFile()),
        None,
    )
