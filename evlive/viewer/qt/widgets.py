"""Small pieces that several panels use. None of them keeps the keyboard from the shortcuts."""

from collections.abc import Callable, Iterable
from functools import partial

from PyQt6.QtCore import QEvent, QPointF, QRectF, QSignalBlocker, QSize, Qt
from PyQt6.QtGui import QAction, QColor, QImage, QKeyEvent, QPainter, QPaintEvent, QWheelEvent
from PyQt6.QtWidgets import (
    QAbstractButton,
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QStyle,
    QStyleOptionButton,
    QStylePainter,
    QToolButton,
    QWidget,
)

from evlive.packets import Array
from evlive.viewer.qt.icons import paint_icon
from evlive.viewer.qt.theme import ON_PLATE, colours

ICON_SIDE = 18
NO_FOCUS = Qt.FocusPolicy.NoFocus


class ElidedLabel(QLabel):
    """It never widens the window."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        room = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, room.width())
        with QPainter(self) as painter:
            painter.drawText(room, self.alignment(), text)


def plain_label(text: str = "", role: str = "", elastic: bool = False) -> QLabel:
    """Names of files and cameras must never be taken for markup. `role` picks its style."""
    label = ElidedLabel() if elastic else QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setObjectName(role)
    label.setIndent(0)
    return label


def menu_text(name: str) -> str:
    return name.replace("&", "&&").replace("\t", " ")


def divider() -> QFrame:
    line = QFrame()
    line.setObjectName("divider")
    line.setFixedSize(1, 18)
    return line


def row_of(*parts: QWidget | int | None, spacing: int = 6) -> QHBoxLayout:
    """A number is a gap of that width, and None one that takes the spare room."""
    row = QHBoxLayout()
    row.setContentsMargins(0, 0, 0, 0)
    row.setSpacing(spacing)
    for part in parts:
        if isinstance(part, QWidget):
            row.addWidget(part)
        elif part is None:
            row.addStretch(1)
        else:
            row.addSpacing(part)
    return row


def paint_pixels(painter: QPainter, box: QRectF, pixels: Array) -> None:
    """Grey or BGR, and contiguous."""
    kind = QImage.Format.Format_Grayscale8 if pixels.ndim == 2 else QImage.Format.Format_BGR888
    height, width = pixels.shape[:2]
    painter.drawImage(box, QImage(pixels.data, width, height, pixels.strides[0], kind))  # type: ignore[call-overload]


class IconButton(QToolButton):
    """The icon is the one that its action names in `data`."""

    def __init__(self, action: QAction, role: str = "") -> None:
        super().__init__()
        self._action = action
        self.setDefaultAction(action)
        self.setObjectName(role)
        self.setFocusPolicy(NO_FOCUS)
        self.setFixedSize(QSize(32, 32) if role else QSize(28, 28))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        theme, name = colours(), self._action.data()
        active = theme.danger if name == "record" else theme.accent
        colour = theme.faint if not self.isEnabled() else active if self.isChecked() else theme.text
        whole = QRectF(self.rect())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            resting = theme.field if self.objectName() else ""
            hovered = theme.hover if self.underMouse() and self.isEnabled() else resting
            if fill := theme.selected if self.isChecked() or self.isDown() else hovered:
                radius = whole.height() / 2 if self.objectName() else 5
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(fill))
                painter.drawRoundedRect(whole, radius, radius)
            inset = (whole.width() - ICON_SIDE) / 2
            paint_icon(painter, name, whole.adjusted(inset, inset, -inset, -inset), colour)


def icon_button(name: str, tip: str, act: Callable[[], object]) -> IconButton:
    """For what is in no menu."""
    action = QAction(tip)
    action.setData(name)
    action.triggered.connect(lambda: act())
    return IconButton(action)


class Button(QPushButton):
    def __init__(self, text: str, act: Callable[[], object], role: str = "") -> None:
        super().__init__(menu_text(text))
        self.setObjectName(role)
        self.setFocusPolicy(NO_FOCUS)
        self.setAutoDefault(False)
        self.clicked.connect(lambda: act())


class DropDown(QPushButton):
    """A drop-down list, which asks for its entries each time that it opens."""

    def __init__(
        self, entries: Callable[[], Iterable[tuple[str, Callable[[], object]]]], tip: str = ""
    ) -> None:
        super().__init__()
        self._entries = entries
        self.list = QMenu(self)
        self.list.aboutToShow.connect(self._fill)
        self.setMenu(self.list)
        self.setToolTip(tip)
        self.setFocusPolicy(NO_FOCUS)
        self.setAutoDefault(False)

    def show_text(self, text: str) -> None:
        self.setText(menu_text(text))

    def sizeHint(self) -> QSize:
        text = self.fontMetrics().size(Qt.TextFlag.TextShowMnemonic, self.text())
        return QSize(text.width() + 36, text.height() + 11)

    def minimumSizeHint(self) -> QSize:
        return QSize(60, self.sizeHint().height())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        """Styles would indent the text and draw the arrow each in their own way."""
        theme = colours()
        ink = ON_PLATE.name() if self.objectName() == "plate" else theme.text
        ink = ink if self.isEnabled() else theme.faint
        option = QStyleOptionButton()
        self.initStyleOption(option)
        option.text = ""
        room = self.rect().adjusted(9, 0, -22, 0)
        flags = Qt.TextFlag.TextShowMnemonic
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, room.width(), flags
        )
        with QStylePainter(self) as painter:
            painter.drawControl(QStyle.ControlElement.CE_PushButton, option)
            painter.setPen(QColor(ink))
            painter.drawText(room, flags | Qt.AlignmentFlag.AlignVCenter, text)
            paint_icon(
                painter, "down", QRectF(room.right() + 2, self.height() / 2 - 7, 14, 14), ink
            )

    def _fill(self) -> None:
        self.list.clear()
        for text, act in self._entries():
            action = QAction(menu_text(text), self.list)
            action.setCheckable(True)
            action.setChecked(action.text() == self.text())
            action.triggered.connect(lambda _, act=act: act())
            self.list.addAction(action)


def choice_of(values: dict[str, object], choose: Callable[..., object], tip: str = "") -> DropDown:
    return DropDown(lambda: [(text, partial(choose, each)) for text, each in values.items()], tip)


class Switch(QAbstractButton):
    def __init__(self, text: str, act: Callable[[], object] = lambda: None, tip: str = "") -> None:
        super().__init__()
        self.setText(text)
        self.setToolTip(tip)
        self.setCheckable(True)
        self.setFocusPolicy(NO_FOCUS)
        self.clicked.connect(lambda: act())

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance(self.text()) + 44, 24)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        theme = colours()
        is_lit = self.isChecked() and self.isEnabled()
        track = QRectF(self.width() - 28, self.height() / 2 - 8, 28, 16)
        knob = QPointF(track.left() + (20 if self.isChecked() else 8), track.center().y())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.text if self.isEnabled() else theme.faint))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, self.text())
            painter.setPen(QColor(theme.text) if self.hasFocus() else Qt.PenStyle.NoPen)
            resting = theme.faint if self.isEnabled() else theme.hover
            painter.setBrush(QColor(theme.accent if is_lit else resting))
            painter.drawRoundedRect(track, 8, 8)
            painter.setBrush(QColor(theme.panel))
            painter.drawEllipse(knob, 5.5, 5.5)


class Slider(QSlider):
    """Its values are whole steps of `step`."""

    def __init__(
        self, low: float, high: float, step: float, act: Callable[[float], object]
    ) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._step = step
        self.setRange(round(low / step), round(high / step))
        self.setPageStep(max(self.maximum() // 10, 1))
        self.setFocusPolicy(NO_FOCUS)
        self.valueChanged.connect(lambda steps: act(round(steps * step, 6)))

    def show_value(self, value: float) -> None:
        if not self.isSliderDown():
            with QSignalBlocker(self):
                self.setValue(round(value / self._step))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            event.ignore()  # it scrolls the panel


class NumberField(QDoubleSpinBox):
    """It has the keyboard only from a click until Enter, Escape, or a key that is no number's."""

    def __init__(
        self, low: float, high: float, act: Callable[[float], object], unit: str = ""
    ) -> None:
        super().__init__()
        self.lowest_text = ""  # shown in place of the lowest value
        self.setDecimals(3 if unit else 0)
        self.setRange(low, high)
        self.setSuffix(unit and f" {unit}")
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setKeyboardTracking(False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setMinimumWidth(44)
        self.valueChanged.connect(act)
        self.editingFinished.connect(self.clearFocus)

    def show_value(self, value: float | None) -> None:
        """None greys it out, and leaves it without a number."""
        self.setEnabled(value is not None)
        with QSignalBlocker(self):
            self.setSpecialValueText("—" if value is None else self.lowest_text)
            self.setValue(self.minimum() if value is None else value)

    def textFromValue(self, value: float) -> str:
        text = super().textFromValue(value)
        return text.rstrip("0").rstrip(self.locale().decimalPoint()) if self.decimals() else text

    def event(self, event: QEvent | None) -> bool:
        is_offer = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride
        if is_offer and isinstance(event, QKeyEvent):
            if event.key() == Qt.Key.Key_Escape:
                with QSignalBlocker(self):
                    self.setValue(self.value())
            is_plain = not event.modifiers() & Qt.KeyboardModifier.ControlModifier
            is_foreign = event.text().isalpha() or event.text() in tuple(" []\x1b")
            if is_plain and is_foreign:
                self.clearFocus()
                return True  # not accepted, so the key goes to its shortcut
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            event.ignore()  # it scrolls the panel
