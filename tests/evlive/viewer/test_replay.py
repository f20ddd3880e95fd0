import random
import shutil
from threading import Event

import numpy as np
import pytest
from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt6.QtGui import QColor, QDragEnterEvent, QDropEvent, QPalette
from PyQt6.QtWidgets import QApplication, QLabel

import evlive
from evlive.engine.painters.network import NetworkPainter
from evlive.viewer import renderer
from evlive.viewer.views import View
from tests.support.files import filmed, pngs, psnr, stereo, write


@pytest.fixture(scope="module")
def long_take(tmp_path_factory):
    return write(tmp_path_factory.mktemp("long") / "long.aedat4", filmed(frames=80))


def drop(user, path):
    data, rest = QMimeData(), (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    data.setUrls([QUrl.fromLocalFile(str(path))])
    for kind, at in (QDragEnterEvent, QPoint(300, 300)), (QDropEvent, QPointF(300, 300)):
        QApplication.sendEvent(
            user.window.windowHandle(), kind(at, Qt.DropAction.CopyAction, data, *rest)
        )


def test_files_open_by_dialog_drop_and_recent_list_under_plain_names(launch, take, tmp_path):
    user, odd = launch(), shutil.copy(take, tmp_path / "<b>R&D [*].aedat4")
    assert (
        user.window.welcome.isVisible() and "drop an .aedat4" in user.window.welcome.heading.text()
    )
    user.press("O", control=True)
    user.answer_dialog(take)
    user.reads("take.aedat4", user.window.status.running)
    drop(user, odd)
    user.reads("<b>R&D [*].aedat4", user.window.status.running)
    assert user.window.windowHandle().title() == "<b>R&D [*].aedat4 - evlive"
    assert all(
        each.textFormat() == Qt.TextFormat.PlainText
        for each in user.window.findChildren(QLabel)
        if "R&D" in each.text()
    )
    user.click_menu(user.window.menus.recent, "take.aedat4")
    user.reads("take.aedat4", user.window.status.running)
    assert "R&&D" in user.window.menus.recent.actions()[0].text()


def test_seeks_and_steps_show_what_an_export_does(launch, long_take):
    user, expected = launch(long_take), list(evlive.upscale(long_take))
    user.settle()
    user.press(Qt.Key.Key_Space)
    timeline = user.window.transport.timeline
    assert timeline.curve.getData()[1].mean() == pytest.approx(
        user.session.recording.reader.entries_of(user.session.recording.streams.events)[
            "count"
        ].sum()
        / 3.2,
        rel=0.1,
    )
    user.click(
        timeline.viewport(),
        pos=timeline.mapFromScene(timeline.getViewBox().mapViewToScene(QPointF(60.5, 1))),
    )
    for key, number in (
        (None, 60),
        (Qt.Key.Key_Right, 61),
        (Qt.Key.Key_Left, 60),
        (Qt.Key.Key_Home, 0),
    ):
        if key:
            user.press(key)
        shown = user.settle()
        assert shown.frame.number == number and psnr(shown.pictures[1], expected[number].image) > 48


def test_play_loops_or_ends_at_the_chosen_speed(paused):
    numbers = []
    paused.compare.painted.connect(lambda shown: numbers.append(shown.frame.number))
    paused.press("]")
    assert paused.session.wish.speed == 2
    paused.choose(paused.window.transport.speed, "0.5x")
    assert paused.session.wish.speed == 0.5
    paused.press(Qt.Key.Key_Space)
    paused.until(lambda: (np.diff(numbers) < 0).any())
    paused.press("L")
    paused.until(lambda: not paused.session.wish.playing)
    assert paused.settle().frame.number == 7


def test_random_seeks_and_model_changes_leave_no_stale_frame(launch, long_take):
    user, rng, stale = launch(long_take), random.Random(0), []
    session, present = user.session, user.compare.present
    user.settle()

    def checked(shown):
        wish = session.wish
        width = 64 * (wish.request.scale or 4)
        if (shown.generation, shown.views, shown.pictures[1].shape[1]) != (
            wish.generation,
            wish.views,
            width,
        ):
            stale.append(shown)
        present(shown)

    user.compare.present = checked
    for _ in range(200):
        rng.choice(
            [
                lambda: session.seek(rng.randrange(80)),
                lambda: session.show(1, View("result", rng.choice(["evtexture++", "efsr-net"]))),
                lambda: session.set_scale(rng.choice([2, 4])),
            ]
        )()
        user.settle() if rng.random() < 0.2 else user.bot.wait(rng.randrange(15))
    session.seek(33, pause=True)
    assert user.settle().frame.number == 33
    assert not stale and session.message is None and session.statistics.frames_shown > 30


def test_errors_appear_in_the_window_and_leave_it_working(paused, tmp_path):
    drop(paused, tmp_path / "none.aedat4")
    paused.reads("does not exist")
    paused.settle()
    paused.click_menu(paused.window.menus.menus["Model"], "Open a model")
    paused.answer_dialog(tmp_path)
    paused.reads("not a whole model folder")
    paused.settle()
    paused.press(Qt.Key.Key_Right)
    assert paused.settle().frame.number == 5
    drop(paused, stereo(tmp_path / "two.aedat4"))
    paused.until(paused.window.banner.cameras.isVisible)
    paused.choose(paused.window.banner.cameras, "DAVIS346_R2")
    paused.reads("of 3", paused.window.transport.position)


def test_the_window_answers_while_a_model_loads(paused, monkeypatch):
    gate, load = Event(), renderer.load_painter
    monkeypatch.setattr(
        renderer, "load_painter", lambda *arguments: gate.wait(60) and load(*arguments)
    )
    paused.choose(paused.window.view_bar.sides[1], "EFSR-Net")
    paused.reads("Loading", paused.window.status.running)
    paused.press("2")
    assert paused.compare.mode == "Wipe"
    gate.set()
    assert paused.settle().models == "efsr-net live x4"


def test_a_marked_range_exports_with_progress_and_cancel(paused, take, tmp_path, monkeypatch):
    for key in "I", Qt.Key.Key_Right, Qt.Key.Key_Right, "O":
        paused.press(key)
    paused.press("E", control=True)
    paused.answer_dialog(tmp_path / "out.mkv")
    paused.reads("Exported 3 frames")
    paused.session.export(tmp_path / "frames")
    paused.reads("frames to " + str(tmp_path / "frames"))
    assert np.array_equal(
        pngs(tmp_path / "frames"), [each.image for each in evlive.upscale(take)][4:7]
    )
    gate, process = Event(), NetworkPainter.push
    monkeypatch.setattr(
        NetworkPainter, "push", lambda *arguments: gate.wait(60) and process(*arguments)
    )
    paused.press("E", control=True)
    paused.answer_dialog(tmp_path / "cancelled.mp4")
    paused.until(paused.window.status.progress.isVisible)
    paused.click(paused.window.status.cancel)
    gate.set()
    paused.reads("cancelled.")
    assert not list(tmp_path.glob("*cancelled*"))


def test_the_layout_fits_is_remembered_and_follows_the_theme(paused, launch):
    for key in "2", "C", "P":
        paused.press(key)
    paused.bot.wait(20)
    assert (
        paused.window.minimumSizeHint().width() <= 1280
        and paused.window.minimumSizeHint().height() <= 680
    )
    assert all(
        action.toolTip() != action.text()
        for menu in paused.window.menus.menus.values()
        for action in menu.actions()
        if action.text() and not action.menu()
    )
    palette = paused.window.palette()
    palette.setColor(QPalette.ColorRole.Highlight, QColor("lime"))
    paused.window.setPalette(palette)
    assert paused.window.transport.timeline.curve.opts["pen"].color() == QColor("lime")
    paused.window.close()
    again = launch().window
    assert (
        again.compare.mode == "Wipe" and again.plots.isVisible() and again.camera_panel.isVisible()
    )
