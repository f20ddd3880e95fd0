"""A recording's time axis, with its event rate, the marked range and the playhead."""

import math

import numpy as np
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QPolygonF
from PyQt6.QtWidgets import QWidget

from evlive.recordings.recording import Recording
from evlive.viewer import ticks
from evlive.viewer.qt.theme import colours
from evlive.viewer.session import Session

MARGIN = 6
TICK_SPACING = 64  # at least, in screen pixels
BAND_TOP = 17


class SeekBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._backdrop = QPixmap()
        self._backdrop_of: object = None
        self._appearance: object = None
        self.setFixedHeight(42)
        self.setMinimumWidth(120)
        self.setToolTip("Click or drag to seek. The curve is the event rate.")

    @property
    def ticks(self) -> dict[float, str]:
        recording = self._session.pipeline.recording
        seconds = _span_us(recording) / 1e6 if recording else 0
        return ticks.time_ticks(seconds, max(self.width() // TICK_SPACING, 1))

    def x_at(self, time_us: float) -> float:
        recording = self._session.pipeline.recording
        fraction = time_us / _span_us(recording) if recording else 0
        return MARGIN + fraction * (self.width() - 2 * MARGIN)

    def refresh(self) -> None:
        player = self._session.player
        appearance = player.time_us, player.marked_frames, player.has_marks
        if appearance != self._appearance:
            self._appearance = appearance
            self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if not (recording := self._session.pipeline.recording):
            return
        theme, player = colours(), self._session.player
        backdrop_of = recording, self.size(), theme, self.devicePixelRatioF()
        if backdrop_of != self._backdrop_of:
            self._backdrop_of = backdrop_of
            self._backdrop = self._drawn_backdrop(recording)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if player.has_marks:
                marked = player.marked_frames
                left, right = (self.x_at(recording.positions_us[marked[at]]) for at in (0, -1))
                band = QRectF(left, BAND_TOP, right - left, self.height() - BAND_TOP - 1)
                painter.setPen(QColor(theme.warning))
                painter.setBrush(_faded(theme.warning, 50))
                painter.drawRect(band)
            x = self.x_at(player.time_us)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.text))
            painter.drawRect(QRectF(x - 1, BAND_TOP, 2, self.height()))
            painter.drawEllipse(QPointF(x, BAND_TOP), 4, 4)

    def _drawn_backdrop(self, recording: Recording) -> QPixmap:
        theme = colours()
        pixmap = QPixmap(self.size() * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(QColor(theme.panel))
        band = QRectF(self.rect()).adjusted(MARGIN, BAND_TOP, -MARGIN, 0)
        with QPainter(pixmap) as painter:
            painter.fillRect(band, QColor(theme.field))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(_faded(theme.accent, 110))
            painter.drawPolygon(_rate_outline(recording, band))
            font = self.font()
            font.setPointSizeF(0.85 * font.pointSizeF())
            painter.setFont(font)
            for seconds, label in self.ticks.items():
                x = round(self.x_at(seconds * 1e6))
                painter.fillRect(x, 3, 1, BAND_TOP - 3, QColor(theme.faint))
                painter.setPen(QColor(theme.muted))
                if x + 4 + painter.fontMetrics().horizontalAdvance(label) < self.width():
                    painter.drawText(x + 4, BAND_TOP - 6, label)
        return pixmap

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        recording = self._session.pipeline.recording
        if event and recording and event.buttons() & Qt.MouseButton.LeftButton:
            fraction = (event.position().x() - MARGIN) / (self.width() - 2 * MARGIN)
            self._session.player.seek_time(fraction * _span_us(recording))
            self.refresh()


def _span_us(recording: Recording) -> int:
    return int(recording.positions_us[-1]) or recording.interval_us


def _faded(colour: str, alpha: int) -> QColor:
    faded = QColor(colour)
    faded.setAlpha(alpha)
    return faded


def _rate_outline(recording: Recording, band: QRectF) -> QPolygonF:
    """Each column of pixels shows the highest rate among its frames."""
    rates = recording.event_rates()
    times_us = np.linspace(0, _span_us(recording), math.ceil(band.width()), endpoint=False)
    peaks = np.maximum.reduceat(rates, recording.positions_us.searchsorted(times_us, "right") - 1)
    tops = band.bottom() - 0.9 * band.height() * peaks / max(rates.max(), 1)
    points = (QPointF(band.left() + x, top) for x, top in enumerate(tops))
    return QPolygonF([band.bottomLeft(), *points, band.bottomRight()])
