"""The pictures: side by side, under a wipe, or one at a time."""

from functools import partial

from PyQt6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PyQt6.QtWidgets import QApplication, QWidget

from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.display_state import SIDE_BY_SIDE, WIPE
from evlive.viewer.qt import overlays
from evlive.viewer.qt.theme import colours
from evlive.viewer.qt.widgets import DropDown, paint_pixels, plain_label
from evlive.viewer.session import Session
from evlive.viewer.viewport import ZOOM_STEP
from evlive.viewer.views import all_views

GAP = 4  # between the sides
INSET = 8  # of a label from the picture's edges
WIPE_REACH = 14  # from where the divider can be taken hold of
WHEEL_NOTCH = 120


class ImageView(QWidget):
    painted = pyqtSignal(object)  # a display frame, the first time that it reaches the screen
    moved = pyqtSignal()  # the cursor, the loupe or the zoom

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._display = session.display
        self._viewport = session.display.viewport
        self._painted: DisplayFrame | None = None
        self._appearance: object = None
        self._pressed_at = self._dragged_to = QPointF()
        self._drags_wipe = False
        self.titles = [
            DropDown(partial(self._views_for, slot), "Choose the view") for slot in (0, 1)
        ]
        self.notes = [plain_label(), plain_label()]
        self.paused = plain_label("Paused. The camera runs on; Space resumes.")
        for plate in *self.titles, *self.notes, self.paused:
            plate.setObjectName("plate")
            plate.setParent(self)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # which takes it from any field
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(320, 160)

    def refresh(self) -> None:
        """It repaints only if something has changed."""
        display, pipeline = self._display, self._session.pipeline
        self._viewport.pane_size = self.pane(0).width(), self.height()
        if not pipeline.displayed:
            return
        is_paused = pipeline.camera is not None and not pipeline.request.playing
        appearance = (
            (display.views, display.layout, display.wipe, display.span, display.levels, is_paused),
            (self._viewport.zoom, *self._viewport.corner, self.size()),
            display.loupe.is_on
            and (display.loupe.crop(self._viewport.frame_size), display.loupe.is_pinned),
            [display.note(view) for view in display.views],
        )
        if appearance != self._appearance:
            self._appearance = appearance
            self._place_plates(is_paused)
            self.update()
        elif pipeline.displayed is not self._painted:
            for slot in range(len(display.sides)):
                self.update(self.picture_box(slot))

    def pane(self, slot: int) -> QRect:
        """Slots are the places on the screen, from the left."""
        if self._display.layout != SIDE_BY_SIDE:
            return self.rect()
        width = (self.width() - GAP) // 2
        return QRect(slot * (self.width() - width), 0, width, self.height())

    def picture_box(self, slot: int) -> QRect:
        return QRect(*self._viewport.picture_box).translated(self.pane(slot).topLeft())

    def on_screen(self, place: tuple[float, float], slot: int = 0) -> QPointF:
        return QPointF(*self._viewport.to_pane(place)) + QPointF(self.pane(slot).topLeft())

    @property
    def wipe_x(self) -> int:
        box = self.picture_box(0)
        return box.left() + round(self._display.wipe * box.width())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        displayed = self._session.pipeline.displayed
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().backdrop))
            for slot in range(len(self._display.sides)) if displayed and event else ():
                if event and event.region().intersects(self._shown_part(slot)):
                    self._paint_slot(painter, slot)
            if displayed and self._display.layout == WIPE:
                overlays.paint_divider(painter, self.picture_box(0), self.wipe_x)
        if displayed and displayed is not self._painted:
            self._painted = displayed
            self.painted.emit(displayed)

    def _paint_slot(self, painter: QPainter, slot: int) -> None:
        display, view = self._display, self._display.views[slot]
        picture = display.picture(view)
        pixels = self._viewport.on_screen(picture.image, self.devicePixelRatioF())
        painter.save()
        painter.setClipRect(self._shown_part(slot))
        paint_pixels(painter, QRectF(self.picture_box(slot)), display.toned(view, pixels))
        if display.loupe.is_on:
            crop = display.loupe.crop(self._viewport.frame_size)
            corners = (crop.x, crop.y), (crop.x + crop.width, crop.y + crop.height)
            box = QRectF(*(self.on_screen(each, slot) for each in corners))
            overlays.paint_loupe_box(painter, box, display.loupe.is_pinned)
        if picture.legend:
            area = self.picture_box(slot).adjusted(INSET, INSET, -INSET, -INSET)
            overlays.paint_legend(painter, area, picture.legend, self._is_right_aligned(slot))
        painter.restore()

    def _shown_part(self, slot: int) -> QRect:
        box = self.picture_box(slot)
        if self._display.layout == WIPE:
            box.setLeft(self.wipe_x) if slot else box.setRight(self.wipe_x - 1)
        return box

    def _is_right_aligned(self, slot: int) -> bool:
        return bool(slot) and self._display.layout == WIPE

    def _place_plates(self, is_paused: bool) -> None:
        views = self._display.views
        for slot, (title, note) in enumerate(zip(self.titles, self.notes, strict=True)):
            title.setVisible(slot < len(views))
            note.setText(self._display.note(views[slot]) if slot < len(views) else "")
            note.setVisible(bool(note.text()))
            if slot < len(views):
                title.show_text(views[slot].title)
                self._line_up(slot, [title, note])
        self.paused.setVisible(is_paused)
        self.paused.adjustSize()
        above = self.picture_box(0).top() - INSET - self.paused.height()
        top = above if above >= 0 else self.height() - 7 * INSET - self.paused.height()
        self.paused.move((self.width() - self.paused.width()) // 2, top)

    def _line_up(self, slot: int, plates: list[QWidget]) -> None:
        """In a row from the picture's corner, or in a column where that would not fit."""
        area = self.picture_box(slot).adjusted(INSET, INSET, -INSET, -INSET)
        for plate in plates:
            plate.adjustSize()
        room = area.width() // (2 if self._display.layout == WIPE else 1)
        is_row = sum(each.width() + GAP for each in plates) <= room
        offset = QPoint()
        for plate in plates:
            left = area.left() + offset.x()
            if self._is_right_aligned(slot):
                left = area.right() + 1 - offset.x() - plate.width()
            plate.move(left, area.top() + offset.y())
            offset += QPoint(plate.width() + GAP, 0) if is_row else QPoint(0, plate.height() + GAP)

    def _views_for(self, slot: int) -> list[tuple[str, partial[None]]]:
        session = self._session
        show = partial(session.tuning.show, self._display.sides[slot])
        return [(view.title, partial(show, view)) for view in all_views(session.tuning.used_views)]

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.refresh()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            factor = ZOOM_STEP ** (event.angleDelta().y() / WHEEL_NOTCH / 2)
            self._viewport.zoom_by(factor, self._in_pane(event.position()))
            self._point_at(event.position())

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._pressed_at = self._dragged_to = event.position()
            self._drags_wipe = self._is_at_divider(event.position())

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if not event:
            return
        at = event.position()
        if event.buttons() and self._drags_wipe:
            box = self.picture_box(0)
            self._display.wipe = min(max((at.x() - box.left()) / box.width(), 0.01), 0.99)
        elif event.buttons():
            self._viewport.pan((at.x() - self._dragged_to.x(), at.y() - self._dragged_to.y()))
        self._dragged_to = at
        is_split = self._is_at_divider(at)
        self.setCursor(Qt.CursorShape.SplitHCursor if is_split else Qt.CursorShape.CrossCursor)
        self._point_at(at)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if not (event and self._display.loupe.is_on):
            return
        travel = (event.position() - self._pressed_at).manhattanLength()
        if travel < QApplication.startDragDistance():
            self._display.loupe.is_pinned = not self._display.loupe.is_pinned
            self._point_at(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self._viewport.fit()
        self.moved.emit()

    def leaveEvent(self, event: QEvent | None) -> None:
        self._display.point_at(None)
        self.moved.emit()

    def _is_at_divider(self, at: QPointF) -> bool:
        return self._display.layout == WIPE and abs(at.x() - self.wipe_x) <= WIPE_REACH

    def _in_pane(self, at: QPointF) -> tuple[float, float]:
        pane = self.pane(at.x() >= self.width() / 2)
        return at.x() - pane.left(), at.y()

    def _point_at(self, at: QPointF) -> None:
        self._display.point_at(self._viewport.to_frame(self._in_pane(at + QPointF(0.5, 0.5))))
        self.moved.emit()
