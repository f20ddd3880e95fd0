"""The Help menu."""

from evlive.viewer.qt.dialogs.help import KeysDialog, LogDialog, show_about
from evlive.viewer.qt.menus.commands import Menu
from evlive.viewer.session import Session


def fill(menu: Menu, session: Session) -> None:
    commands, window = menu.commands, menu.commands.window
    menu.add("keys", "Keys", lambda: KeysDialog(window, commands.menus).open(), "F1; ?")
    menu.add("log", "Messages so far", lambda: LogDialog(window, session.messages).open())
    menu.add("about", "About evlive", lambda: show_about(window))
