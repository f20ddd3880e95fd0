from threading import Event

import cv2
import numpy as np
import pytest

import evlive
from evlive.config import Section, option_names
from evlive.engine.methods.network import NetworkMethod
from evlive.export.provenance import read_provenance
from evlive.figures.crop import Crop
from evlive.viewer.qt.dialogs.export import ExportDialog
from tests.support.exports import video_frames
from tests.support.files import bicubic, pngs


def saved(user, name):
    user.is_reported(name)
    return cv2.imread(str(user.session.names.folder / name), cv2.IMREAD_UNCHANGED)


def export_dialog(user, name=None):
    user.press("Ctrl+E")
    dialog = user.dialog(ExportDialog)
    if name is not None:
        dialog.name.selectAll()
        user.bot.keyClicks(dialog.name, str(name))
    return dialog


def confirm(user, dialog):
    user.click(dialog.confirm)
    user.focus()


def test_a_snapshot_keeps_the_zoom_and_labels_and_is_named_after_source_and_frame(paused, take):
    result = list(evlive.upscale(take))[4]
    paused.display.tone.automatic = False
    paused.press("Ctrl+S")
    whole = saved(paused, "take-frame000004.png")
    made = read_provenance(paused.session.names.folder / "take-frame000004.png")
    assert made["methods"]["evtexture++ live x4"]["sha256"] and made["config"]["use_events"]
    assert (whole[60:, 512:] == np.kron(result.image, np.ones((2, 2), np.uint8))[60:]).all()
    assert (whole[:40, :200] != np.kron(result.original.image, np.ones((8, 8)))[:40, :200]).any()
    paused.press("3")
    paused.display.viewport.show(Crop(16, 12, 24, 12))
    crop = paused.display.viewport.visible
    paused.press("Ctrl+S")
    zoomed = saved(paused, "take-frame000004-2.png")
    part = crop.of(result.image, (64, 48))
    factor = len(zoomed) // len(part)
    assert crop.width < 30
    assert (zoomed[::factor, ::factor][15:] == part[15:]).all()
    assert (zoomed[::factor, ::factor][:15] != part[:15]).any()
    paused.press("2", "Right", "Ctrl+S")
    assert saved(paused, "take-frame000004.25.png").shape == zoomed.shape


def test_a_snapshot_waits_for_the_finished_picture(pause_on, long_take):
    user = pause_on(long_take, 0)
    user.session.player.seek(50)
    user.press("Ctrl+S")
    first = saved(user, "long-frame000050.png")
    user.settle()
    user.press("Ctrl+S")
    assert (saved(user, "long-frame000050-2.png") == first).all()


def test_one_key_saves_the_strip_that_the_figure_command_draws(paused, app, take, tmp_path):
    paused.display.tone.automatic = False
    paused.press("Z")
    paused.settle()
    paused.point(20.2, 30.2)
    paused.press("S")
    strip = saved(paused, "take-frame000004-strip.png")
    app("figure", take, "-o", tmp_path / "a.png", "--frame", 4, "--crop", "8,18,24,24").ok()
    assert (strip == cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_UNCHANGED)).all()


def test_a_place_that_cannot_be_written_is_reported(paused, take):
    paused.session.names.folder = take / "inside"
    paused.press("Ctrl+S")
    paused.is_reported(take.name)
    assert paused.session.messages.shown[-1].severity == "error"


def test_an_export_offers_a_name_and_follows_the_layout_and_marks(paused, take, tmp_path):
    paused.press("I", "Shift+Right", "Shift+Right", "O")
    dialog = export_dialog(paused)
    assert dialog.name.text() == str(tmp_path / "saved" / "take-evtexture++.mp4")
    assert dialog.sides.text() == "Raw pixels beside EvTexture++"
    confirm(paused, dialog)
    paused.is_reported("wrote 3 frames")
    assert len(video_frames(tmp_path / "saved" / "take-evtexture++.mp4")) == 3
    results = list(evlive.upscale(take))[4:7]
    paused.choose(paused.image_view.titles[0], "Bicubic")
    dialog = export_dialog(paused, "both/")
    paused.click(dialog.switches["labels"])
    confirm(paused, dialog)
    paused.is_reported("both")
    both = [np.hstack([bicubic(each.original.image), each.image]) for each in results]
    assert np.array_equal(pngs(tmp_path / "saved" / "both"), both)
    paused.press("3")
    dialog = export_dialog(paused, tmp_path / "alone.mp4")
    paused.choose(dialog.format, "PNGs")
    confirm(paused, dialog)
    paused.is_reported("alone")
    assert np.array_equal(pngs(tmp_path / "alone"), [each.image for each in results])


