import gc
import threading

import numpy as np
import pytest
from PyQt6.QtCore import QSettings, Qt
from PyQt6.QtGui import QImage
from PyQt6.QtWidgets import QDialogButtonBox, QFileDialog, QLineEdit

from evlive.viewer.messages import Origin, Wish
from evlive.viewer.qt.main_window import MainWindow
from evlive.viewer.session import Session

PATIENCE_MS = 60_000


class User:
    """Works a window with real clicks and keys."""

    def __init__(self, qtbot, path=None, camera=None, **wish):
        self.bot, self.session = (
            qtbot,
            Session(Wish(Origin(path, camera) if path or camera else None, **wish)),
        )
        self.window = MainWindow(self.session)
        self.compare = self.window.compare
        self.window.show()
        self.focus()

    def focus(self):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)
        self.window.setFocus()

    def until(self, condition):
        self.bot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        """Wait until the screen shows what was last asked for."""
        self.until(lambda: self.session.is_current and self.compare.shown is self.session.shown)
        self.window.refresh()
        return self.compare.shown

    def press(self, key, control=False):
        self.window.refresh()
        self.bot.keyClick(
            self.window,
            key,
            Qt.KeyboardModifier.ControlModifier if control else Qt.KeyboardModifier.NoModifier,
        )

    def click(self, widget, **where):
        self.bot.mouseClick(widget, Qt.MouseButton.LeftButton, **where)

    def choose(self, box, text):
        self.click(box)
        view = box.view()
        self.bot.keyClick(view, Qt.Key.Key_Home)
        for _ in range(box.findText(text)):
            self.bot.keyClick(view, Qt.Key.Key_Down)
        assert view.currentIndex().data() == text
        self.bot.keyClick(view, Qt.Key.Key_Return)
        self.focus()

    def type(self, field, text):
        field.setFocus()
        field.selectAll()
        self.bot.keyClicks(field, str(text))
        self.bot.keyClick(field, Qt.Key.Key_Return)

    def answer_dialog(self, path):
        dialog = next(each for each in self.window.findChildren(QFileDialog) if each.isVisible())
        field = dialog.findChild(QLineEdit, "fileNameEdit")
        dialog.activateWindow()
        field.setFocus()
        self.until(field.hasFocus)
        field.setCompleter(None)  # its popup would take the keys
        self.bot.keyClicks(field, str(path))
        self.click(dialog.findChild(QDialogButtonBox).buttons()[0])
        self.focus()

    def click_menu(self, menu, text):
        menu.popup(self.window.pos())
        self.click(
            menu,
            pos=menu.actionGeometry(
                next(each for each in menu.actions() if text in each.text())
            ).center(),
        )

    def reads(self, text, label=None):
        self.until(lambda: text in (label or self.window.banner.label).text())

    def screen(self, side=0):
        """Return a pane's grey pixels as they are painted."""
        image = (
            self.compare.panes[side]
            .viewport()
            .grab()
            .toImage()
            .convertToFormat(QImage.Format.Format_Grayscale8)
        )
        return np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8).reshape(
            image.height(), -1
        )[:, : image.width()]


@pytest.fixture
def launch(qtbot, tmp_path):
    QSettings.setPath(
        QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(tmp_path / "settings")
    )
    users = []

    def open_window(*arguments, **wish):
        users.append(User(qtbot, *arguments, **wish))
        users[-1].session.saving.folder = tmp_path / "saved"
        return users[-1]

    yield open_window
    for user in users:
        user.window.close()
        user.window.deleteLater()
    qtbot.wait(1)
    gc.collect()
    assert not [each.name for each in threading.enumerate() if each.name.startswith("evlive")]


@pytest.fixture
def paused(launch, take):
    user = launch(take, playing=False, frame=4)
    user.settle()
    return user
