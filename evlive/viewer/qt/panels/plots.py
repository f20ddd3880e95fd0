"""The panel that plots the last minute's frame rate, latency and event rate."""

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PyQt6.QtWidgets import QWidget

from evlive.viewer.qt.panels.base import SidePanel
from evlive.viewer.qt.theme import colours
from evlive.viewer.session import Session
from evlive.viewer.statistics import HISTORY_SAMPLES

PLOTS = {
    "frames_per_second": ("Frame rate", "{:.0f} fps"),
    "latency_ms": ("Latency", "{:.0f} ms"),
    "megaevents_per_second": ("Events", "{:.2f} M/s"),
}


class Plot(QWidget):
    def __init__(self, title: str, wording: str) -> None:
        super().__init__()
        self._title = title
        self._wording = wording
        self.values: list[float] = []
        self.setFixedHeight(58)

    def show_values(self, values: list[float]) -> None:
        if values != self.values:
            self.values = values
            self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        theme, values = colours(), self.values or [0]
        heading = QRectF(0, 4, self.width(), self.fontMetrics().height())
        area = QRectF(self.rect()).adjusted(0, heading.bottom() + 3, 0, 0)
        step = area.width() / (HISTORY_SAMPLES - 1)
        rise = 0.85 * area.height() / (max(values) or 1)
        points = [
            QPointF(area.right() - age * step, area.bottom() - 1 - rise * value)
            for age, value in enumerate(reversed(values))
        ]
        now, peak = (self._wording.format(each) for each in (values[-1], max(values)))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.text))
            painter.drawText(heading, f"{self._title}  {now}")
            painter.setPen(QColor(theme.muted))
            painter.drawText(heading, Qt.AlignmentFlag.AlignRight, f"peak {peak.split()[0]}")
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.field))
            painter.drawRoundedRect(area, 4, 4)
            painter.setBrush(QColor(theme.selected))
            foot = [QPointF(points[-1].x(), area.bottom()), area.bottomRight()]
            painter.drawPolygon(QPolygonF(points + foot))
            painter.setPen(QPen(QColor(theme.accent), 1.5))
            painter.drawPolyline(QPolygonF(points))


class PlotPanel(SidePanel):
    def __init__(self, session: Session) -> None:
        super().__init__("Plots")
        self._history = session.status.statistics.history
        self.plots = {name: Plot(*words) for name, words in PLOTS.items()}
        for plot in self.plots.values():
            self.form.addRow(plot)
        self.setMinimumHeight(self.sizeHint().height())

    def refresh(self) -> None:
        for name, plot in self.plots.items():
            plot.show_values([getattr(sample, name) for sample in self._history])
