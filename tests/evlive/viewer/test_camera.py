from datetime import timedelta

import pytest
from PyQt6.QtCore import QPoint, Qt

from evlive.cameras.settings import CameraSettings
from evlive.recordings.aedat4.reader import AedatFile
from tests.support.davis import Hardware
from tests.support.files import read


@pytest.fixture
def live(launch, desk):
    desk.append(Hardware("DAVIS240C"))
    user = launch(camera="davis240c")
    user.settle()
    return user


def test_a_camera_that_is_plugged_in_is_noticed_and_picked(launch, desk):
    user = launch(camera="simulated")
    user.reads("Simulated camera", user.window.status.running)
    desk.append(Hardware())
    user.reads("00000123 was plugged in")
    user.press("C")
    user.choose(user.window.camera_panel.cameras, "DAVIS 00000123")
    user.reads("DAVIS346_00000123", user.window.status.running)
    user.press("D", control=True)  # opening it again must not find it busy
    user.settle()
    assert user.session.message is None


def test_settings_reach_the_camera_and_a_profile(live, desk, tmp_path):
    live.press("C")
    panel, hardware = live.window.camera_panel, desk[0]
    live.click(panel.auto_exposure, pos=QPoint(8, panel.auto_exposure.height() // 2))
    for field, value in (
        (panel.times["exposure_ms"], 12),
        (panel.times["frame_interval_ms"], 50),
        (panel.biases["On"][1], 200),
    ):
        live.type(field, value)
    assert hardware.settings == {
        "auto": False,
        "exposure": timedelta(milliseconds=12),
        "interval": timedelta(milliseconds=50),
        "On": (5, 200),
        "activity": 0,
        "refractory": 0,
    }
    live.click(panel.save)
    live.answer_dialog(tmp_path / "lab")
    assert CameraSettings.load(tmp_path / "lab.toml").biases["On"] == (5, 200)
    assert not panel.times["activity_filter_ms"].isEnabled()  # a DAVIS240C has none
    hardware.plugged = False
    live.type(panel.times["exposure_ms"], 3)
    assert hardware.settings["exposure"] == timedelta(milliseconds=12)


def test_dark_saturated_and_absent_frames_are_pointed_out(live, desk):
    for brightness, advice in (20, "very dark"), (2000, "saturated"):
        desk[0].brightness = brightness
        live.reads(advice)
    desk[0].silent = True
    live.reads("No frames are arriving")
    live.reads("stall: 1", live.window.status.figures)


def test_one_key_records_whatever_the_view_does_and_closing_finishes(live, tmp_path):
    live.press("R")
    live.reads("MB", live.window.status.recording)
    live.press(Qt.Key.Key_Space)
    live.press("2", control=True)
    assert live.settle().pictures[1].shape == (360, 480)
    live.until(lambda: live.session.saving.recorder.frames > 15)
    live.window.close()
    (path,) = (tmp_path / "saved").iterdir()
    frames = read(path)[0]
    assert frames[-1].timestamp_us - frames[0].timestamp_us == 40_000 * (len(frames) - 1)
    with AedatFile(path) as file:
        assert file.header.index_position > 0


def test_the_status_plots_rates_and_latency(live):
    live.press("P")
    curves = [plot.curve for plot in live.window.plots.plots.values()]
    live.until(lambda: all(curve.yData is not None and curve.yData.max() > 0 for curve in curves))
    live.reads("dropped", live.window.status.figures)
