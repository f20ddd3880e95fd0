from datetime import timedelta

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QApplication

import evlive
from evlive.cameras.settings import CameraSettings
from evlive.figures.tone_curve import ToneCurve
from evlive.packets import Frame, make_events
from tests.support.davis import Hardware
from tests.support.files import filmed, frames_in, sweep, write


def exported(path, **options):
    return list(evlive.upscale(path, **options))[4].image


def test_the_scale_and_withheld_events_redraw_while_paused(paused, take, tmp_path):
    paused.choose(paused.window.settings_panel.scale, "x2")
    assert (paused.images()[1] == exported(take, scale=2)).all()
    paused.press("E")
    frames_only = write(tmp_path / "a.aedat4", frames_in(filmed()))
    assert (paused.images()[1] == exported(frames_only, scale=2)).all()
    assert paused.labels()[1] == ("EvTexture++", "without events")
    paused.reads("evtexture++ live x2 on cpu", paused.window.status.running)


def test_sharpen_is_seen_and_changed(paused, take):
    panel, default = paused.window.settings_panel, paused.images()[1]
    assert panel.sharpen.value() / 20 == pytest.approx(
        paused.settle().methods["evtexture++"].sharpen, abs=0.03
    )
    panel.sharpen.setValue(20)
    assert (paused.images()[1] == exported(take, sharpen=1)).all()
    assert (paused.images()[1] != default).any()
    assert not panel.default_sharpen.isChecked()
    paused.click(panel.default_sharpen)
    assert (paused.images()[1] == default).all()
    paused.press("Space")
    paused.settle()
    generation = paused.pipeline.request.generation
    panel.sharpen.setValue(15)
    paused.until(lambda: paused.session.status.sharpen_in_use == 0.75)
    assert paused.pipeline.request.generation == generation  # the stream went on
    paused.choose(paused.image_view.titles[1], "EDI")
    paused.until(lambda: not panel.sharpen.isEnabled())


def test_the_measured_timing_is_seen_and_can_be_overridden(pause_on, tmp_path):
    def inverted(events):
        return make_events(events["timestamp"], events["x"], events["y"], 1 - events["polarity"])

    packets = [each if isinstance(each, Frame) else inverted(each) for each in filmed()]
    user = pause_on(path := write(tmp_path / "a.aedat4", packets))
    rows = user.window.settings_panel.timing
    user.is_reported("--polarity")
    assert (rows.polarity.text(), rows.exposure.text()) == ("Inverted", "10 ms")
    assert rows.source.text().startswith("Measured: polarity inverted. The contrast")
    user.choose(rows.polarity, "Normal")
    user.type(rows.offset, -2.5)
    user.type(rows.exposure, 20)
    stated = exported(path, polarity="normal", event_offset=-2.5, exposure=20)
    assert (user.images()[1] == stated).all()
    user.reads("events 2.5 ms early", user.window.status.running)
    for name in "polarity", "event_offset", "exposure":
        user.click(rows.undo[name])
    assert (user.images()[1] == exported(path)).all()
    assert (rows.polarity.text(), rows.offset.text()) == ("Inverted", "0 ms")


@pytest.mark.parametrize("way_out", ["Return", "Escape", "Space"])
def test_a_number_field_gives_the_keyboard_back(paused, way_out):
    field = paused.window.settings_panel.timing.offset
    field.setFocus()
    field.selectAll()
    paused.press("3", way_out, "2")
    assert paused.display.layout == "Wipe"
    assert paused.pipeline.request.config.event_offset == (None if way_out == "Escape" else 3)
    assert paused.pipeline.request.playing == (way_out == "Space")


def test_the_gain_never_takes_the_keyboard(paused):
    paused.click(paused.window.settings_panel.gain)
    gain = paused.display.tone.gain
    assert gain > 1 and QApplication.focusWidget() is paused.window
    paused.press("Space", "2")
    assert paused.pipeline.request.playing and paused.display.layout == "Wipe"
    assert paused.display.tone.gain == gain


def test_the_camera_panel_shows_no_numbers_for_a_recording(paused):
    paused.press("C")
    panel = paused.window.camera_panel
    fields = [*panel.times.values(), *(each for pair in panel.biases.values() for each in pair)]
    assert {(each.text(), each.isEnabled()) for each in fields} == {("—", False)}
    assert panel.absence.isVisible()


