"""Two pictures of one instant: side by side, under a wipe, or one at a time."""

from typing import Any

import cv2
import pyqtgraph as pg
from PyQt6.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QPainter, QPaintEvent
from PyQt6.QtWidgets import QHBoxLayout, QWidget

from evlive.packets import Array, Size
from evlive.viewer.messages import Shown
from evlive.viewer.views import tone_table

SIDE_BY_SIDE, WIPE, SINGLE = MODES = "Side by side", "Wipe", "Single"
BACKGROUND = "#202020"  # neutral in either theme, as pictures are judged against it


class Picture(pg.ImageItem):  # type: ignore[misc]
    """Lies in sensor coordinates, whatever its resolution."""

    def __init__(self) -> None:
        super().__init__(axisOrder="row-major")
        self.hidden_share = 0.0  # of its width, from the left

    def paint(self, painter: QPainter, *arguments: Any) -> None:
        # Enlarged pixels stay crisp; reduced ones would alias.
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, painter.deviceTransform().m11() < 1
        )
        if self.hidden_share:
            painter.setClipRect(
                self.boundingRect().adjusted(self.hidden_share * self.width(), 0, 0, 0)
            )
        super().paint(painter, *arguments)


class Pane(pg.GraphicsView):  # type: ignore[misc]
    painted = pyqtSignal()

    def __init__(self) -> None:
        super().__init__(background=BACKGROUND)
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.setCentralItem(self.box)
        self.setAcceptDrops(False)  # so that they reach the window
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.picture = Picture()
        self.box.addItem(self.picture)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self.painted.emit()


class CompareView(QWidget):
    painted = pyqtSignal(object)  # a Shown, the first time that it reaches the screen
    pointed = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.shown: Shown | None = None
        self.mode, self.flipped = SIDE_BY_SIDE, False
        self._tone: Array | None = None
        self._size: Size | None = None
        self._unpainted = self._zoomed = False
        self._cursor: QPointF | None = None
        self.panes = Pane(), Pane()
        self.overlay = Picture()
        self.wipe = pg.InfiniteLine(
            movable=True, pen=pg.mkPen("#ffb000", width=2), hoverPen=pg.mkPen("#ffffff", width=4)
        )
        self.wipe.setCursor(Qt.CursorShape.SplitHCursor)
        self.wipe.sigPositionChanged.connect(self._move_wipe)
        self.panes[0].box.addItem(self.overlay)
        self.panes[0].box.addItem(self.wipe, ignoreBounds=True)
        self.panes[0].painted.connect(self._note_paint)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for pane, other in zip(self.panes, self.panes[::-1], strict=True):
            layout.addWidget(pane, 1)
            pane.box.sigRangeChangedManually.connect(
                lambda _, pane=pane, other=other: self._link(pane, other)
            )
            pane.box.sigResized.connect(self._keep_view)
            pane.scene().sigMouseMoved.connect(
                lambda at, pane=pane: self._point(pane.box.mapSceneToView(at))
            )
        self.set_mode(SIDE_BY_SIDE)

    def present(self, shown: Shown) -> None:
        self.shown, self._unpainted = shown, True
        self._redraw()
        if shown.frame.size != self._size:
            self._size = shown.frame.size
            self.wipe.setBounds((0, self._size[0]))
            self.wipe.setValue(self._size[0] / 2)
            self.fit()
        if self._cursor is not None:
            self._point(self._cursor)

    def set_mode(self, mode: str) -> None:
        self.mode = mode
        self.panes[1].setVisible(mode == SIDE_BY_SIDE)
        self.overlay.setVisible(mode == WIPE)
        self.wipe.setVisible(mode == WIPE)
        self._redraw()

    def set_flipped(self, flipped: bool) -> None:
        self.flipped = flipped
        self._redraw()

    def set_tone(self, gain: float, gamma: float) -> None:
        self._tone = None if gain == gamma == 1 else tone_table(gain, gamma)
        self._redraw()

    def fit(self) -> None:
        self._zoomed = False
        for pane in self.panes if self._size else ():
            pane.box.setRange(QRectF(0, 0, *self._size), padding=0)  # type: ignore[misc]

    def zoom(self, factor: float) -> None:
        self.panes[0].box.scaleBy((1 / factor, 1 / factor))
        self._link(*self.panes)

    def _link(self, moved: Pane, other: Pane) -> None:
        self._zoomed = True
        other.box.setRange(moved.box.viewRect(), padding=0)

    def _keep_view(self) -> None:
        if self._zoomed:
            self._link(*self.panes)
        else:
            self.fit()

    def _redraw(self) -> None:
        if (shown := self.shown) is None:
            return
        items = {
            SIDE_BY_SIDE: (self.panes[0].picture, self.panes[1].picture),
            WIPE: (self.panes[0].picture, self.overlay),
            SINGLE: (None, self.panes[0].picture),
        }[self.mode]
        for item, view, picture in zip(
            items[:: -1 if self.flipped else 1], shown.views, shown.pictures, strict=True
        ):
            if item is not None:
                toned = (
                    cv2.LUT(picture, self._tone)
                    if self._tone is not None and view.is_photo
                    else picture
                )
                item.setImage(
                    toned if toned.ndim == 2 else cv2.cvtColor(toned, cv2.COLOR_BGR2RGB),
                    autoLevels=False,
                )
                item.setRect(0, 0, *shown.frame.size)

    def _move_wipe(self) -> None:
        if self._size:
            self.overlay.hidden_share = self.wipe.value() / self._size[0]
            self.overlay.update()

    def _note_paint(self) -> None:
        if self._unpainted:
            self._unpainted = False
            self.painted.emit(self.shown)

    def _point(self, at: QPointF) -> None:
        self._cursor = at
        self.pointed.emit(self.shown.describe_point(at.x(), at.y()) if self.shown else "")
