"""Films a photo or a video with the simulated sensor, and keeps the ground truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import trange

from evlive.errors import EvliveError
from evlive.files.outputs import OutputFile
from evlive.files.png import png_bytes
from evlive.images import PICTURES, pictures_in, read_picture
from evlive.packets import Array, Size
from evlive.recordings.aedat4.writer import AedatWriter, camera_streams
from evlive.recordings.formats import SUFFIXES
from evlive.simulator.filming import Scene, Shutter, film
from evlive.simulator.footage import FootageScene
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.lighting import ScaledScene
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.data.library import (
    RUN_FRAMES,
    VIDEOS,
    Footage,
    open_video,
)

OTHER_SUFFIXES = {*SUFFIXES, *VIDEOS, *PICTURES} - {".aedat4"}  # these never name a folder
PHOTO_FRAMES = 50
SWEEP_RADIUS = 24  # sensor pixels


@dataclass(frozen=True)
class Take:
    size: Size
    scale: int
    shutter: Shutter
    profile: SensorProfile
    frames: int | None
    speed: float  # of the sweep over a photo, in sensor pixels a frame
    seed: int
    gain: float = 1.0  # of the light; at 1, the picture's white is the frames'


def ground_truth_folder(recording: Path) -> Path:
    return recording.with_name(
        "truth" if recording.stem == "recording" else f"{recording.stem}-truth"
    )


def simulate(source: Path, output: Path, take: Take) -> Path:
    """`output` is an .aedat4 file, or a folder that gets recording.aedat4.

    Returns the recording.
    """
    if output.suffix.lower() in OTHER_SUFFIXES and not output.is_dir():
        raise EvliveError(f"simulate writes .aedat4 or a folder, not {output.suffix}")
    path = output if output.suffix == ".aedat4" else output / "recording.aedat4"
    folder = ground_truth_folder(path)
    for each in path, folder:
        if each.exists():
            raise EvliveError(f"{each} exists; choose another output")
    scene, frames = _scene(source, take)
    scene = ScaledScene(scene, take.gain)
    sensor = Sensor(take.profile, take.size, np.random.default_rng(take.seed))
    packets = film(scene, sensor, take.shutter)
    streams = camera_streams("evlive_simulated", take.size)
    with OutputFile(path) as recording, AedatWriter(recording.partial, streams) as writer:
        for index in trange(frames, unit="frame", leave=False, disable=None):
            for packet in islice(packets, 2):  # a frame, and its events
                writer.write(packet)
            image = np.rint(255 * scene.ground_truth(index).clip(0, 1)).astype(np.uint8)
            recording.part(f"{folder.name}/{index:06}.png").write_bytes(png_bytes(image))
    return path


def _scene(source: Path, take: Take) -> tuple[Scene, int]:
    width, height = (side * take.scale for side in take.size)
    pictures = tuple(pictures_in(source)) if source.is_dir() else ()
    if len(pictures) < 2 and not source.is_file():
        raise EvliveError(f"{source} is not a file; name a photo, a video or a folder of frames")
    if pictures or source.suffix.lower() in VIDEOS:
        footage = Footage(pictures, len(pictures)) if pictures else open_video(source)
        frames = _Decoded(footage, (width, height))
        return FootageScene(frames, take.scale), min(take.frames or len(frames), len(frames))
    margin = 2 * SWEEP_RADIUS * take.scale

    def sweep(time: float) -> tuple[float, ...]:
        angle = 0.6 + take.speed * time / SWEEP_RADIUS
        return SWEEP_RADIUS * math.cos(angle), SWEEP_RADIUS * math.sin(angle), 0, 0

    photo = _covering(read_picture(source, colour=False), (width + margin, height + margin))
    return LayeredScene([Layer(photo, take.scale, sweep)], take.size), take.frames or PHOTO_FRAMES


def _covering(picture: Array, size: Size) -> Array:
    """Resize and cut to fill `size`, as light between 0 and 1."""
    zoom = max(size[0] / picture.shape[1], size[1] / picture.shape[0])
    width, height = (max(round(side / zoom), 1) for side in size)
    top, left = (picture.shape[0] - height) // 2, (picture.shape[1] - width) // 2
    cut = picture[top : top + height, left : left + width].astype(np.float32) / 255
    return cv2.resize(cut, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


class _Decoded(Sequence[Array]):
    """A video's frames, decoded a run at a time, so that its length does not matter."""

    def __init__(self, footage: Footage, size: Size) -> None:
        self._footage = footage
        self._size = size
        self._run = lru_cache(maxsize=2)(
            lambda index: footage.run(index * RUN_FRAMES, RUN_FRAMES, colour=False)
        )

    def __len__(self) -> int:
        return self._footage.length

    def __getitem__(self, index: Any) -> Any:
        run = self._run(index // RUN_FRAMES)
        return _covering(run[min(index % RUN_FRAMES, len(run) - 1)], self._size)
