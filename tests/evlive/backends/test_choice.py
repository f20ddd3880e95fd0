import os
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from evlive.backends.cuda import CudaBackend
from evlive.backends.tensorrt.backend import TensorRtBackend
from evlive.cameras.simulated import SimulatedCamera
from evlive.config import Config
from evlive.engine.methods import pace
from evlive.engine.methods.loading import load_method
from evlive.engine.windows import Windower
from tests.support.commands import finish, python
from tests.support.files import bicubic, filmed, psnr

LIVE = Config(size="live")


def spoil(monkeypatch, kind, precisions):
    step = kind.step
    monkeypatch.setattr(
        kind,
        "step",
        lambda self, tensors: step(self, tensors) // (1 + (self.graph.precision in precisions)),
    )


def test_auto_takes_the_fastest_that_passes_and_says_why(pretend_gpu, monkeypatch):
    said = []
    assert load_method(LIVE, said.append).backend == "tensorrt"
    spoil(monkeypatch, TensorRtBackend, ["fp16"])
    assert load_method(LIVE, said.append).backend == "tensorrt" and "takes fp32" in " ".join(said)
    spoil(monkeypatch, TensorRtBackend, ["fp32"])
    assert load_method(LIVE, said.append).backend == "cuda"
    assert "not tensorrt" in said[-1] and "self-check" in said[-1]


def test_a_back_end_asked_for_by_name_never_falls_back(
    pretend_gpu, monkeypatch, app, take, tmp_path
):
    spoil(monkeypatch, CudaBackend, ["fp16", "fp32"])
    outcome = app("export", take, "-o", tmp_path / "out", "--backend", "cuda")
    assert outcome.status == 1 and "the cuda back end cannot run" in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("backend", ["cpu", "cuda", "tensorrt"])
def test_a_state_that_is_not_finite_is_reset_and_counted(pretend_gpu, backend):
    said = []
    method, windows = (
        load_method(Config(size="live", backend=backend), said.append),
        list(Windower().run(filmed(frames=3))),
    )
    method.push(windows[0])
    memory = np.full((1, 96, 128), 0.5, np.float32)
    memory[:, 40:44, 60:64] = np.nan
    method._forward.backend_for((64, 48))._load_state({"memory": memory})
    assert (method.push(windows[1])[0].image == bicubic(windows[1].frame.image)).all()
    assert psnr(method.push(windows[2])[0].image, bicubic(windows[2].frame.image)) > 24
    assert method.faults == 1 and "broken frame" in said[-1]


def test_telemetry_is_off_before_its_library_is_imported_and_nothing_calls_out(take):
    watch = f"""
import os, sys
switches = {{"openvino": "OPENVINO_TELEMETRY_OPTOUT", "onnxruntime": "ORT_DISABLE_TELEMETRY"}}
def audit(event, arguments):
    if event == "import" and arguments[0] in switches:
        print(arguments[0], os.environ.get(switches.pop(arguments[0])))
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        print("calls out")
        raise OSError
sys.addaudithook(audit)
import evlive
list(evlive.upscale({str(take)!r}, backend="cpu"))
print(sorted({{"torch", "PyQt6", "dv_processing", "tensorrt_rtx"}} & set(sys.modules)))
from evlive.bench.yardstick import Yardstick
import evlive.bench.yardstick
evlive.bench.yardstick.import_extra = lambda name, extra: __import__(name)
Yardstick()
"""
    plain = {
        key: value for key, value in os.environ.items() if "TELEMETRY" not in key and key != "CI"
    }
    assert finish(python("-c", watch, env=plain)).ok().out.splitlines() == [
        "openvino 1",
        "[]",
        "onnxruntime 1",
    ]


@pytest.mark.parametrize(
    ("size", "step_ms", "taken"), [(None, 10, "base"), (None, 60, "live"), ("base", 60, "base")]
)
def test_a_camera_gets_live_where_base_cannot_keep_up(
    pretend_gpu, monkeypatch, size, step_ms, taken
):
    ticks = (step_ms / 1000 * tick for tick in count())
    monkeypatch.setattr(pace, "time", SimpleNamespace(perf_counter=ticks.__next__))
    said = []
    camera_pace = SimulatedCamera((64, 48)).pace()
    assert taken in load_method(Config(size=size), said.append, camera_pace).name
    assert ("takes 60 ms a frame here, too long for one every 40 ms" in " ".join(said)) == (
        taken == "live"
    )
