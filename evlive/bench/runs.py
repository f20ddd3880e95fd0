"""What `evlive bench` measures by default: each stage, and the whole way."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from evlive import images
from evlive.backends.choice import Choice
from evlive.backends.two_way import with_futures
from evlive.bench.stopwatch import Stopwatch
from evlive.bench.yardstick import Yardstick
from evlive.cameras.simulated import SIZE
from evlive.engine.methods.loading import method_of
from evlive.engine.tensors import voxels
from evlive.engine.tensors.encoder import Encoder
from evlive.engine.windows import Window, Windower
from evlive.packets import Frame, make_events
from evlive.playback import play
from evlive.recordings.recording import Recording

FRAMES, ROUNDS = 16, 5  # references and pipeline take turns, so that a busy spell hits both
PEAK_EVENTS = 500_000  # in a frame, at the DAVIS346's 12 M a second


def time_pipeline(recording: Recording, choice: Choice) -> dict[str, Any]:
    watch, method = Stopwatch(), method_of(choice)
    yardstick = Yardstick() if find_spec("onnxruntime") else None
    numbers, size = range(min(recording.frame_count, FRAMES)), recording.info.size

    def windows() -> Iterator[Window]:
        return Windower(size, method.event_count(size)).run(recording.packets(0, numbers.stop))

    for _ in range(ROUNDS):
        if yardstick:
            yardstick.run(watch)
        list(watch.each("whole", play(recording, method, numbers=numbers)))
    _time_stages(watch, choice, list(watch.each("read and window", windows())))
    if find_spec("torch"):
        from evlive.bench.plain import plain_way

        for _ in range(2):
            list(
                watch.each("plain", plain_way(choice.model, windows(), recording.first_frame_size))
            )
    return {
        "model": choice.model.name,
        "backend": choice.kind.name,
        "precision": choice.precision,
        **_with_ratios(watch),
    }


def time_peak_window() -> dict[str, Any]:
    """Buffering, cutting and both grids, on one core."""
    watch, rng, windower = Stopwatch(), np.random.default_rng(0), Windower()
    yardstick = Yardstick() if find_spec("onnxruntime") else None
    period_us, image = 40_000, np.zeros(SIZE[::-1], np.uint8)
    x, y, polarity = (rng.integers(limit, size=PEAK_EVENTS) for limit in (*SIZE, 2))
    times = np.linspace(0, period_us, PEAK_EVENTS, endpoint=False).astype(np.int64)
    for number in range(30):
        if yardstick and not number % 10:
            yardstick.run(watch)
        events = make_events(times + number * period_us, x, y, polarity)
        frame = Frame(image, number * period_us + 30_000, 10_000)
        with watch.lap("whole"):
            windower.push(events)
            (window,) = windower.push(frame) + windower.flush()
            columns = voxels.Columns.of(window.events, window.start_us, SIZE)
            voxels.voxel_grid(columns, window.start_us, frame.end_us, 5)
            voxels.exposure_grid(columns, frame)
    return {"events": PEAK_EVENTS, **_with_ratios(watch)}


def _time_stages(watch: Stopwatch, choice: Choice, windows: list[Window]) -> None:
    card, size = choice.model.card, windows[0].frame.size
    windows = [window for window in windows if window.frame.size == size]
    encoder, backend = Encoder(card.recipe), choice.start(size)
    steps = list(watch.each("tensors", (encoder.encode(window).tensors for window in windows)))
    if card.backward_state is not None:
        steps = with_futures(choice.start(size, backward=True), steps)
    backend.reset(steps[0]["frame"])
    for window, result in zip(
        windows, watch.each("network", map(backend.step, steps)), strict=True
    ):
        with watch.lap("image"):
            images.like_frame(
                images.unfolded(result, 1 if backend.unfolds else card.unfold),
                window.frame.image,
                card.scale,
            )


def _with_ratios(watch: Stopwatch) -> dict[str, Any]:
    times = watch.figures()
    whole, ratios = times["whole"]["median_ms"], {}
    if "yardstick" in times:
        ratios["yardsticks"] = round(whole / times["yardstick"]["median_ms"], 2)
    if "plain" in times:
        ratios["speedup_over_plain"] = round(times["plain"]["median_ms"] / whole, 2)
    return {"times": times, **ratios}
