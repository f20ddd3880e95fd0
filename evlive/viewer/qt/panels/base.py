"""A dock with a plain title, and the form that fills it."""

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QDockWidget, QFormLayout, QFrame, QLabel, QLayout, QScrollArea, QWidget

from evlive.viewer.qt.widgets import icon_button, plain_label, row_of

WIDTH = 264


class Scroller(QScrollArea):
    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self._content = content
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(WIDTH)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, self._content.sizeHint().height())


class SidePanel(QDockWidget):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.setObjectName(title)  # by which its place is remembered
        self.setFeatures(self.features() & ~QDockWidget.DockWidgetFeature.DockWidgetFloatable)
        bar = QFrame()
        bar.setObjectName("top")
        close = icon_button("close", "Close", self.close)
        row = row_of(plain_label(title, "strong"), None, close)
        row.setContentsMargins(12, 3, 6, 4)
        bar.setLayout(row)
        self.setTitleBarWidget(bar)
        content = QWidget()
        self.form = QFormLayout(content)
        self.form.setContentsMargins(12, 2, 12, 10)
        self.form.setVerticalSpacing(5)
        self.form.setHorizontalSpacing(10)
        self.setWidget(Scroller(content))

    def add_section(self, title: str) -> None:
        self.form.addRow(plain_label(title.upper(), "section"))

    def add_row(self, text: str, control: QWidget | QLayout, tip: str = "") -> QLabel:
        label = plain_label(text)
        label.setToolTip(tip)
        label.setMinimumHeight(24)
        self.form.addRow(label, control)
        return label

    def refresh(self) -> None:
        raise NotImplementedError
