"""A form for options of the configuration, made from their declarations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFormLayout, QLineEdit, QWidget

from evlive.config import OPTIONS, Config, Option
from evlive.viewer.qt.widgets import DropDown, Switch

AUTOMATIC = "Automatic"


class OptionsForm(QWidget):
    def __init__(self, names: Sequence[str], config: Config, changed: Callable[[], object]) -> None:
        super().__init__()
        self._config = config
        self._changed = changed
        self._getters: dict[str, Callable[[], Any]] = {}
        self.controls: dict[str, QWidget] = {}
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setSpacing(9)
        for option in sorted((OPTIONS[name] for name in names), key=lambda each: each.is_switch):
            value = getattr(config, option.name)
            if option.is_switch:
                form.addRow(control := self._switch(option, value))
            else:
                make = self._list if option.type.choices else self._field
                form.addRow(option.title, control := make(option, value))
            control.setToolTip(option.tip)
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            self.controls[option.name] = control

    def config(self) -> Config:
        """Raises an EvliveError for a value that is wrong."""
        return replace(self._config, **{name: get() for name, get in self._getters.items()})

    def _switch(self, option: Option, value: bool) -> QWidget:
        switch = Switch(option.title, self._changed)
        switch.setChecked(value)
        self._getters[option.name] = switch.isChecked
        return switch

    def _list(self, option: Option, value: Any) -> QWidget:
        others = {str(each): each for each in option.type.choices if each != option.default}
        values = {AUTOMATIC: option.default} | others

        def choose(text: str) -> None:
            choice.show_text(text)
            self._changed()

        choice = DropDown(lambda: [(text, partial(choose, text)) for text in values])
        choice.show_text(AUTOMATIC if value == option.default else str(value))
        self._getters[option.name] = lambda: values[choice.text()]
        return choice

    def _field(self, option: Option, value: Any) -> QWidget:
        field = QLineEdit("" if value is None else f"{value:g}")
        field.setObjectName("field")
        field.setPlaceholderText(AUTOMATIC)
        field.textEdited.connect(lambda _: self._changed())
        self._getters[option.name] = lambda: (
            option.parsed(field.text(), option.title) if field.text().strip() else None
        )
        return field
