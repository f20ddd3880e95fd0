import numpy as np
import pytest

import evlive
from evlive.packets import events_between
from tests.support.commands import finish, start
from tests.support.files import bicubic, events_in, filmed, frames_in, pngs

SOURCE = """
import cv2
import helper_beside_it

def upscale(frame, events):
    return cv2.resize(frame.image, None, fx=4, fy=4, interpolation=helper_beside_it.HOW)

def fails(frame, events):
    return upscale(frame, events) if frame.number < 3 else 1 / 0

def floats(frame, events):
    return upscale(frame, events) / 255

def small(frame, events):
    return frame.image

def forgets(frame, events):
    pass
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # restores the path afterwards
    (tmp_path / "helper_beside_it.py").write_text("from cv2 import INTER_CUBIC as HOW")
    (tmp_path / "broken.py").write_text("def upscale(:")
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path


def test_it_gets_the_corrected_events_since_the_previous_mid_exposure(take):
    given, buffer = [], np.zeros((96, 128), np.uint8)

    def careless(frame, events):
        given.append(events.copy())
        buffer[:] = bicubic(frame.image, 2)
        frame.image[:] = events["x"] = 0
        return buffer

    results = list(evlive.upscale(take, careless, 2, polarity="inverted", event_offset=0))
    frames, events = frames_in(filmed()), events_in(filmed())
    events["polarity"] ^= 1
    for before, frame, own, result in zip(frames, frames[1:], given[1:], results[1:], strict=False):
        assert np.array_equal(own, events_between(events, before.middle_us, frame.end_us))
        assert np.array_equal(result.original.image, frame.image)
        assert np.array_equal(result.image, bicubic(frame.image, 2))


def test_a_file_names_its_function(app, take, mine):
    app("export", take, "-o", mine / "out", "--model", mine / "mine.py:upscale").ok()
    assert np.array_equal(pngs(mine / "out"), [bicubic(each.image) for each in frames_in(filmed())])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("mine.py:fails", ["mine.py:fails failed at frame 3: ZeroDivisionError", "line 9"]),
        ("mine.py:floats", ["mine.py:floats returned a float64 array", "frame 0"]),
        ("mine.py:small", ["(48, 64)", "(192, 256)"]),
        ("mine.py:forgets", ["NoneType"]),
        ("mine.py:missing", ["has no function missing"]),
        ("mine.py", ["mine.py:upscale"]),
        ("nowhere.py:upscale", ["does not exist"]),
        ("broken.py:upscale", ["SyntaxError", "line 1"]),
    ],
)
def test_a_failure_is_one_line_that_names_the_function_and_the_frame(app, take, mine, model, words):
    app("export", take, "-o", mine / "out", "--model", mine / model).refused(*words)
    assert not (mine / "out").exists()


def test_the_viewer_names_a_failure_on_exit_too(take, mine):
    outcome = finish(start(take, "--model", mine / "mine.py:fails", "--duration", 2))
    assert outcome.status == 1 and "mine.py:fails failed at frame" in outcome.err
