"""The strip above the pictures: what each side shows, and display gain and gamma."""

from collections.abc import Iterable

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QAction
from PyQt6.QtWidgets import QComboBox, QDoubleSpinBox, QHBoxLayout, QWidget

from evlive.viewer.qt.widgets import button_for, plain_label
from evlive.viewer.session import Session
from evlive.viewer.views import STANDARD_VIEWS, View, title_of


class ViewBar(QWidget):
    tone_changed = pyqtSignal(float, float)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.sides = QComboBox(), QComboBox()
        self.gain = self._spin_box(
            "Display gain, for both sides and never for an export", 1, 32, 0.5
        )
        self.gamma = self._spin_box(
            "Display gamma, for both sides and never for an export", 0.5, 3, 0.2
        )
        for side, (box, name) in enumerate(zip(self.sides, ("left", "right"), strict=True)):
            box.setToolTip(f"What the {name} side shows")
            box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            box.setMinimumWidth(120)  # so that it gives way in a small window
            box.activated.connect(
                lambda index, side=side, box=box: session.show(side, box.itemData(index))
            )
            for view in STANDARD_VIEWS:
                box.addItem(title_of(view), view)
        self._layout = layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.addWidget(self.sides[0])
        layout.addStretch()
        for widget in plain_label("Gain"), self.gain, plain_label("Gamma"), self.gamma:
            layout.addWidget(widget)
        layout.addStretch()
        layout.addWidget(self.sides[1])

    def add_buttons(self, actions: Iterable[QAction]) -> None:
        for index, action in enumerate(actions):
            self._layout.insertWidget(2 + index, button_for(action))

    def refresh(self) -> None:
        for view in self._session.wish.views:
            for box in self.sides:  # a model's folder joins the lists when it is first used
                if view not in _views_in(box):
                    box.addItem(title_of(view), view)
        for box, view in zip(self.sides, self._session.wish.views, strict=True):
            box.setCurrentIndex(_views_in(box).index(view))

    def _spin_box(self, tip: str, low: float, high: float, step: float) -> QDoubleSpinBox:
        box = QDoubleSpinBox()
        box.setToolTip(tip)
        box.setRange(low, high)
        box.setDecimals(1)
        box.setSingleStep(step)
        box.setValue(1)
        box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        box.editingFinished.connect(box.clearFocus)  # or it would keep the shortcut keys
        box.valueChanged.connect(
            lambda: self.tone_changed.emit(self.gain.value(), self.gamma.value())
        )
        return box


def _views_in(box: QComboBox) -> list[View]:
    return [box.itemData(index) for index in range(box.count())]
