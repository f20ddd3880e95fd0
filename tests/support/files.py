"""Recordings and pictures for tests."""

from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from evlive.packets import Frame, Notice, join_events, make_events
from evlive.recordings.aedat4.writer import AedatWriter, camera_streams
from evlive.recordings.reader import Stream
from evlive.recordings.recording import Recording
from evlive.simulator.filming import Shutter, film
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.sensor import Sensor, SensorProfile

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
SIZE = 64, 48
CAMERA = "DAVIS346_00000123"
EPOCH_US = 1_700_000_000_000_000


def shared(name):
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED / name


@cache
def texture(seed=0, side=512):
    """Overlapping boxes between 0.1 and 0.9."""
    rng = np.random.default_rng(seed)
    picture = np.full((side, side), 0.5, np.float32)
    for _ in range(side * side // 300):
        x, y, width, height = *rng.integers(-20, side, 2), *rng.integers(5, 40, 2)
        picture[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = rng.uniform(
            0.1, 0.9
        )
    return cv2.GaussianBlur(picture, (0, 0), 0.9)


def sweep(speed=1.0, size=SIZE, gain=1.0, seed=0):
    layer = Layer(
        gain * texture(seed), 4, lambda time: (0.83 * speed * time, 0.56 * speed * time, 0, 0)
    )
    return LayeredScene([layer], size)


def filmed(scene=None, frames=8, exposure_us=10_000, size=SIZE, first=0, **faults):
    sensor = Sensor(SensorProfile(**faults), size, np.random.default_rng(0))
    shutter = Shutter(40_000, exposure_us, EPOCH_US)
    return list(islice(film(scene or sweep(size=size), sensor, shutter, first), 2 * frames))


def truth_of(scene, index):
    return np.rint(255 * scene.ground_truth(index).clip(0, 1)).astype(np.uint8)


def write(path, packets, size=SIZE, streams=None, compression="LZ4"):
    """A packet may be a pair with its stream's number."""
    with AedatWriter(path, streams or camera_streams(CAMERA, size), compression) as writer:
        for packet in packets:
            writer.write(*packet) if isinstance(packet, tuple) else writer.write(packet)
    return path


def random_events(count, start_us=0, end_us=40_000, size=SIZE, seed=0):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.integers(start_us, end_us, count))
    return make_events(times, *(rng.integers(limit, size=count) for limit in (*size, 2)))


def frames_in(packets):
    return [packet for packet in packets if isinstance(packet, Frame)]


def events_in(packets):
    return join_events([packet for packet in packets if isinstance(packet, np.ndarray)])


def read(path, camera=None):
    """Return the frames, the events and the notices."""
    with Recording(path, camera) as recording:
        packets = [*recording.notices, *recording.packets()]
    notices = " ".join(each.text for each in packets if isinstance(each, Notice))
    return frames_in(packets), events_in(packets), notices


def pngs(folder):
    return [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.glob("*.png"))]


def bicubic(image, scale=4):
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)


def psnr(image, ground_truth, border=8):
    inner = np.s_[border : -border or None, border : -border or None]
    return cv2.PSNR(np.ascontiguousarray(image[inner]), np.ascontiguousarray(ground_truth[inner]))


def stereo(path):
    streams = [
        Stream(2 * k + j, kind, f"{kind}{k}", camera, SIZE)
        for k, camera in enumerate(["DAVIS346_L1", "DAVIS346_R2"])
        for j, kind in enumerate(["EVTS", "FRME"])
    ]
    packets = [
        (each, 2 * k + isinstance(each, Frame)) for k in (0, 1) for each in filmed(frames=2 + k)
    ]
    return write(path, packets, streams=streams)
