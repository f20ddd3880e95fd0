"""A fixed piece of work, so that speeds on a shared or unknown machine can be stated as ratios."""

import os

import numpy as np

from evlive.bench.stopwatch import Stopwatch
from evlive.errors import import_extra

LAYERS, CHANNELS, HEIGHT, WIDTH = 8, 16, 260, 346
THREADS = 2


class Yardstick:
    """Eight 16-channel 3x3 convolutions with ReLU over 346x260, in fp32 on ONNX Runtime."""

    def __init__(self) -> None:
        import onnx.parser

        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it must be set before the import
        runtime = import_extra("onnxruntime", "dev")
        rng = np.random.default_rng(0)
        self._input = {"v0": rng.standard_normal((1, CHANNELS, HEIGHT, WIDTH), np.float32)}
        tensor = f"float[1, {CHANNELS}, {HEIGHT}, {WIDTH}]"
        body = " ".join(
            f"c{k} = Conv <pads = [1, 1, 1, 1]> (v{k}, k{k}) v{k + 1} = Relu(c{k})"
            for k in range(LAYERS)
        )
        model = onnx.parser.parse_model(
            '<ir_version: 9, opset_import: ["": '
            f"18]> work ({tensor} v0) => ({tensor} v{LAYERS}) {{ {body} }}"
        )
        kernels = 0.12 * rng.standard_normal((LAYERS, CHANNELS, CHANNELS, 3, 3), np.float32)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(each, f"k{k}") for k, each in enumerate(kernels)
        )
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = THREADS
        # Or its idle threads would take the cores from what is timed next.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = runtime.InferenceSession(model.SerializeToString(), settings)

    def run(self, watch: Stopwatch, times: int = 10) -> None:
        for _ in watch.each(
            "yardstick", (self._session.run(None, self._input) for _ in range(times))
        ):
            pass
