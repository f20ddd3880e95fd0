import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evlive.viewer.viewport import Viewport

sizes = st.tuples(st.integers(8, 700), st.integers(8, 500))
moves = st.tuples(st.floats(0.2, 8), st.integers(-900, 900), st.integers(-900, 900))


def viewport_of(frame_size, pane_size):
    viewport = Viewport()
    viewport.set_frame_size(frame_size)
    viewport.pane_size = pane_size
    return viewport


@given(sizes, sizes, st.lists(moves, max_size=4))
def test_no_zoom_or_pan_loses_the_picture(frame_size, pane_size, steps):
    viewport = viewport_of(frame_size, pane_size)
    for factor, x, y in steps:
        viewport.zoom_by(factor, (abs(x) % pane_size[0], abs(y) % pane_size[1]))
        viewport.pan((x, y))
    *_, width, height = viewport.picture_box
    assert width == pane_size[0] or height == pane_size[1]
    assert viewport.on_screen(np.ones(frame_size[::-1], np.uint8)).shape == (height, width)


@pytest.mark.parametrize("zoom", [0.4, 1.3, 2.5, 7, 20])
@pytest.mark.parametrize("scale", [1, 4])
def test_a_pixel_lands_where_the_cursor_finds_it(zoom, scale):
    viewport = viewport_of((200, 150), (80, 60))
    viewport.set_zoom(zoom)
    image = np.zeros((150, 200), np.uint8)
    image[74:76, 99:101] = 255
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
    weights = cv2.moments(viewport.on_screen(image))
    centre = np.array([weights["m10"], weights["m01"]]) / weights["m00"] + 0.5
    assert centre == pytest.approx(viewport.to_pane((100, 75)), abs=0.5)
