import cv2
import numpy as np
import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtWidgets import QApplication

import evlive
from evlive.calibration_files.lens import Lens
from evlive.calibration_files.writing import as_dv
from tests.support.files import CAMERA, SIZE, bicubic, filmed, frames_in, write

LEFT = Qt.MouseButton.LeftButton


def exported(path, **options):
    return list(evlive.upscale(path, **options))[4]


def on_screen(user, x, y, side=0):
    pane = user.compare.panes[side]
    return pane.mapFromScene(pane.box.mapViewToScene(QPointF(x, y)))


def drag(user, start, end):
    viewport = user.compare.panes[0].viewport()
    user.bot.mouseMove(viewport, start + QPoint(1, 1))
    user.bot.wait(30)
    user.bot.mouseMove(viewport, start)
    user.bot.mousePress(viewport, LEFT, pos=start)
    for point in (start + end) / 2, end:
        user.bot.wait(30)
        user.bot.mouseMove(viewport, point)
    user.bot.mouseRelease(viewport, LEFT, pos=end)


def test_each_side_shows_any_view_of_the_same_instant(paused, take):
    frame, seen = exported(take), {}
    for title in (
        "Bicubic",
        "EFSR-Net",
        "Events",
        "Difference from bicubic",
        "Disagreement with the frame",
        "Raw pixels",
    ):
        paused.choose(paused.window.view_bar.sides[0], title)
        seen[title], right = paused.settle().pictures
        assert (right == frame.image).all()
    plain = bicubic(frame.original.image)
    assert (seen["Raw pixels"] == frame.original.image).all() and (seen["Bicubic"] == plain).all()
    assert (seen["EFSR-Net"] == exported(take, model="efsr-net").image).all()
    assert (
        seen["Difference from bicubic"]
        == (128 + 4 * (frame.image.astype(int) - plain)).clip(0, 255)
    ).all()
    assert 0.02 < (seen["Events"].max(axis=2) == 255).mean() < 0.9
    error = cv2.absdiff(
        cv2.resize(frame.image, SIZE, interpolation=cv2.INTER_AREA), frame.original.image
    )
    assert (
        not (seen["Disagreement with the frame"][error == 0] > 5).any()
        and seen["Disagreement with the frame"].max() > 50
    )


def test_changing_scale_or_withholding_events_redraws_while_paused(paused, take, tmp_path):
    paused.press("2", control=True)
    assert (paused.settle().pictures[1] == exported(take, scale=2).image).all()
    paused.press("E")
    assert (
        paused.settle().pictures[1]
        == exported(write(tmp_path / "a.aedat4", frames_in(filmed())), scale=2).image
    ).all()
    paused.reads("evtexture++ live x2 on cpu, events withheld", paused.window.status.running)


def test_holding_a_key_flips_and_the_wipe_drags(paused):
    paused.press("3")
    paused.bot.wait(20)
    right = paused.screen()
    paused.bot.keyPress(paused.window, "F")
    left = paused.screen()
    paused.bot.keyRelease(paused.window, "F")
    assert (left != right).any() and (paused.screen() == right).all()
    paused.press("2")
    drag(paused, on_screen(paused, 32, 20), on_screen(paused, 16, 20))
    edge, wiped = on_screen(paused, 16, 20).x(), paused.screen()
    assert (wiped[:, : edge - 6] == left[:, : edge - 6]).all() and (
        wiped[:, edge + 6 :] == right[:, edge + 6 :]
    ).all()


def test_zoom_and_pan_are_linked_and_pixels_stay_crisp(paused):
    boxes, at = [pane.box for pane in paused.compare.panes], QPointF(on_screen(paused, 20, 20, 1))
    wheel = QWheelEvent(
        at,
        paused.compare.panes[1].viewport().mapToGlobal(at),
        QPoint(),
        QPoint(0, 960),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(paused.compare.panes[1].viewport(), wheel)
    zoomed = boxes[0].viewRect()
    assert zoomed.width() < 20
    drag(paused, QPoint(300, 300), QPoint(200, 250))
    assert boxes[0].viewRect().left() - zoomed.left() == pytest.approx(
        100 * zoomed.width() / boxes[0].width(), rel=0.05
    )
    np.testing.assert_allclose(*(box.viewRange() for box in boxes), atol=0.1)
    assert set(np.unique(paused.screen())) <= set(np.unique(paused.session.shown.frame.image))
    paused.press("0")
    assert boxes[1].viewRect().width() == pytest.approx(64, abs=1)


def test_the_cursor_reads_position_and_both_values(paused):
    paused.bot.mouseMove(paused.compare.panes[1].viewport(), on_screen(paused, 10.6, 20.6, 1))
    left, right = paused.session.shown.pictures
    paused.reads(f"x 10, y 20: {left[20, 10]} | {right[82, 42]}", paused.window.status.pointer)


def test_gain_and_gamma_apply_to_both_sides_and_never_to_what_is_saved(paused, take, tmp_path):
    before = [paused.screen(side).mean() for side in (0, 1)]
    paused.type(paused.window.view_bar.gain, 1.2)
    paused.type(paused.window.view_bar.gamma, 2)
    left, right = (paused.screen(side).mean() - before[side] for side in (0, 1))
    assert left > 30 and right == pytest.approx(left, abs=2)
    paused.press("S", control=True)
    (snapshot,) = (tmp_path / "saved").iterdir()
    assert (cv2.imread(str(snapshot), cv2.IMREAD_UNCHANGED)[:, 256:] == exported(take).image).all()


def test_undistortion_applies_to_both_panes(paused, take, tmp_path):
    (tmp_path / "lens.json").write_text(
        as_dv(Lens(CAMERA, SIZE, (50, 50), (32, 24), "radial-tangential", (-0.3, 0, 0, 0)))
    )
    paused.click_menu(paused.window.menus.menus["Model"], "Add a calibration")
    paused.answer_dialog(tmp_path / "lens.json")
    paused.press("U")
    left, right = paused.settle().pictures
    assert (right == exported(take, calibration=tmp_path / "lens.json", undistort=True).image).all()
    reduced = cv2.resize(right, SIZE, interpolation=cv2.INTER_AREA)
    assert cv2.PSNR(reduced, left) > cv2.PSNR(reduced, exported(take).original.image) + 5
