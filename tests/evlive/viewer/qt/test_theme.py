import re

from PyQt6 import QtWidgets
from PyQt6.QtGui import QFontMetrics

from evlive.viewer.qt.theme import STYLE
from tests.support.viewer import pixels_of


def test_every_class_that_the_style_names_exists(paused):
    """Qt passes over a selector that fits nothing, and the widget then loses its colours."""
    selectors = re.sub(r"\{.*?\}", "", STYLE.template, flags=re.S)
    widgets = paused.window.findChildren(QtWidgets.QWidget)
    in_use = {kind.__name__ for widget in widgets for kind in type(widget).__mro__}
    named = set(re.findall(r"\b[A-Z]\w+", selectors))
    assert named and named - in_use - set(dir(QtWidgets)) == set()


def test_the_file_dialogs_arrows_are_light_in_the_dark_theme(paused):
    paused.window.commands["dark"].trigger()
    paused.press("Ctrl+O")
    dialog = paused.dialog(QtWidgets.QFileDialog)
    assert pixels_of(dialog.findChild(QtWidgets.QToolButton, "toParentButton")).max() > 180
    dialog.reject()


def test_the_loupes_captions_fit_a_narrow_window(paused):
    paused.window.resize(940, 600)
    paused.press("Z")
    paused.settle()
    tray = paused.window.loupe
    assert tray.fontMetrics().horizontalAdvance("Disagreement") > tray.tile(0).width()
    metrics = QFontMetrics(tray.caption_font())
    widths = [metrics.horizontalAdvance(view.short_title) for view in tray.views]
    assert max(widths) <= tray.caption_width < tray.tile(1).left() - tray.tile(0).left()
