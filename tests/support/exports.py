"""Recordings to export, and the exports read back by libraries that are not evlive's."""

import csv
from dataclasses import replace

import av
import cv2
import dv_processing as dv
import numpy as np
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from evlive.calibration_files.lens import Lens
from evlive.packets import IMU, Readings
from tests.support.files import CAMERA, SIZE, filmed, pngs, write

LENS = Lens(CAMERA, SIZE, (50, 52), (30.3, 25.1), "radial-tangential", (-0.3, 0.1, 0.002, -0.001))
# How each format is asked for.
OUTPUTS = {
    "png": ["out"],
    "mp4": ["out.mp4"],
    "mkv": ["out.mkv"],
    "aedat4": ["out.aedat4"],
    "mcap": ["out.mcap"],
    "euroc": ["out", "--format", "euroc"],
}


def still(path, frames):
    frame, events = filmed(frames=1)

    def later(index):
        moved = events.copy()
        moved["timestamp"] += 40_000 * index
        return replace(frame, timestamp_us=frame.timestamp_us + 40_000 * index), moved

    return write(path, (packet for index in range(frames) for packet in later(index)))


def resting_imu(start_us, end_us):
    """Upright, and turning at 90 degrees a second."""
    records = np.zeros((end_us - start_us) // 1000, IMU)
    records["timestamp"] = np.arange(start_us, end_us, 1000)
    records["accelerometerY"] = -1
    records["gyroscopeZ"] = 90
    return Readings(records)


def table(path):
    return list(csv.reader(path.read_text().splitlines()))


def ros_messages(path, topic):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        return [each.decoded_message for each in reader.iter_decoded_messages(f"/evlive/{topic}")]


def stamp_us(message):
    return message.header.stamp.sec * 10**6 + message.header.stamp.nanosec // 1000


def video_frames(path):
    with av.open(str(path)) as video:
        return list(video.decode(video=0))


def read_back(path):
    """Return the grey images and the instants that they show. A video's start at 0."""
    if path.suffix in (".mp4", ".mkv"):
        frames = video_frames(path)
        return [each.to_ndarray(format="gray") for each in frames], [
            round(each.time * 1e6) for each in frames
        ]
    if path.suffix == ".aedat4":
        file = dv.io.MonoCameraRecording(str(path))
        frames = list(iter(lambda: file.getNextFrame("super_resolved"), None))
        middles = [each.timestamp + each.exposure.microseconds // 2 for each in frames]
        return [each.image.copy() for each in frames], middles
    if path.suffix == ".mcap":
        messages = ros_messages(path, "image_raw")
        images = [np.frombuffer(each.data, np.uint8).reshape(-1, each.step) for each in messages]
        return images, list(map(stamp_us, messages))
    if (camera := path / "mav0/cam0").is_dir():
        rows = table(camera / "data.csv")[1:]
        images = [cv2.imread(str(camera / "data" / name), cv2.IMREAD_UNCHANGED) for _, name in rows]
        return images, [int(time_ns) // 1000 for time_ns, _ in rows]
    rows = table(path / "timestamps.csv")[1:]
    return pngs(path), [int(start) + int(exposure) // 2 for _, start, exposure in rows]


def held(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def as_released(folder):
    """Earlier releases wrote no manifest, and no line for OpenCV."""
    next(folder.rglob("evlive.json")).unlink()
    for path in folder.rglob("sensor.yaml"):
        path.write_text(path.read_text().removeprefix("%YAML:1.0\n"))
