"""What is painted over the pictures: the wipe's divider, the loupe's box and colour bars."""

from PyQt6.QtCore import QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPen

from evlive.viewer.pictures import Legend
from evlive.viewer.qt.icons import paint_icon
from evlive.viewer.qt.theme import MARK, ON_PLATE, PLATE
from evlive.viewer.qt.widgets import paint_pixels

HANDLE_RADIUS = 13
BAR_WIDTH, BAR_HEIGHT, PADDING = 187, 8, 8


def paint_divider(painter: QPainter, box: QRect, x: int) -> None:
    painter.fillRect(x - 2, box.top(), 4, box.height(), QColor(0, 0, 0, 70))
    painter.fillRect(x - 1, box.top(), 2, box.height(), ON_PLATE)
    centre = QPointF(x, box.center().y())
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(0, 0, 0, 90))
    painter.setBrush(ON_PLATE)
    painter.drawEllipse(centre, HANDLE_RADIUS, HANDLE_RADIUS)
    paint_icon(painter, "drag", QRectF(x - 9, centre.y() - 9, 18, 18), PLATE.name())


def paint_loupe_box(painter: QPainter, box: QRectF, is_pinned: bool) -> None:
    for pen in QPen(QColor(0, 0, 0, 120), 4), QPen(MARK if is_pinned else ON_PLATE, 2):
        pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
        painter.setPen(pen)
        painter.drawRect(box)


def paint_legend(painter: QPainter, area: QRect, legend: Legend, at_right: bool) -> None:
    """In a bottom corner of the area."""
    line = painter.fontMetrics().height()
    plate = QRectF(0, 0, BAR_WIDTH + 2 * PADDING, BAR_HEIGHT + line + 2 * PADDING)
    if at_right:
        plate.moveBottomRight(QRectF(area).bottomRight())
    else:
        plate.moveBottomLeft(QRectF(area).bottomLeft())
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(PLATE)
    painter.drawRoundedRect(plate, 5, 5)
    inner = plate.adjusted(PADDING, PADDING, -PADDING, -PADDING / 2)
    paint_pixels(painter, QRectF(inner.left(), inner.top(), BAR_WIDTH, BAR_HEIGHT), legend.colours)
    painter.setPen(ON_PLATE)
    align = Qt.AlignmentFlag
    texts = {
        align.AlignLeft: legend.low,
        align.AlignHCenter: legend.unit,
        align.AlignRight: legend.high,
    }
    for side, text in texts.items():
        painter.drawText(inner, side | align.AlignBottom, text)
