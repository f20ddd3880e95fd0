import cv2
import numpy as np
import pytest

import evlive
from evlive.files.png import png_bytes


@pytest.fixture
def figure(app, take, tmp_path):
    return lambda *options: app("figure", take, "-o", tmp_path / "figure.png", *options)


def test_each_panel_is_the_crop_of_what_export_gives(figure, take, tmp_path):
    result = list(evlive.upscale(take))[5]
    theirs = np.ascontiguousarray(result.image[::2, ::2])
    (tmp_path / "theirs.png").write_bytes(png_bytes(theirs))
    methods = "--model", "raw", "--model", tmp_path / "theirs.png", "--model", "evtexture++"
    figure("--at", 0.19, "--crop", "8,4,40,30", "--no-overview", *methods).ok()
    picture = cv2.imread(str(tmp_path / "figure.png"), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(picture[:360:12, :480:12], result.original.image[4:34, 8:48])
    assert np.array_equal(picture[:360:6, 490:970:6], theirs[8:68, 16:96])
    assert np.array_equal(picture[:360:3, 980::3], result.image[16:136, 32:192])
    assert picture[360:].min() == 0 and picture[-1].min() == 255


def test_it_tells_the_options_that_draw_it_again(figure, tmp_path):
    methods = "--model", "bicubic", "--model", "edi"
    choices = figure(*methods).ok().err.rpartition("(")[2].rstrip(")\n").split()
    first = (tmp_path / "figure.png").read_bytes()
    figure(*methods, *choices).refused("--overwrite")
    figure(*methods, *choices, "--overwrite").ok()
    assert (tmp_path / "figure.png").read_bytes() == first


@pytest.mark.parametrize(
    ("options", "cause", "status"),
    [
        (["--frame", 8], "frames 0 to 7", 1),
        (["--at", 2], "0.32 s", 1),
        (["--crop", "0,0,0,4"], "64x48", 1),
        (["--label", "one"], "each of the 5", 2),
        (["--model", "missing.png"], "missing.png", 1),
        (["--model", "edi", "--sharpen", 0.5], "edi x4 cannot sharpen", 1),
        (["--size", "live", "--size", "base"], "--size takes one value", 2),
    ],
)
def test_a_wrong_call_is_one_line_and_leaves_nothing(figure, tmp_path, options, cause, status):
    figure(*options).refused(cause, status=status)
    assert not any(tmp_path.iterdir())


def test_a_figure_is_a_png(app, take, tmp_path):
    app("figure", take, "-o", tmp_path / "figure.pdf").refused(".png")


def test_a_folder_of_pngs_and_a_suffix_are_panels(app, figure, take, tmp_path):
    app("export", take, "-o", tmp_path / "theirs", "--model", "edi", "--no-events").ok()
    methods = "--model", tmp_path / "theirs", "--model", "edi:no-events", "--model", "edi"
    figure("--frame", 3, "--crop", "8,4,40,30", "--no-overview", *methods).ok()
    picture = cv2.imread(str(tmp_path / "figure.png"), cv2.IMREAD_UNCHANGED)[:360]
    stored, withheld, used = (picture[:, left : left + 480] for left in (0, 490, 980))
    assert np.array_equal(stored, withheld) and not np.array_equal(stored, used)
