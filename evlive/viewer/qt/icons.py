"""Line icons on a grid of 20, drawn in any colour."""

from functools import cache

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QIcon, QPainter, QPixmap
from PyQt6.QtSvg import QSvgRenderer

FRAME = "M4.5 4h11a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-11a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2z"


def _circle(x: float, y: float, radius: float) -> str:
    arc = f"a{radius} {radius} 0 1 0"
    return f"M{x - radius} {y}{arc} {2 * radius} 0{arc} {-2 * radius} 0z"


# Each is an SVG path that is stroked, and one that is filled too.
SHAPES = {
    "play": ("", "M7 4.8v10.4l8.3-5.2z"),
    "pause": ("", "M6 5h1.8v10H6zM12.2 5H14v10h-1.8z"),
    "back": ("M12.5 5l-5 5 5 5", ""),
    "forward": ("M7.5 5l5 5-5 5", ""),
    "start": ("M5.5 5v10", "M14.5 5.5v9L8.5 10z"),
    "loop": ("M3.5 10V9a3 3 0 0 1 3-3h10M14 3.5L16.5 6 14 8.5"
             "M16.5 10v1a3 3 0 0 1-3 3h-10M6 11.5L3.5 14 6 16.5", ""),
    "between": ("M3.5 4.5v11M16.5 4.5v11M8 6v1M8 9.5v1M8 13v1M12 6v1M12 9.5v1M12 13v1", ""),
    "record": (_circle(10, 10, 7), _circle(10, 10, 3.2)),
    "side-by-side": (FRAME + "M10 4v12", ""),
    "wipe": (FRAME + "M10 2v16M7 8.3L5.3 10 7 11.7M13 8.3l1.7 1.7-1.7 1.7", ""),
    "single": (FRAME, ""),
    "loupe": (_circle(8.8, 8.8, 5.5) + "M13 13l4 4M8.8 6.6v4.4M6.6 8.8H11", ""),
    "levels": (_circle(10, 10, 7), "M10 3a7 7 0 0 1 0 14z"),
    "open": ("M2.5 14.5V5.5A1.5 1.5 0 0 1 4 4h3.5l2 2H16a1.5 1.5 0 0 1 1.5 1.5"
             "v7A1.5 1.5 0 0 1 16 16H4a1.5 1.5 0 0 1-1.5-1.5z", ""),
    "snapshot": ("M4 6h2l1.5-2h5L14 6h2a1.5 1.5 0 0 1 1.5 1.5v7A1.5 1.5 0 0 1 16 16"
                 "H4a1.5 1.5 0 0 1-1.5-1.5v-7A1.5 1.5 0 0 1 4 6z"
                 + _circle(10, 10.6, 2.7), ""),
    "strip": ("M2 5h16v7H2zM7.3 5v7M12.7 5v7M3.5 15.3h2M9 15.3h2M14.5 15.3h2", ""),
    "export": ("M10 12.5V3M6.5 6.2L10 3l3.5 3.2M3.5 12v3A1.5 1.5 0 0 0 5 16.5h10"
               "a1.5 1.5 0 0 0 1.5-1.5v-3", ""),
    "camera": ("M4 5h7.5A1.5 1.5 0 0 1 13 6.5v7a1.5 1.5 0 0 1-1.5 1.5H4"
               "a1.5 1.5 0 0 1-1.5-1.5v-7A1.5 1.5 0 0 1 4 5zM13 9l4.5-2.5v7L13 11",
               ""),
    "settings": ("M3 6.5h7.5M15 6.5h2M3 13.5h2M9.5 13.5H17"
                 + _circle(12.8, 6.5, 2.2) + _circle(7.2, 13.5, 2.2), ""),
    "plots": ("M2.5 10.5h3L8 4l4 12 2.5-5.5h3", ""),
    "full-screen": ("M3.5 7.5v-4h4M12.5 3.5h4v4M16.5 12.5v4h-4M7.5 16.5h-4v-4", ""),
    "up": ("M5 12.5l5-5 5 5", ""),
    "down": ("M6 8l4 4 4-4", ""),
    "close": ("M6 6l8 8M14 6l-8 8", ""),
    "undo": ("M4 8h8a4 4 0 0 1 0 8H8M7.5 4.5L4 8l3.5 3.5", ""),
    "drag": ("M7.5 6.5L4 10l3.5 3.5M12.5 6.5L16 10l-3.5 3.5", ""),
    "news": (_circle(10, 10, 7.3) + "M6.8 10.2L9 12.4l4.2-4.6", ""),
    "warning": (_circle(10, 10, 7.3) + "M10 9.3v4.2M10 6.5v.1", ""),
    "error": ("M10 3l7.5 13.5h-15zM10 8.2v3.6M10 14.1v.1", ""),
    "logo": ("M10 3h5a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2h-5zM10 6.5a3.5 3.5 0 0 1 0 7",
             "M6.5 3.5h.5V4h-.5zM3 7.7h.5v.5H3zM6.5 11.8h.5v.5h-.5zM3 16h.5v.5H3z"),
}  # fmt: skip


@cache
def _renderer(name: str, colour: str) -> QSvgRenderer:
    stroked, filled = SHAPES[name]
    paths = {"none": stroked, colour: filled}
    return QSvgRenderer(
        f'<svg viewBox="0 0 20 20" stroke="{colour}" stroke-width="1.5" stroke-linecap="round" '
        'stroke-linejoin="round">{}</svg>'.format(
            "".join(f'<path fill="{fill}" d="{path}"/>' for fill, path in paths.items() if path)
        ).encode()
    )


def paint_icon(painter: QPainter, name: str, box: QRectF, colour: str) -> None:
    _renderer(name, colour).render(painter, box)


@cache
def icon(name: str, colour: str, side: int = 64) -> QIcon:
    pixmap = QPixmap(side, side)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        paint_icon(painter, name, QRectF(pixmap.rect()), colour)
    return QIcon(pixmap)