def test_an_export_takes_the_windows_settings_as_the_command_line_would(
    paused, app, take, tmp_path
):
    paused.press("E", "[", "+")
    paused.type(paused.window.settings_panel.timing.exposure, 12)
    paused.window.settings_panel.sharpen.setValue(10)
    paused.window.settings_panel.gamma.setValue(20)
    dialog = export_dialog(paused, tmp_path / "window")
    paused.click(dialog.switches["levels"])
    confirm(paused, dialog)
    paused.is_reported("wrote")
    options = "--no-events", "--exposure", 12, "--sharpen", 0.5, "--slow", 2, "--left", "raw"
    looks = "--labels", "--crop", paused.display.viewport.visible, "--levels", paused.display.levels
    app("export", take, "-o", tmp_path / "typed", *options, *looks).ok()
    assert np.array_equal(pngs(tmp_path / "window"), pngs(tmp_path / "typed"))


@pytest.mark.parametrize(
    ("name", "objection", "button"),
    [
        ("old.mp4", "will be replaced", "Replace"),
        ("a.avi", "cannot export", None),
        (" ", "name", None),
    ],
)
def test_an_export_warns_of_its_name(paused, tmp_path, name, objection, button):
    paused.session.names.folder = tmp_path
    (tmp_path / "old.mp4").write_text("precious")
    dialog = export_dialog(paused, name)
    assert objection in dialog.objection.text()
    assert (dialog.confirm.text() if dialog.confirm.isEnabled() else None) == button
    dialog.reject()
    assert (tmp_path / "old.mp4").read_text() == "precious"


def test_an_export_tells_of_damage_as_the_command_line_does(pause_on, app, take, tmp_path):
    cut = tmp_path / "cut.aedat4"
    cut.write_bytes(take.read_bytes()[: take.stat().st_size * 3 // 4])
    said = app("export", cut, "-o", tmp_path / "typed").ok().err.splitlines()[:-1]
    user = pause_on(cut, 0)
    user.session.messages.log.clear()
    confirm(user, export_dialog(user, "shown"))
    user.is_reported("wrote")
    assert said and [line[10:] for line in user.session.messages.log][:-1] == said


def test_an_export_shows_progress_and_can_be_cancelled(paused, tmp_path, monkeypatch):
    gate, push = Event(), NetworkMethod.push
    monkeypatch.setattr(NetworkMethod, "push", lambda *given: gate.wait(60) and push(*given))
    confirm(paused, export_dialog(paused, tmp_path / "cancelled.mp4"))
    paused.reads("Exporting 0 of 8", paused.window.status.exporting)
    paused.click(paused.window.status.cancel)
    gate.set()
    paused.is_reported("was cancelled")
    assert not list(tmp_path.glob("*cancelled*"))


@pytest.mark.parametrize("switch", ["two_way", "best"])
def test_the_export_dialog_has_the_options_of_export(paused, take, tmp_path, switch):
    dialog = export_dialog(paused, tmp_path / "chosen")
    controls = dialog.options.controls
    folders = "model", "hdr_model", "interpolator"
    assert set(option_names(Section.MODEL, without=folders)) <= controls.keys()
    paused.choose(dialog.sides, "alone")
    paused.click(dialog.switches["labels"])
    paused.choose(controls["scale"], "2")
    paused.click(controls[switch])
    paused.bot.keyClicks(controls["fps"], "0")
    assert "between 0.001 and 10000" in dialog.objection.text() and not dialog.confirm.isEnabled()
    controls["fps"].selectAll()
    paused.bot.keyClicks(controls["fps"], "50")
    confirm(paused, dialog)
    paused.is_reported("wrote")
    expected = evlive.upscale(take, scale=2, fps=50, **{switch: True})
    assert np.array_equal(pngs(tmp_path / "chosen"), [each.image for each in expected])
