"""A user of the viewer, who works its window with real clicks and keys."""

import numpy as np
from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QImage, QKeySequence, QWheelEvent
from PyQt6.QtWidgets import QApplication, QDialogButtonBox, QFileDialog, QLineEdit

from evlive.config import Config
from evlive.viewer.qt.main_window import MainWindow
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.session import Session

PATIENCE_MS = 60_000
LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier


def pixels_of(widget):
    """BGR, as painted."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    data = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
    return data.reshape(image.height(), image.width(), 4)[..., :3]


class User:
    def __init__(self, qtbot, path=None, camera=None, options=None, **request):
        self.bot = qtbot
        config = Config(camera=camera, **options or {})
        self.session = Session(
            RenderRequest(Origin(path) if path or camera else None, config=config, **request)
        )
        self.pipeline = self.session.pipeline
        self.display = self.session.display
        self.window = MainWindow(self.session)
        self.image_view = self.window.image_view
        self.painted = []
        self.image_view.painted.connect(self.painted.append)
        self.window.show()
        self.focus()

    def focus(self):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)

    def until(self, condition):
        self.bot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        """Wait until the screen shows what was last asked for."""

        def is_shown():
            self.window.refresh()
            QApplication.sendPostedEvents()
            is_painted = self.painted and self.painted[-1] is self.pipeline.displayed
            return self.pipeline.is_settled and is_painted

        self.until(is_shown)
        return self.painted[-1]

    def images(self):
        self.settle()
        return [self.display.picture(view).image for view in self.pipeline.request.views]

    def press(self, *keys):
        """Each goes where a keyboard would send it."""
        for key in (QKeySequence(each)[0] for each in keys):
            self.window.refresh()
            target = QApplication.focusWidget() or self.window
            self.bot.keyClick(target, key.key(), key.keyboardModifiers())

    def click(self, widget, at=None):
        self.bot.mouseClick(widget, LEFT, pos=at or widget.rect().center())

    def choose(self, choice, text):
        self.pick(choice.list, text)

    def pick(self, menu, text):
        if isinstance(menu, str):
            menu = self.window.commands.menus[menu]
        window = QApplication.activeWindow()
        menu.popup(self.window.pos())
        action = next(each for each in menu.actions() if text in each.text())
        self.click(menu, menu.actionGeometry(action).center())
        if window and not QApplication.activeModalWidget():
            self.focus()

    def type(self, field, text):
        self.click(field)
        field.setFocus()
        field.selectAll()
        self.bot.keyClicks(field, str(text))
        self.bot.keyClick(field, Qt.Key.Key_Return)

    def dialog(self, kind):
        return next(each for each in self.window.findChildren(kind) if each.isVisible())

    def answer_dialog(self, path):
        dialog = self.dialog(QFileDialog)
        field = dialog.findChild(QLineEdit, "fileNameEdit")
        dialog.activateWindow()
        field.setFocus()
        self.until(field.hasFocus)
        field.setCompleter(None)  # its popup would take the keys
        field.selectAll()
        self.bot.keyClicks(field, str(path))
        self.click(dialog.findChild(QDialogButtonBox).buttons()[0])
        self.focus()

    def drop(self, path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        for kind, at in (QDragEnterEvent, QPoint(300, 300)), (QDropEvent, QPointF(300, 300)):
            event = kind(at, Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            QApplication.sendEvent(self.window.windowHandle(), event)

    def point(self, x, y, slot=0):
        """Move the mouse to a place given in sensor pixels."""
        at = self.image_view.on_screen((x, y), slot).toPoint()
        self.bot.mouseMove(self.image_view, at + QPoint(1, 1))
        self.bot.mouseMove(self.image_view, at)
        return at

    def drag(self, widget, start, end):
        self.bot.mousePress(widget, LEFT, pos=start)
        self.bot.mouseMove(widget, end)
        self.bot.mouseRelease(widget, LEFT, pos=end)

    def scroll(self, widget, at, notches):
        places = QPointF(at), widget.mapToGlobal(QPointF(at))
        turn = QPoint(), QPoint(0, 120 * notches)
        state = Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(widget, QWheelEvent(*places, *turn, *state))

    def reads(self, text, label):
        self.until(lambda: self.window.refresh() or text in label.text())

    def is_reported(self, text):
        """Returns the toast that says so."""

        def toasts():
            self.window.refresh()
            return [toast for each, toast in self.window.toasts.shown.items() if text in each.text]

        self.until(toasts)
        return toasts()[-1]

    def labels(self):
        """What is written on the pictures, from the left."""
        self.window.refresh()
        plates = zip(self.image_view.titles, self.image_view.notes, strict=True)
        return [(title.text(), note.text()) for title, note in plates if title.isVisible()]

    def screen(self, slot=0):
        """One side's pixels as they are painted, without the rows that its label lies on."""
        self.window.refresh()
        box = self.image_view.picture_box(slot)
        rows = slice(box.top() + 70, box.bottom() + 1)
        return pixels_of(self.image_view)[rows, box.left() : box.right() + 1]
