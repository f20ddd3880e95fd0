"""The table of `evlive bench --table`: every feature, timed end to end, as users run it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evlive.backends.cpu import core_count
from evlive.bench import end_to_end
from evlive.bench.clips import BenchClip
from evlive.bench.serving import serving
from evlive.bench.stopwatch import Stopwatch
from evlive.bench.yardstick import Yardstick
from evlive.calibration_files.lens import RADIAL_TANGENTIAL, Lens
from evlive.calibration_files.writing import as_dv
from evlive.errors import EvliveError
from evlive.recordings.recording import Recording

USUAL = BenchClip()
OTHER_CLIPS = {
    "240x180": BenchClip(size=(240, 180)),
    "640x480": BenchClip(50, (640, 480)),
    "1280x720": BenchClip(20, (1280, 720)),
    "colour": BenchClip(colour=True),
    "a still scene": BenchClip(event_copies=0),
    "12 M events a second": BenchClip(50, event_copies=10),
    "long exposures, 2 pixels of blur": BenchClip(blur=2),
    "long exposures, 15 pixels of blur": BenchClip(100, blur=15),
    "20 frames": BenchClip(20),
}
OVEREXPOSED = BenchClip(gain=4)
SERVED = BenchClip(125, event_copies=4)  # 5 million events a second
OUTPUTS = {
    ".aedat4": ["out.aedat4"],
    ".mcap": ["out.mcap"],
    ".mkv": ["out.mkv"],
    ".mp4": ["out.mp4"],
    "PNG": ["out"],
    "EuRoC": ["out", "--format", "euroc"],
    ".mp4, side by side": ["out.mp4", "--layout", "side-by-side"],
    "PNG, side by side": ["out", "--layout", "side-by-side"],
}


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    measure: Callable[[Path], float]
    clip: BenchClip = USUAL


@dataclass(frozen=True)
class EndToEndTable:
    """`model` holds the keywords of `upscale` that choose one. `source` replaces the usual clip."""

    folder: Path
    model: dict[str, Any]
    source: Path | None = None
    camera: str | None = None

    def run(self, words: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        """Time the rows whose names hold one of the words, each between two yardsticks."""
        rows = [row for row in self._rows() if not (self.source and row.clip != USUAL)]
        rows = [row for row in rows if not words or any(word in row.name for word in words)]
        if not rows:
            raise EvliveError(
                f"no row's name holds {' or '.join(words)}; try export, push or array"
            )
        yardstick = Yardstick() if find_spec("onnxruntime") else None
        path_of = cache(self._path_of)
        for row in rows:
            yield _timed(row, path_of(row.clip), yardstick)

    def _path_of(self, clip: BenchClip) -> Path:
        return self.source or clip.write(self.folder / f"{hash(clip):x}.aedat4")

    def _rows(self) -> Iterator[Row]:
        camera = self.camera
        to_array = partial(end_to_end.file_to_array, camera=camera, **self.model)
        yield Row("file to array", "frame", to_array)
        for name, clip in OTHER_CLIPS.items():
            yield Row(f"file to array, {name}", "frame", to_array, clip)
        yield Row("file to array, --undistort", "frame", partial(self._undistorted, to_array))
        yield Row("file to array, --two-way", "frame", partial(to_array, two_way=True))
        yield Row("file to array, --scale 8", "frame", partial(to_array, scale=8))
        best = partial(end_to_end.whole_call, camera=camera, **self.model, best=True, duration=2)
        yield Row("file to array, --best", "frame", best)
        yield Row("file to array, --hdr", "frame", partial(to_array, hdr=True), OVEREXPOSED)
        yield Row("file to array, --fps 200", "image", partial(to_array, fps=200, duration=2))
        push = partial(end_to_end.pushing, camera=camera, **self.model)
        yield Row("push, 10 ms packets", "frame", partial(push, packet_us=10_000))
        yield Row("push, 1 ms packets", "frame", partial(push, packet_us=1000))
        yield Row("push, with overlap", "frame", partial(push, packet_us=1000, overlap=True))
        yield Row("read", "frame", partial(end_to_end.reading, camera=camera))
        yield Row("seek", "seek", partial(end_to_end.seeking, camera=camera))
        for name, words in OUTPUTS.items():
            yield Row(f"export to {name}", "frame", partial(self._exported, words))
        for jobs in sorted({1, core_count()}):
            yield Row(f"batch to PNG, --jobs {jobs}", "frame", partial(self._batch, jobs))
        yield from self._serving()
        yield from self._commands()

    def _serving(self) -> Iterator[Row]:
        times = cache(lambda path: serving(path, self._options, **self.model))
        yield Row("serve over ROS 2", "frame", lambda path: times(path).interval, SERVED)
        yield Row("serve, latency", "frame", lambda path: times(path).latency, SERVED)
        yield Row("serve, less the engine's", "frame", lambda path: times(path).added, SERVED)

    def _commands(self) -> Iterator[Row]:
        def running(*words: object) -> Callable[[Path], float]:
            return lambda path: end_to_end.command("-m", *words, path)

        output = "--overwrite", "-o"
        first_frame = *self._options, "--duration", 0.001, *output, self.folder / "first"
        sensor = "sensor", *output, self.folder / "sensor.json"
        yield Row("command --help", "run", running("evlive", "--help"))
        yield Row("command info", "run", running("evlive", "info"))
        yield Row("command export, one frame", "run", running("evlive", "export", *first_frame))
        yield Row("command evlive-calibrate sensor", "run", running("calibration", *sensor))

    @property
    def _options(self) -> list[str]:
        given = self.model | {"camera": self.camera}
        return [f"--{name}={value}" for name, value in given.items() if value is not None]

    def _exported(self, words: list[str], path: Path) -> float:
        return end_to_end.exporting(path, *words, *self._options, camera=self.camera)

    def _batch(self, jobs: int, path: Path) -> float:
        return end_to_end.exporting_many(path, jobs, *self._options, camera=self.camera)

    def _undistorted(self, to_array: Callable[..., float], path: Path) -> float:
        with Recording(path, self.camera) as recording:
            width, height = size = recording.info.size
        barrel = -0.3, 0.1, 0, 0
        lens = Lens(
            "bench", size, (width, width), (width / 2, height / 2), RADIAL_TANGENTIAL, barrel
        )
        lens_file = self.folder / "lens.json"
        lens_file.write_text(as_dv(lens), "utf-8")
        return to_array(path, calibration=lens_file, undistort=True)


def _timed(row: Row, path: Path, yardstick: Yardstick | None) -> dict[str, Any]:
    figures: dict[str, Any] = {"name": row.name, "unit": row.unit}
    watch = Stopwatch()
    if yardstick:
        yardstick.run(watch)
    try:
        milliseconds = 1000 * row.measure(path)
    except EvliveError as error:
        return figures | {"failure": str(error)}
    figures["ms"] = round(milliseconds, 2)
    if yardstick:
        yardstick.run(watch)
        figures["yardsticks"] = round(milliseconds / watch.figures()["yardstick"]["median_ms"], 2)
    return figures
