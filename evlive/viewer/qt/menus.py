"""The menus, from left to right."""

from functools import partial
from pathlib import Path

from PyQt6.QtGui import QAction

from evlive.cameras.choice import SIMULATED
from evlive.models.catalogue import DEFAULT_SCALE, SCALES
from evlive.recordings.formats import SUFFIXES
from evlive.viewer.display_state import LAYOUTS
from evlive.viewer.qt.commands import Menu
from evlive.viewer.qt.dialogs.export import ExportDialog
from evlive.viewer.qt.dialogs.help import KeysDialog, LogDialog, show_about
from evlive.viewer.qt.dialogs.paths import ask_for_file, ask_for_folder
from evlive.viewer.qt.preferences import Preferences
from evlive.viewer.qt.theme import THEMES, apply_theme
from evlive.viewer.qt.widgets import menu_text
from evlive.viewer.session import Session
from evlive.viewer.viewport import ZOOM_STEP
from evlive.viewer.views import View, all_views

CALIBRATIONS = "Calibrations (*.json *.yaml *.yml *.xml)"
RECORDINGS = f"Recordings ({' '.join(f'*{each}' for each in SUFFIXES)})"


def fill_file(menu: Menu, session: Session, preferences: Preferences) -> None:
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


def fill_view(menu: Menu, session: Session, preferences: Preferences) -> None:
    display = session.display
    for key, layout in enumerate(LAYOUTS, 1):
        _add_layout(menu, session, layout, str(key))
    for side, name in enumerate(("Left side", "Right side")):
        views = menu.submenu(name)
        views.widget.aboutToShow.connect(partial(_list_views, views, session, side))
    menu.separate()
    menu.add("zoom-in", "Zoom in", partial(display.viewport.zoom_by, ZOOM_STEP), "+; =")
    menu.add("zoom-out", "Zoom out", partial(display.viewport.zoom_by, 1 / ZOOM_STEP), "-")
    menu.add("fit", "Fit to the window", display.viewport.fit, "0")
    menu.separate()
    menu.add(
        "loupe",
        "Loupe",
        display.loupe.toggle,
        "Z",
        "Loupe: the same few pixels in every view",
        ticked=lambda: display.loupe.is_on,
    )
    menu.add(
        "levels",
        "Automatic levels",
        display.tone.toggle_automatic,
        "A",
        "Automatic levels: brighten a dark source, on both sides alike",
        ticked=lambda: display.tone.automatic,
    )
    menu.separate()
    themes = menu.submenu("Theme")
    for theme in THEMES:
        _add_theme(themes, preferences, theme)


def _add_layout(menu: Menu, session: Session, layout: str, key: str) -> None:
    display = session.display
    name = layout.lower().replace(" ", "-")
    choose = partial(setattr, display, "layout", layout)
    menu.add(name, layout, choose, key, ticked=lambda: display.layout == layout)


def _add_theme(menu: Menu, preferences: Preferences, theme: str) -> None:
    def choose() -> None:
        preferences.theme = theme
        apply_theme(theme)

    menu.add(theme.lower(), theme, choose, ticked=lambda: preferences.theme == theme)


def _list_views(menu: Menu, session: Session, side: int) -> None:
    menu.widget.clear()
    for view in all_views(session.tuning.used_views):
        action = QAction(menu_text(view.title), menu.widget)
        action.setCheckable(True)
        action.setChecked(view == session.pipeline.request.views[side])
        action.triggered.connect(lambda _, view=view: session.tuning.show(side, view))
        menu.widget.addAction(action)


def fill_model(menu: Menu, session: Session) -> None:
    window, pipeline, tuning = menu.commands.window, session.pipeline, session.tuning

    def show_model(folder: Path) -> None:
        tuning.show(1, View.of_model(str(folder)))

    for scale in SCALES:
        _add_scale(menu, session, scale)
    menu.add(
        "withhold",
        "Withhold events",
        partial(tuning.toggle, "use_events"),
        "E",
        ticked=lambda: not pipeline.request.config.use_events,
    )
    menu.add(
        "open-model",
        "Open a model's folder…",
        lambda: ask_for_folder(window, "Open a model", show_model, Path.cwd()),
    )
    menu.separate()
    menu.add(
        "add-calibration",
        "Add a calibration…",
        lambda: ask_for_file(
            window, "Add a calibration", tuning.add_calibration, Path.cwd(), CALIBRATIONS
        ),
    )
    menu.add(
        "remove-calibrations",
        "Remove the calibrations",
        tuning.remove_calibrations,
        usable=lambda: pipeline.request.config.calibration,
    )
    menu.add(
        "undistort",
        "Undistort",
        partial(tuning.toggle, "undistort"),
        "U",
        ticked=lambda: pipeline.request.config.undistort,
        usable=lambda: tuning.can_undistort,
    )


def _add_scale(menu: Menu, session: Session, scale: int) -> None:
    menu.add(
        f"x{scale}",
        f"Scale x{scale}",
        partial(session.tuning.configure, scale=scale),
        f"Ctrl+{scale}",
        ticked=lambda: scale == (session.pipeline.request.config.scale or DEFAULT_SCALE),
    )


def fill_play(menu: Menu, session: Session) -> None:
    pipeline, player = session.pipeline, session.player
    play = menu.add("play", "Play or pause", player.toggle_playing, "Space")
    menu.commands.followers.append(
        lambda: play.setData("pause" if pipeline.request.playing else "play")
    )
    add = partial(menu.add, usable=lambda: pipeline.recording)
    add("back", "Step back", partial(player.step, -1), "Left")
    add("forward", "Step forward", partial(player.step, 1), "Right")
    add("frame-back", "Previous frame", partial(player.step, -1, whole=True), "Shift+Left")
    add("frame-forward", "Next frame", partial(player.step, 1, whole=True), "Shift+Right")
    add("start", "To the start", partial(player.seek, 0), "Home")
    add("end", "To the end", lambda: player.seek(player.last_number, pause=True), "End")
    menu.separate()
    add("slower", "Slower", partial(player.change_speed, -1), "[")
    add("faster", "Faster", partial(player.change_speed, 1), "]")
    add("loop", "Loop", player.toggle_loop, "L", ticked=lambda: pipeline.request.loop)
    add(
        "between",
        "Interpolate",
        player.toggle_between,
        "B",
        "Show interpolated frames when stepping or playing slowly",
        ticked=lambda: pipeline.request.between,
    )
    menu.separate()
    add("mark-first", "Mark the start", player.mark_first, "I")
    add("mark-last", "Mark the end", player.mark_last, "O")
    add("clear-marks", "Clear the marks", player.clear_marks, "X")


def fill_camera(menu: Menu, session: Session) -> None:
    sources, record_control = session.sources, session.record_control
    menu.add(
        "record",
        "Record",
        record_control.toggle,
        "R",
        "Start or finish recording raw data",
        ticked=lambda: record_control.recorder,
        usable=lambda: session.pipeline.capture or record_control.recorder,
    )
    menu.separate()
    menu.add("davis", "Open the DAVIS", sources.open_davis, "Ctrl+D")
    menu.add("simulated", "Open the simulated camera", partial(sources.open, camera=SIMULATED))


def fill_help(menu: Menu, session: Session) -> None:
    commands, window = menu.commands, menu.commands.window
    menu.add("keys", "Keys", lambda: KeysDialog(window, commands.menus).open(), "F1; ?")
    menu.add("log", "Messages so far", lambda: LogDialog(window, session.messages).open())
    menu.add("about", "About evlive", lambda: show_about(window))
