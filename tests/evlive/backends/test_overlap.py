"""For a GPU, a recording is read and encoded on threads while the device works."""

import threading

import numpy as np
import pytest

from evlive.config import Config
from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.loading import load_method
from evlive.engine.tensors.encoder import Encoder
from evlive.engine.timing.timing import AS_GIVEN
from evlive.playback import play
from evlive.recordings.recording import Recording

OPTIONS = EngineOptions(timing=AS_GIVEN)


@pytest.mark.parametrize("backend", ["tensorrt", "cuda"])
def test_overlapping_changes_no_pixel_even_after_a_run_was_left(pretend_gpu, take, backend):
    method = load_method(Config(size="live", backend=backend))
    with Recording(take) as recording:
        engine = Engine(recording.info.size, method, OPTIONS)
        expected = [each.image for each in engine.run(recording.packets())]
        left = play(recording, method, OPTIONS)
        next(left)
        names = {thread.name.partition("_")[0] for thread in threading.enumerate()}
        assert {"evlive-reader", "evlive-events", "evlive-frames"} <= names
        del left
        images = [each.image for each in play(recording, method, OPTIONS)]
    assert len(images) == 8 and np.array_equal(images, expected)


@pytest.mark.parametrize(("owner", "name"), [(Encoder, "encode"), (Recording, "_rank")])
def test_a_failure_on_a_thread_reaches_the_caller(pretend_gpu, take, monkeypatch, owner, name):
    method = load_method(Config(size="live"))
    monkeypatch.setattr(owner, name, lambda *_: 1 / 0)
    with Recording(take) as recording, pytest.raises(ZeroDivisionError):
        list(play(recording, method, OPTIONS))
