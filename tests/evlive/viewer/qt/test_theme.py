import re

from PyQt6 import QtWidgets

from evlive.viewer.qt.theme import STYLE


def test_every_class_that_the_style_names_exists(paused):
    """Qt passes over a selector that fits nothing, and the widget then loses its colours."""
    selectors = re.sub(r"\{.*?\}", "", STYLE.template, flags=re.S)
    widgets = paused.window.findChildren(QtWidgets.QWidget)
    in_use = {kind.__name__ for widget in widgets for kind in type(widget).__mro__}
    named = set(re.findall(r"\b[A-Z]\w+", selectors))
    assert named and named - in_use - set(dir(QtWidgets)) == set()
