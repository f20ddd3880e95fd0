"""The loupe's tray: the same few pixels in every view, with the value at their middle."""

import numpy as np
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PyQt6.QtWidgets import QWidget

from evlive.viewer.pictures import is_ready
from evlive.viewer.qt.theme import colours
from evlive.viewer.qt.widgets import paint_pixels
from evlive.viewer.session import Session
from evlive.viewer.views import View, all_views

MARGIN = 8
MAX_FRACTION = 0.2  # of the window's height, for a tile
LONGEST_READING = "88 ON, 88 OFF"
MIN_POINTS = 6
CENTRED = Qt.AlignmentFlag.AlignCenter


class LoupeTray(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._display = session.display
        self._appearance: object = None
        self.setToolTip("Click a picture to pin the loupe. Scroll here for more or fewer pixels.")

    @property
    def views(self) -> list[View]:
        return all_views(self._session.pipeline.request.views)

    def tile(self, index: int) -> QRectF:
        side = self._side
        spare = self.width() - len(self.views) * (side + MARGIN) + MARGIN
        return QRectF(spare // 2 + index * (side + MARGIN), MARGIN + 1, side, side)

    def caption_font(self) -> QFont:
        """The window's font, made as much smaller as the tiles need."""
        font = QFont(self.font())
        texts = [LONGEST_READING, *(view.short_title for view in all_views())]
        while font.pointSizeF() > MIN_POINTS:
            if max(map(QFontMetrics(font).horizontalAdvance, texts)) <= self.caption_width:
                break
            font.setPointSizeF(font.pointSizeF() - 0.5)
        return font

    @property
    def caption_width(self) -> int:
        return self._side + MARGIN - 2

    def refresh(self) -> None:
        display = self._display
        self.setVisible(display.loupe.is_on and self._session.pipeline.has_picture)
        if self.isVisible():
            self.setFixedHeight(self._side + 2 * MARGIN + 2 * self.fontMetrics().height() + 4)
            crop = display.loupe.crop(display.displayed.frame.size)
            appearance = display.displayed, crop, display.span, display.levels, self.views
            if appearance != self._appearance:
                self._appearance = appearance
                self.update()

    @property
    def _side(self) -> int:
        window = self.window()
        fitting = (self.width() - MARGIN) // len(self.views) - MARGIN
        return max(min(fitting, round(MAX_FRACTION * (window or self).height())), MARGIN)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.setFont(self.caption_font())
            painter.fillRect(self.rect(), QColor(colours().panel))
            painter.fillRect(0, 0, self.width(), 1, QColor(colours().line))
            for index, view in enumerate(self.views):
                self._paint_tile(painter, self.tile(index), view)

    def _paint_tile(self, painter: QPainter, box: QRectF, view: View) -> None:
        display, theme = self._display, colours()
        crop = display.loupe.crop(display.displayed.frame.size)
        if is_ready(view, display.displayed):
            paint_pixels(painter, box, np.ascontiguousarray(display.cropped(view, crop)))
        else:
            painter.fillRect(box, QColor(theme.field))
            painter.setPen(QColor(theme.muted))
            is_playing = self._session.pipeline.request.playing
            painter.drawText(box, CENTRED, "Pause to see" if is_playing else "Working…")
        middle = crop.x + (crop.width + 1) / 2, crop.y + (crop.height + 1) / 2
        metrics = painter.fontMetrics()
        left = box.center().x() - self.caption_width / 2
        line = QRectF(left, box.bottom() + 4, self.caption_width, metrics.height())
        for text, colour in (
            (view.short_title, theme.text),
            (display.reading(view, middle), theme.muted),
        ):
            painter.setPen(QColor(colour))
            elided = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, self.caption_width)
            painter.drawText(line, CENTRED, elided)
            line.translate(0, metrics.height())

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.refresh()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            self._display.loupe.resize(-int(np.sign(event.angleDelta().y())))
            self.refresh()
