from pathlib import Path

import pytest
from PyQt6.QtCore import QSettings
from PyQt6.QtWidgets import QLabel, QPlainTextEdit

from evlive.viewer.qt.dialogs.help import KeysDialog, LogDialog
from evlive.viewer.qt.widgets import IconButton
from tests.support.files import ROOT
from tests.support.viewer import pixels_of


def store(text):
    path = Path(QSettings("evlive", "viewer").fileName())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_both_themes_reach_every_part_and_are_remembered(paused, launch):
    window = paused.window
    parts = window.tool_bar, window.settings_panel, window.transport.timeline, window.status
    for theme, is_light in ("dark", False), ("light", True):
        window.commands[theme].trigger()
        assert [pixels_of(each).mean() > 128 for each in parts] == [is_light] * len(parts)
    window.close()
    assert launch().window.commands["light"].isChecked()


def test_every_button_has_its_own_icon_and_names_its_key(paused):
    buttons = [
        button
        for bar in (paused.window.tool_bar, paused.window.transport)
        for button in bar.findChildren(IconButton)
        if button.isVisible()
    ]
    assert len({pixels_of(each).tobytes() for each in buttons}) == len(buttons) > 15
    assert all(each.defaultAction().shortcut().toString() in each.toolTip() for each in buttons)
    play = next(each for each in buttons if "Space" in each.toolTip())
    before = pixels_of(play)
    paused.click(play)
    assert paused.pipeline.request.playing and (pixels_of(play) != before).any()


def test_full_screen_leaves_the_pictures_and_the_keys(paused):
    window = paused.window
    paused.press("F11")
    assert window.isFullScreen() and window.transport.isVisible()
    assert not any(each.isVisible() for each in (window.menuBar(), window.settings_panel))
    paused.focus()
    paused.press("2", "Escape")
    assert paused.display.layout == "Wipe"
    assert not window.isFullScreen()
    assert window.settings_panel.isVisible() and not window.camera_panel.isVisible()


def test_help_and_the_manual_list_every_key(paused):
    paused.press("F1")
    listed = {each.text() for each in paused.dialog(KeysDialog).findChildren(QLabel)}
    actions = paused.window.commands.actions.values()
    keys = [each.shortcut().toString() for each in actions if each.shortcuts()]
    assert len(keys) == len(set(keys)) and {*keys, "hold F"} <= listed
    manual = (ROOT / "docs/viewer.md").read_text()
    assert not [key for key in keys if f"`{key}`" not in manual]


def test_messages_never_move_the_pictures_and_can_be_read_again(paused):
    box = paused.image_view.geometry()
    for number in range(5):
        paused.session.messages.report(
            f"<b>{number} " + "x" * 300, "warning" if number else "error"
        )
    paused.is_reported("<b>4")
    toasts = paused.window.toasts.shown
    assert sorted(each.text[3] for each in toasts) == ["0", "3", "4"]
    assert all(box.contains(each.geometry()) for each in toasts.values())
    assert paused.image_view.geometry() == box
    paused.pick("Help", "Messages")
    assert paused.dialog(LogDialog).findChild(QPlainTextEdit).toPlainText().count("<b>") == 5


def test_the_layout_fits_a_small_screen_and_is_remembered(paused, launch):
    paused.press("2", "C", "P", "Z", "A")
    paused.settle()
    size = paused.window.minimumSizeHint()
    assert size.width() <= 1280 and size.height() <= 660
    paused.press("F11")
    paused.window.close()
    again = launch()
    assert again.display.layout == "Wipe" and not again.display.tone.automatic
    assert again.window.plot_panel.isVisible() and again.window.camera_panel.isVisible()
    assert not again.window.isFullScreen() and again.window.menuBar().isVisible()


@pytest.mark.parametrize("name", ["a, b", "a,b"])
def test_a_comma_or_nonsense_in_a_preference_does_no_harm(launch, tmp_path, name):
    (tmp_path / name).mkdir()
    folder = tmp_path / name / "new"
    store(f"[General]\nsave_folder={folder}\nmode=a,b\ngeometry=1,2\ndocks=x\nrecent=\ntheme=,\n")
    user = launch(saved=None)
    assert user.session.names.folder == folder
    user.window.close()
    assert launch(saved=None).session.names.folder == folder


def test_the_preferences_of_the_first_release_load(launch):
    store(Path(__file__).with_name("released.conf").read_text())
    user = launch(saved=None)
    window = user.window
    assert user.display.layout == "Wipe"
    assert user.session.names.folder == Path("/data/lab, 2026")
    assert window.height() == 600
    assert window.camera_panel.isVisible() and window.plot_panel.isVisible()
    recent = next(each.menu() for each in window.commands.menus["File"].actions() if each.menu())
    recent.aboutToShow.emit()
    assert [each.text() for each in recent.actions()] == ["/data/b, c.aedat4", "/data/a.aedat4"]
