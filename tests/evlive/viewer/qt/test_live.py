from threading import Event

import pytest

from evlive.cameras.capture import Capture
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.writer import AedatWriter
from tests.support.files import read


def fail(*_):
    raise RuntimeError("out of luck")


def start_recording(user):
    user.press("R")
    user.reads("MB", user.window.transport.take)
    user.until(lambda: user.session.record_control.recorder.frames > 1)


def test_dark_saturated_and_absent_frames_are_pointed_out(live, desk):
    for brightness, advice in (20, "very dark"), (2000, "saturated"):
        desk[0].brightness = brightness
        live.reads(advice, live.window.transport.advice)
    desk[0].silent = True
    live.reads("No frames are arriving", live.window.transport.advice)
    live.reads("stall: 1", live.window.status.figures)


def test_levels_follow_a_camera_into_the_dark(live, desk):
    desk[0].brightness = 30
    live.until(lambda: live.display.levels.white < 60)


def test_a_paused_camera_says_so_and_redraws_the_same_frame(live):
    assert not live.image_view.paused.isVisible()
    live.press("Space")
    frame = live.settle().frame
    assert live.image_view.paused.isVisible()
    assert live.window.transport.state.text() == "Paused"
    live.press("Ctrl+2")
    assert live.images()[1].shape == (360, 480)
    assert live.settle().frame is frame
    live.press("Space")
    live.until(lambda: live.painted[-1].time_us > frame.middle_us)
    assert not live.image_view.paused.isVisible()


def test_one_key_records_whatever_the_view_does_and_closing_finishes(live, tmp_path):
    start_recording(live)
    live.press("Space", "Ctrl+2")
    live.until(lambda: live.session.record_control.recorder.frames > 10)
    live.window.close()
    (path,) = (tmp_path / "saved").iterdir()
    frames = read(path)[0]
    assert frames[-1].timestamp_us - frames[0].timestamp_us == 40_000 * (len(frames) - 1)
    assert f"holds {len(frames)} frames" in live.session.last_word
    with AedatFile(path) as file:
        assert file.header.index_position > 0


@pytest.mark.parametrize("keys", [[], ["Space"]], ids=["playing", "paused"])
def test_a_capture_that_dies_is_reported_fails_the_recording_and_reopens(live, monkeypatch, keys):
    start_recording(live)
    live.press(*keys)
    live.settle()
    with monkeypatch.context() as patch:
        patch.setattr(Capture, "_accept", fail)
        live.until(
            lambda: live.window.welcome.isVisible() and not live.session.record_control.recorder
        )
    live.is_reported("holds")
    shown = [each for each in live.session.messages.shown if "holds" in each.text]
    assert [each.severity for each in shown] == ["error"]
    assert "out of luck" in shown[0].text
    live.window.refresh()
    (again,) = (each for toast in live.window.toasts.shown.values() for each in toast.choices)
    live.click(again)
    count = len(live.painted)
    live.until(lambda: len(live.painted) > count + 2)


def test_a_recorder_that_dies_while_paused_is_reported_and_the_next_one_works(live, monkeypatch):
    start_recording(live)
    live.press("Space")
    with monkeypatch.context() as patch:
        patch.setattr(AedatWriter, "write", fail)
        live.is_reported("the recorder failed (out of luck)")
    assert not live.window.commands["record"].isChecked()
    start_recording(live)
    live.press("R")
    live.until(lambda: not live.session.record_control.is_finishing)
    assert live.session.messages.shown[-1].severity == "news"


def test_stopping_a_recording_does_not_wait_for_the_disk_and_offers_the_file(live, monkeypatch):
    start_recording(live)
    gate, write, is_writing = Event(), AedatWriter.write, Event()
    monkeypatch.setattr(
        AedatWriter, "write", lambda *given: is_writing.set() or (gate.wait(60) and write(*given))
    )
    live.until(is_writing.is_set)
    live.press("R")
    live.reads("Finishing", live.window.transport.take)
    assert not any("Recording to" in each.text for each in live.session.messages.shown)
    gate.set()
    (open_it,) = live.is_reported("holds").choices
    live.click(open_it)
    live.until(lambda: live.pipeline.recording)


def test_a_strip_pauses_a_camera(live, tmp_path):
    live.press("S")
    live.is_reported("Saved")
    (path,) = (tmp_path / "saved").iterdir()
    assert path.name.startswith("DAVIS240C_00000123-") and path.name.endswith("-strip.png")
    assert not live.pipeline.request.playing
