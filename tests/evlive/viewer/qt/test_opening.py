import shutil
from threading import Event

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QLabel

from evlive.errors import EvliveError
from evlive.viewer.worker import renderer, thread
from tests.support import formats
from tests.support.files import SIZE, frames_in, stereo


def test_files_open_by_dialog_drop_and_recent_list_under_plain_names(launch, take, tmp_path):
    user, odd = launch(), shutil.copy(take, tmp_path / "<b>R&D, [*].aedat4")
    name = user.window.tool_bar.name
    assert user.window.welcome.isVisible()
    user.press("Ctrl+O")
    user.answer_dialog(take)
    user.reads("take.aedat4", name)
    user.drop(odd)
    user.reads(odd.name, name)
    assert user.window.windowHandle().title() == f"{odd.name} - evlive"
    labels = [each for each in user.window.findChildren(QLabel) if "R&D" in each.text()]
    assert {each.textFormat() for each in labels} == {Qt.TextFormat.PlainText}
    recent = next(
        each.menu() for each in user.window.commands.menus["File"].actions() if each.menu()
    )
    user.pick(recent, "take.aedat4")
    user.reads("take.aedat4", name)
    assert "R&&D, " in recent.actions()[0].text()


def test_every_format_opens_when_it_is_dropped(launch, tmp_path):
    user, packets = launch(), formats.take()
    for name, write in formats.WRITERS.items():
        user.drop(path := write(tmp_path / name, packets, SIZE))
        user.until(lambda path=path: user.pipeline.source_label == path.name)
        user.press("End")
        assert (user.images()[0] == frames_in(packets)[-1].image).all(), name


@pytest.mark.parametrize("name", ["db3", "text"])
def test_a_folder_opens_by_dialog(launch, tmp_path, name):
    user = launch()
    user.press("Ctrl+Shift+O")
    user.answer_dialog(formats.WRITERS[name](tmp_path / "run.1", formats.take(), SIZE))
    user.reads("run.1", user.window.tool_bar.name)
    user.settle()
    assert user.session.names.source == "run.1"


def test_a_stereo_file_offers_its_cameras(paused, tmp_path):
    paused.drop(stereo(tmp_path / "two.aedat4"))
    choices = paused.is_reported("two.aedat4").choices
    assert [each.text() for each in choices] == ["DAVIS346_L1", "DAVIS346_R2"]
    paused.click(choices[1])
    paused.reads("(3 in all)", paused.window.transport.frame)
    paused.choose(paused.window.tool_bar.cameras, "DAVIS346_L1")
    paused.reads("(2 in all)", paused.window.transport.frame)


def test_a_stereo_file_on_the_command_line_is_refused_with_its_cameras(app, tmp_path):
    app(stereo(tmp_path / "two.aedat4")).refused("DAVIS346_L1", "--camera")


def test_a_first_reading_shows_its_progress_and_gives_way_to_another_file(
    paused, take, monkeypatch
):
    def endless(path, config, progress):
        while True:
            progress(0.37)
            Event().wait(0.01)

    with monkeypatch.context() as patch:
        patch.setattr(thread, "open_recording", endless)
        paused.drop(take.with_name("huge.bag"))
        paused.reads("Reading huge.bag once, to index it: 37%", paused.window.welcome.heading)
    assert paused.window.welcome.progress.isVisible()
    paused.drop(take)
    paused.settle()
    assert paused.image_view.isVisible()


def test_errors_appear_in_the_window_and_leave_it_working(paused, tmp_path):
    paused.drop(tmp_path / "none.aedat4")
    paused.is_reported("does not exist")
    assert paused.settle().frame.number == 4
    paused.pick("Model", "Open a model")
    paused.answer_dialog(tmp_path)
    toast = paused.is_reported("not a whole model folder")
    paused.settle()
    paused.press("Shift+Right")
    assert paused.settle().frame.number == 5
    assert paused.labels()[1] == ("EvTexture++", "")
    paused.click(toast.close_button)
    assert len(paused.session.messages.shown) == 1


def test_the_window_answers_while_a_model_loads(paused, monkeypatch):
    gate, load = Event(), renderer.load_compared
    monkeypatch.setattr(renderer, "load_compared", lambda *given: gate.wait(60) and load(*given))
    paused.choose(paused.image_view.titles[1], "EFSR-Net")
    paused.reads("Loading", paused.window.status.running)
    paused.press("2")
    assert paused.display.layout == "Wipe"
    assert paused.labels()[1] == ("EFSR-Net", "bicubic until it is ready")
    gate.set()
    assert paused.settle().methods["efsr-net"].name == "efsr-net live x4"


def test_a_method_that_fails_under_the_loupe_is_reported_once(paused, monkeypatch):
    def load_all_but_edi(request, *more):
        if request.model == "edi":
            raise EvliveError("edi is out of order")
        return load(request, *more)

    load = renderer.load_compared
    monkeypatch.setattr(renderer, "load_compared", load_all_but_edi)
    paused.press("Z")
    paused.is_reported("out of order")
    paused.settle()
    assert len(paused.session.messages.log) == 1


def test_marks_outlast_a_failed_opening_but_not_their_recording(pause_on, long_take, take):
    user = pause_on(long_take, 20)
    user.press("I")
    user.drop(take.with_name("none"))
    user.is_reported("does not exist")
    user.settle()
    assert user.session.player.marked_frames == range(20, 80)
    user.drop(take)
    user.settle()
    assert user.session.player.marked_frames == range(8)
