"""The window's commands by name. Each knows when it is ticked and when it can be used."""

from collections.abc import Callable
from dataclasses import dataclass

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMainWindow, QMenu

Condition = Callable[[], object]


class Commands:
    def __init__(self, window: QMainWindow, after_each: Callable[[], None]) -> None:
        self.window = window
        self.after_each = after_each
        self.menus: dict[str, QMenu] = {}
        self.actions: dict[str, QAction] = {}
        self.followers: list[Callable[[], None]] = []

    def __getitem__(self, name: str) -> QAction:
        return self.actions[name]

    def menu(self, title: str) -> "Menu":
        menu, bar = QMenu(f"&{title}", self.window), self.window.menuBar()
        assert bar
        bar.addMenu(menu)
        self.menus[title] = menu
        return Menu(self, menu)

    def refresh(self) -> None:
        for follow in self.followers:
            follow()


@dataclass(frozen=True)
class Menu:
    commands: Commands
    widget: QMenu

    def add(
        self,
        name: str,
        text: str,
        act: Callable[[], object],
        keys: str = "",
        tip: str = "",
        ticked: Condition | None = None,
        usable: Condition | None = None,
    ) -> QAction:
        """`name` is also its icon's, if it has a button. `keys` are separated by semicolons."""
        commands = self.commands
        action = commands.actions[name] = QAction(text, commands.window)
        action.setData(name)
        action.setShortcuts(QKeySequence.listFromString(keys) if keys else [])
        tip = tip or text.rstrip("…")
        action.setToolTip(f"{tip} ({action.shortcut().toString()})" if keys else tip)
        action.triggered.connect(lambda: (act(), commands.after_each()))
        self.widget.addAction(action)
        commands.window.addAction(action)  # so that its key works while the menus are hidden
        if ticked:
            action.setCheckable(True)
            commands.followers.append(lambda: action.setChecked(bool(ticked())))
        if usable:
            commands.followers.append(lambda: action.setEnabled(bool(usable())))
        return action

    def submenu(self, title: str) -> "Menu":
        menu = QMenu(title, self.widget)
        self.widget.addMenu(menu)
        return Menu(self.commands, menu)

    def separate(self) -> None:
        self.widget.addSeparator()
