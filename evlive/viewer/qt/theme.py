"""The light and the dark theme. Widgets that paint themselves take their colours from here."""

from dataclasses import asdict, dataclass
from string import Template

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import QApplication

SYSTEM, LIGHT, DARK = THEMES = "System", "Light", "Dark"
# Whatever lies on a picture looks the same in both themes.
PLATE, ON_PLATE, MARK = QColor(16, 17, 20, 205), QColor("#f2f3f5"), QColor("#ffc24b")


@dataclass(frozen=True)
class Colours:
    backdrop: str  # a neutral grey, as pictures are judged against it
    panel: str
    raised: str
    field: str
    hover: str
    line: str
    text: str
    muted: str
    faint: str
    accent: str
    selected: str
    warning: str
    danger: str


COLOURS = {
    DARK: Colours(
        backdrop="#0e0e0f",
        panel="#18191c",
        raised="#222428",
        field="#26282d",
        hover="#31343a",
        line="#2b2d32",
        text="#e3e5e8",
        muted="#969ba4",
        faint="#585c64",
        accent="#6ea3ff",
        selected="#253552",
        warning="#ffc24b",
        danger="#ff6b6b",
    ),
    LIGHT: Colours(
        backdrop="#e3e3e4",
        panel="#f9f9fa",
        raised="#ffffff",
        field="#ecedf0",
        hover="#e0e2e7",
        line="#d7d9de",
        text="#1d2025",
        muted="#626873",
        faint="#b0b4bc",
        accent="#2563eb",
        selected="#dde7fd",
        warning="#a96500",
        danger="#d12f2f",
    ),
}

STYLE = Template("""
QMainWindow::separator { background: $line; width: 1px; height: 1px; }
QMenuBar { background: $panel; padding: 2px 4px 0 4px; }
QMenuBar::item { padding: 4px 9px; border-radius: 4px; color: $muted; }
QMenuBar::item:selected { background: $hover; color: $text; }
QMenu { background: $raised; border: 1px solid $line; padding: 4px; }
QMenu::item { padding: 5px 18px 5px 10px; border-radius: 4px; }
QMenu::item:selected { background: $selected; color: $text; }
QMenu::item:disabled { color: $faint; }
QMenu::separator { height: 1px; background: $line; margin: 4px 6px; }
QMenu::indicator { left: 6px; }
QToolTip { background: $raised; color: $text; border: 1px solid $line; padding: 4px 6px; }
QStatusBar { background: $panel; border-top: 1px solid $line; min-height: 26px; }
QStatusBar::item { border: none; }
QStatusBar QLabel { padding: 0 8px; }
#top { background: $panel; border-bottom: 1px solid $line; }
#bottom { background: $panel; border-top: 1px solid $line; }
#divider { background: $line; }
#welcome { background: $backdrop; }
#card { background: $raised; border: 1px solid $line; border-radius: 8px; }
QLabel#muted { color: $muted; }
QLabel#strong { font-weight: 600; }
QLabel#heading { font-size: 17pt; }
QLabel#section { color: $muted; font-size: 8pt; font-weight: 600; padding-top: 8px; }
QLabel#warning { color: $warning; }
QLabel#danger { color: $danger; }
QLabel#key { background: $field; border-radius: 4px; padding: 2px 6px; }
QLabel:disabled { color: $faint; }
Button, DropDown, NumberField, #field {
    background: $field; border: 1px solid $field; border-radius: 5px; padding: 3px 6px;
}
Button { padding: 5px 12px; }
DropDown::menu-indicator { image: none; width: 0; }
Button:hover, DropDown:hover, NumberField:hover { background: $hover; border-color: $hover; }
Button:focus, NumberField:focus, #field:focus { border-color: $accent; }
Button:default { background: $accent; border-color: $accent; color: $panel; }
Button:disabled, DropDown:disabled, NumberField:disabled { color: $faint; background: $field; }
#card Button { background: $selected; border-color: $selected; }
Button#link { background: none; border: none; color: $accent; padding: 2px 0; }
Button#link:disabled { color: $faint; }
DropDown#plate, QLabel#plate {
    background: rgba(16, 17, 20, 205); border: none; border-radius: 5px; color: #f2f3f5;
}
DropDown#plate { font-weight: 600; }
DropDown#plate:hover { background: rgba(52, 55, 62, 230); }
QLabel#plate { padding: 5px 9px; color: #ffc24b; }
Slider { min-height: 20px; }
Slider::groove { height: 3px; border-radius: 1px; background: $hover; }
Slider::sub-page { border-radius: 1px; background: $accent; }
Slider::handle { width: 11px; margin: -4px 0; border-radius: 5px; background: $accent; }
Slider::sub-page:disabled, Slider::handle:disabled { background: $faint; }
QProgressBar { background: $hover; border: none; border-radius: 2px; max-height: 4px; }
QProgressBar::chunk { background: $accent; border-radius: 2px; }
Scroller QScrollBar { background: $panel; width: 8px; }
Scroller QScrollBar::handle { background: $faint; border-radius: 2px; margin: 2px; }
Scroller QScrollBar::add-line, Scroller QScrollBar::sub-line { height: 0; }
Scroller QScrollBar::add-page, Scroller QScrollBar::sub-page { background: none; }
""")


def colours() -> Colours:
    """Those of the theme that is applied."""
    is_dark = QApplication.palette().color(QPalette.ColorRole.Window).lightness() < 128
    return COLOURS[DARK if is_dark else LIGHT]


def apply_theme(name: str) -> None:
    """A system that states no preference gets the dark one, which suits pictures best."""
    application = QApplication.instance()
    hints = QApplication.styleHints()
    assert isinstance(application, QApplication) and hints
    if name not in COLOURS:
        name = LIGHT if hints.colorScheme() == Qt.ColorScheme.Light else DARK
    style = STYLE.substitute(asdict(COLOURS[name]))
    if style != application.styleSheet():
        application.setStyle("Fusion")
        application.setPalette(_palette(COLOURS[name]))
        application.setStyleSheet(style)


def _palette(theme: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.field), QColor(theme.panel))
    texts = role.WindowText, role.Text, role.ButtonText, role.ToolTipText
    values = dict.fromkeys(texts, theme.text) | {
        role.Base: theme.raised,
        role.AlternateBase: theme.field,
        role.Highlight: theme.accent,
        role.HighlightedText: theme.panel,
        role.Link: theme.accent,
        role.PlaceholderText: theme.muted,
        role.ToolTipBase: theme.raised,
    }
    for each, value in values.items():
        palette.setColor(each, QColor(value))
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.faint))
    return palette
