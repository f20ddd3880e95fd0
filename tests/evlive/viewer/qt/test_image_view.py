from dataclasses import replace

import cv2
import numpy as np
import pytest
from PyQt6.QtCore import QPoint

import evlive
from evlive.calibration_files.lens import Lens
from evlive.calibration_files.writing import as_dv
from evlive.packets import Frame, events_between
from evlive.viewer.pictures import DISAGREEMENT_LEGEND
from tests.support.files import CAMERA, SIZE, bicubic, events_in, filmed, write
from tests.support.viewer import pixels_of


def exported(path, **options):
    return list(evlive.upscale(path, **options))[4]


def test_each_side_shows_any_view_of_the_same_instant_under_its_label(paused, take):
    result, seen = exported(take), {}
    for title in "Bicubic", "EDI", "EFSR-Net", "Difference from bicubic", "Raw pixels":
        paused.choose(paused.image_view.titles[0], title)
        seen[title], right = paused.images()
        assert (right == result.image).all()
        assert paused.labels() == [(title, ""), ("EvTexture++", "")]
    plain = bicubic(result.original.image)
    assert (seen["Raw pixels"] == result.original.image).all()
    assert (seen["Bicubic"] == plain).all()
    assert (seen["EDI"] == exported(take, model="edi").image).all()
    assert (seen["EFSR-Net"] == exported(take, model="efsr-net").image).all()
    difference = 128 + 4 * (result.image.astype(int) - plain)
    assert (seen["Difference from bicubic"] == difference.clip(0, 255)).all()
    for slot, title in enumerate(paused.image_view.titles):
        assert paused.image_view.picture_box(slot).contains(title.geometry())


@pytest.mark.parametrize("layout", "123")
def test_holding_f_swaps_the_labels_with_the_pictures(paused, layout):
    paused.press(layout)
    labels, pixels = paused.labels(), paused.screen()
    paused.bot.keyPress(paused.window, "F")
    assert paused.labels() == (labels[::-1] if len(labels) == 2 else [("Raw pixels", "")])
    assert (paused.screen() != pixels).any()
    paused.bot.keyRelease(paused.window, "F")
    assert paused.labels() == labels
    assert (paused.screen() == pixels).all()


def test_the_wipe_drags_and_no_zoom_takes_it_off_the_screen(paused):
    image_view = paused.image_view
    paused.press("3")
    right = paused.screen()
    paused.bot.keyPress(paused.window, "F")
    left = paused.screen()
    paused.bot.keyRelease(paused.window, "F")
    paused.press("2")
    paused.drag(image_view, paused.point(32, 20), image_view.on_screen((16, 20)).toPoint())
    edge, wiped = image_view.wipe_x - image_view.picture_box(0).left(), paused.screen()
    assert edge == pytest.approx(left.shape[1] / 4, abs=1)
    assert (wiped[:, : edge - 15] == left[:, : edge - 15]).all()
    assert (wiped[:, edge + 15 :] == right[:, edge + 15 :]).all()
    paused.scroll(image_view, paused.point(60, 40), 12)
    assert paused.display.viewport.visible.x > 16
    assert pixels_of(image_view)[100:200, image_view.wipe_x].min() > 230


def test_zoom_and_pan_hold_both_sides_stay_crisp_and_are_read_out(paused):
    viewport, readout = paused.display.viewport, paused.window.tool_bar.zoom
    assert readout.text() == f"Fit {paused.image_view.picture_box(0).width() / 64:.0%}"
    at = paused.point(20, 20, slot=1)
    paused.scroll(paused.image_view, at, 6)
    assert (paused.image_view.on_screen((20, 20), 1).toPoint() - at).manhattanLength() < 8
    paused.choose(readout, "3200%")
    paused.reads("3200%", readout)
    corner = viewport.corner
    paused.drag(paused.image_view, QPoint(300, 300), QPoint(236, 268))
    assert np.subtract(viewport.corner, corner) == pytest.approx([2, 1])
    raw, result = paused.screen(0), paused.screen(1)
    assert set(np.unique(raw)) <= set(
        paused.display.levels.table[paused.settle().frame.image].ravel()
    )
    assert np.corrcoef(raw.ravel(), result.ravel())[0, 1] > 0.8
    paused.press("0")
    assert viewport.visible.width == 64


def test_the_events_view_counts_over_the_chosen_span_and_the_cursor_reads_it(paused):
    paused.choose(paused.image_view.titles[0], "Events")
    events, frame = events_in(filmed()), paused.settle().frame
    for span, start_us, end_us in (
        ("One frame", frame.end_us - 40_000, frame.end_us),
        ("The exposure", frame.timestamp_us, frame.end_us),
        ("5 ms", frame.middle_us - 2500, frame.middle_us + 2500),
        ("100 ms", frame.end_us - 100_000, frame.end_us),
    ):
        paused.choose(paused.window.settings_panel.span, span)
        inside, counts = events_between(events, start_us, end_us), np.zeros((48, 64, 2), int)
        np.add.at(counts, (inside["y"], inside["x"], inside["polarity"]), 1)
        assert (paused.display.picture(paused.display.views[0]).values == counts).all()
        assert paused.labels()[0] == ("Events", f"{(end_us - start_us) // 1000} ms")
    y, x = np.unravel_index(counts[12:].sum(axis=2).argmax(), (36, 64))
    paused.point(x + 0.5, y + 12.5)
    off, on = counts[y + 12, x]
    paused.reads(f"x {x}, y {y + 12}   Events: {on} ON, {off} OFF", paused.window.status.pointer)


