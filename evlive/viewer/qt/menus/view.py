"""The View menu."""

from functools import partial

from PyQt6.QtGui import QAction

from evlive.viewer.display_state import LAYOUTS
from evlive.viewer.qt.menus.commands import Menu
from evlive.viewer.qt.preferences import Preferences
from evlive.viewer.qt.theme import THEMES, apply_theme
from evlive.viewer.qt.widgets import menu_text
from evlive.viewer.session import Session
from evlive.viewer.viewport import ZOOM_STEP
from evlive.viewer.views import all_views


def fill(menu: Menu, session: Session, preferences: Preferences) -> None:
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
