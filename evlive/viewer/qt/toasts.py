"""Messages, which float over the foot of the pictures so that they never move the pictures."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QLabel, QVBoxLayout, QWidget

from evlive.viewer.messages import Message, MessageLog
from evlive.viewer.qt.icons import icon
from evlive.viewer.qt.theme import colours
from evlive.viewer.qt.widgets import Button, icon_button, plain_label, row_of

MAX_WIDTH, MARGIN = 640, 10
TRIMMINGS_WIDTH = 92  # the icon, the button and the margins
ZERO_WIDTH_SPACE = "\u200b"
LONG_WORD = 40


class Toast(QFrame):
    def __init__(self, message: Message, messages: MessageLog, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("card")
        theme = colours()
        tints = {"news": theme.accent, "warning": theme.warning, "error": theme.danger}
        sign = QLabel()
        sign.setPixmap(icon(message.severity, tints[message.severity]).pixmap(18, 18))
        self.label = plain_label(_breakable(_as_sentence(message.text)))
        self.label.setWordWrap(True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
        self.close_button = icon_button("close", "Dismiss", partial(messages.dismiss, message))

        def choose(act: Callable[[], object]) -> None:
            messages.dismiss(message)
            act()

        self.choices = [Button(name, partial(choose, act)) for name, act in message.choices.items()]
        row = row_of(sign, spacing=10)
        row.addWidget(self.label, 1)
        row.addWidget(self.close_button)
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 5, 5, 9 if self.choices else 5)
        column.addLayout(row)
        if self.choices:
            column.addLayout(row_of(28, *self.choices, None))

    def fit(self, room: int) -> None:
        wanted = self.fontMetrics().horizontalAdvance(self.label.text()) + TRIMMINGS_WIDTH
        width = min(max(wanted, self.minimumSizeHint().width()), MAX_WIDTH, room)
        self.resize(width, self.heightForWidth(width))


class Toasts:
    def __init__(self, messages: MessageLog, over: QWidget) -> None:
        self._messages = messages
        self._over = over
        self.shown: dict[Message, Toast] = {}

    def refresh(self) -> None:
        messages, over = self._messages.shown, self._over
        for message in set(self.shown) - set(messages):
            self.shown[message].hide()
            self.shown.pop(message).deleteLater()
        bottom = over.height()
        for message in reversed(messages):
            if message not in self.shown:
                self.shown[message] = Toast(message, self._messages, over)
                self.shown[message].show()
            toast = self.shown[message]
            toast.fit(over.width() - 2 * MARGIN)
            bottom -= toast.height() + MARGIN
            toast.move((over.width() - toast.width()) // 2, bottom)
            toast.raise_()


def _as_sentence(text: str) -> str:
    """A name at the start keeps its spelling."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text


def _breakable(text: str) -> str:
    """So that a long path wraps."""
    words = text.split(" ")
    return " ".join(
        ZERO_WIDTH_SPACE.join(each) if len(each) > LONG_WORD else each for each in words
    )
