from dataclasses import replace

import cv2
import numpy as np
import pytest

import evlive
from evlive.backends.cpu import CpuBackend
from evlive.config import Config
from evlive.engine.methods.loading import load_method
from evlive.engine.windows import Windower
from tests.support.files import filmed, sweep

NETWORKS = ["evtexture++", "efsr-net"]


@pytest.fixture(scope="module")
def windows():
    return list(Windower().run(filmed(sweep(), 6)))


@pytest.fixture
def compiled(monkeypatch):
    """The frame size of each graph that is compiled."""
    sizes = []
    compile_graph = CpuBackend.__init__

    def noting(backend, graph, report):
        sizes.append(graph.size)
        compile_graph(backend, graph, report)

    monkeypatch.setattr(CpuBackend, "__init__", noting)
    return sizes


def images_of(method, windows):
    upscaled = [each for window in windows for each in method.push(window)] + method.flush()
    assert [id(each.window) for each in upscaled] == [id(window) for window in windows]
    return np.array([each.image for each in upscaled])


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("is_recording", [False, True])
def test_overlapping_gives_the_same_pictures_later_and_ends_at_a_reset(
    name, is_recording, windows, monkeypatch
):
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 2)
    method = load_method(Config(name, backend="cpu"))
    at_once = images_of(method, windows)
    method.reset()
    method.overlap(is_recording)
    assert np.array_equal(images_of(method, windows), at_once)
    assert method.push(windows[0]) == []
    method.reset()
    assert np.array_equal(method.push(windows[0])[0].image, at_once[0])


@pytest.mark.parametrize("name", NETWORKS)
def test_sharpen_changes_between_frames_without_a_compile(name, windows, compiled):
    method = load_method(Config(name, backend="cpu"))
    images_of(method, windows[:2])
    default = method.sharpen
    compiled.clear()
    edges = []
    for value in 0, 0.5, 1:
        method.sharpen = value
        last = images_of(method, windows[2:])[-1]
        edges.append(cv2.Laplacian(last, cv2.CV_32F).std())
    assert edges[0] < edges[1] < edges[2] and method.sharpen == 1 and not compiled
    method.sharpen = None
    assert method.sharpen == pytest.approx(default, abs=0.2)


@pytest.mark.parametrize("value", [-0.1, 1.5, float("nan"), "1"])
def test_a_sharpen_out_of_range_is_refused(value, take):
    with pytest.raises(evlive.EvliveError, match="from 0 to 1"):
        list(evlive.upscale(take, sharpen=value))


def test_each_frame_size_compiles_once_however_often_the_stream_restarts(windows, compiled):
    frame = windows[0].frame
    cropped = replace(frame, image=frame.image[:20, :30])
    (small,) = Windower(frame.size).run([cropped])
    method = load_method(Config(backend="cpu"))
    compiled.clear()
    for _ in range(2):
        method.reset()
        assert method.push(small)[0].image.shape == (80, 120)
        method.push(windows[0])
    assert compiled == [(30, 20), frame.size]