def test_the_disagreement_has_a_colour_bar_and_the_cursor_reads_the_error(paused):
    raw, result = paused.images()
    paused.point(10.6, 20.6, slot=1)
    readings = f"x 10, y 20   Raw pixels: {raw[20, 10]}   EvTexture++: {result[82, 42]}"
    paused.reads(readings, paused.window.status.pointer)
    paused.choose(paused.image_view.titles[0], "Disagreement")
    error = cv2.absdiff(cv2.resize(result, SIZE, interpolation=cv2.INTER_AREA), raw)
    paused.point(10.6, 20.6)
    paused.reads(f"Disagreement: off by {error[20, 10]}", paused.window.status.pointer)
    assert (paused.images()[0] == DISAGREEMENT_LEGEND.colours[0, error.clip(0, 16)]).all()
    bars = (row[16:203][5::11] for row in paused.screen()[-60:])
    assert any((bar == DISAGREEMENT_LEGEND.colours[0]).all() for bar in bars)


def test_the_loupe_shows_the_same_pixels_in_every_view(paused, take):
    paused.press("Z")
    paused.settle()
    tray = paused.window.loupe
    paused.click(paused.image_view, paused.point(20.2, 30.2))
    paused.point(50, 20)  # it is pinned
    paused.scroll(tray, QPoint(50, 50), 1)
    result, pixels = exported(take), pixels_of(tray)
    expected = {
        "Raw pixels": result.original.image[22:38, 12:28],
        "EvTexture++": result.image[88:152, 48:112],
        "EFSR-Net": exported(take, model="efsr-net").image[88:152, 48:112],
    }
    titles = [view.title for view in tray.views]
    assert len(titles) == 8
    for title, crop in expected.items():
        x, y, width, height = tray.tile(titles.index(title)).toRect().getRect()
        tile = pixels[y : y + height, x : x + width, 0]
        enlarged = cv2.resize(crop, tile.shape, interpolation=cv2.INTER_NEAREST_EXACT)
        assert (tile == paused.display.levels.applied(enlarged)).mean() > 0.9
    paused.press("Space")
    assert list(paused.settle().results) == ["evtexture++"]


def test_levels_fit_a_dark_recording_on_both_sides_alike_and_can_be_switched_off(
    pause_on, tmp_path
):
    dark = [
        replace(each, image=each.image // 6) if isinstance(each, Frame) else each
        for each in filmed()
    ]
    user = pause_on(write(tmp_path / "dark.aedat4", dark))
    left, right = user.screen(0).mean(), user.screen(1).mean()
    assert left > 90 and right == pytest.approx(left, abs=3)
    user.press("A")
    plain = user.screen(0).mean()
    assert plain == pytest.approx(user.settle().frame.image.mean(), abs=2)
    user.window.settings_panel.gain.setValue(10)  # tenths of a stop
    assert user.screen(0).mean() == pytest.approx(2 * plain, abs=1)
    assert user.screen(1).mean() == pytest.approx(2 * plain, abs=3)


def test_undistortion_applies_to_both_sides(paused, take, tmp_path):
    lens = Lens(CAMERA, SIZE, (50, 50), (32, 24), "radial-tangential", (-0.3, 0, 0, 0))
    (tmp_path / "lens.json").write_text(as_dv(lens))
    paused.pick("Model", "Add a calibration")
    paused.answer_dialog(tmp_path / "lens.json")
    paused.press("U")
    left, right = paused.images()
    assert (right == exported(take, calibration=tmp_path / "lens.json", undistort=True).image).all()
    reduced = cv2.resize(right, SIZE, interpolation=cv2.INTER_AREA)
    assert cv2.PSNR(reduced, left) > cv2.PSNR(reduced, exported(take).original.image) + 3
    paused.choose(paused.image_view.titles[0], "Events")
    assert paused.screen().any()


def test_a_colour_recording_stays_in_colour_in_every_view(pause_on, tmp_path):
    def reddened(frame):
        return replace(frame, image=np.dstack([frame.image // 3, frame.image // 2, frame.image]))

    packets = [reddened(each) if isinstance(each, Frame) else each for each in filmed()]
    user = pause_on(write(tmp_path / "a.aedat4", packets))
    user.press("Z", "Right")
    blue, green, red = user.settle().frame.image[20, 10]
    user.point(10.5, 20.5)
    user.reads(f"Raw pixels: {red} {green} {blue}", user.window.status.pointer)
    for pixels in user.screen(0), user.screen(1), pixels_of(user.window.loupe):
        assert pixels[..., 2].mean() > pixels[..., 0].mean() + 10