def test_a_camera_that_is_plugged_in_is_noticed_and_picked(paused, desk):
    desk.append(Hardware("DAVIS240C"))
    paused.is_reported("00000123 was plugged in")
    paused.press("C")
    paused.choose(paused.window.camera_panel.cameras, "DAVIS 00000123")
    paused.reads("DAVIS240C_00000123", paused.window.tool_bar.name)
    paused.press("Ctrl+D")  # opening it again must not find it busy
    paused.settle()
    assert not [each for each in paused.session.messages.shown if each.severity == "error"]


def test_settings_reach_the_camera_and_a_profile(live, desk, tmp_path):
    live.press("C")
    panel, hardware = live.window.camera_panel, desk[0]
    live.click(panel.auto_exposure)
    live.type(panel.times["exposure_ms"], 12)
    live.type(panel.times["frame_interval_ms"], 50)
    live.type(panel.biases["On"][1], 200)
    assert hardware.settings["exposure"] == timedelta(milliseconds=12)
    assert hardware.settings["interval"] == timedelta(milliseconds=50)
    assert (hardware.settings["auto"], hardware.settings["On"]) == (False, (5, 200))
    live.click(panel.save)
    live.answer_dialog(tmp_path / "lab")
    assert CameraSettings.load(tmp_path / "lab.toml").biases["On"] == (5, 200)
    assert not panel.times["activity_filter_ms"].isEnabled()  # a DAVIS240C has none
    live.type(panel.times["exposure_ms"], 3)
    live.click(panel.load)
    live.answer_dialog(tmp_path / "lab.toml")
    assert panel.times["exposure_ms"].text() == "12 ms"
    assert panel.times["exposure_ms"].focusPolicy() == Qt.FocusPolicy.ClickFocus


def test_the_plots_follow_rates_and_latency(live):
    live.press("P")
    plots = live.window.plot_panel.plots.values()
    live.until(lambda: all(any(plot.values) for plot in plots))
    live.reads("dropped", live.window.status.figures)


def test_an_exposure_that_is_neither_stated_nor_measured_is_no_number(pause_on, tmp_path):
    frames = [Frame(each.image, each.middle_us) for each in frames_in(filmed())]
    user = pause_on(write(tmp_path / "a.aedat4", frames))
    field = user.window.settings_panel.timing.exposure
    assert field.text() == "Not known"
    user.type(field, 8)
    assert user.settle().frame.exposure_us == 8000


def test_the_size_and_both_directions_can_be_chosen(paused, take):
    panel = paused.window.settings_panel
    paused.choose(panel.size_choice, "base")
    assert (paused.images()[1] == exported(take, size="base")).all()
    paused.choose(panel.size_choice, "Automatic")
    paused.click(panel.switches["two_way"])
    assert (paused.images()[1] == exported(take, two_way=True)).all()


def test_the_status_line_names_only_the_models_on_show(paused):
    paused.choose(paused.image_view.titles[0], "EDI")
    paused.press("Z")
    assert len(paused.settle().results) == 3
    assert paused.session.status.describe_running() == "edi x4 and evtexture++ live x4 on cpu"
    paused.press("3")
    assert paused.session.status.describe_running() == "evtexture++ live x4 on cpu"


def test_the_contrast_can_be_stated(paused, take):
    field = paused.window.settings_panel.timing.contrast
    paused.choose(paused.image_view.titles[1], "EDI")
    paused.type(field, "9")
    paused.is_reported("contrast must be")
    paused.type(field, "0.4,0.5")
    assert (paused.images()[1] == exported(take, model="edi", contrast=(0.4, 0.5))).all()
    assert not (paused.images()[1] == exported(take, model="edi")).all()


def test_a_clipped_recording_suggests_hdr_whose_switch_fills_it_in(pause_on, tmp_path):
    path = write(tmp_path / "a.aedat4", filmed(sweep(2, gain=0.01), dark_level=0.001))
    user = pause_on(path)
    user.is_reported("High dynamic range")
    measured = user.settle().frame.image
    user.click(user.window.settings_panel.switches["hdr"])
    assert (user.images()[1] == exported(path, hdr=True)).all()
    assert user.images()[1].mean() > 20 and (user.settle().frame.image == measured).all()
    assert user.settle().levels == ToneCurve()
