"""What a first pass learns about each topic, and which camera the topics belong to."""

import re
from array import array
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.packets import Array, Size
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, MAX_EXPOSURE_US
from evlive.recordings.ros.messages import EXPOSURES, LENSES, Codec


@dataclass
class Topic:
    number: int
    name: str
    type: str
    codec: Codec | None
    camera: str = ""
    unsupported: str = ""  # the encoding, where it is none of a DAVIS
    formats: Counter[tuple[Size | None, str | None]] = field(default_factory=Counter)  # size, Bayer
    received_ns: "array[float]" = field(default_factory=lambda: array("d"))
    exposures_us: "array[int]" = field(default_factory=lambda: array("q"))
    lens: Lens | None = None

    @property
    def kind(self) -> str:
        usable = self.formats or not self.unsupported
        return self.codec.kind if self.codec and usable else self.unsupported or self.type

    @property
    def format(self) -> tuple[Size | None, str | None]:
        return self.formats.most_common(1)[0][0] if self.formats else (None, None)

    @property
    def size(self) -> Size | None:
        return self.lens.size if self.lens else self.format[0]

    @property
    def namespace(self) -> str:
        return self.name.removesuffix("/compressed").rpartition("/")[0]


def name_cameras(topics: list[Topic]) -> None:
    """Each topic of events is a camera, and gets the nearest topics of each other kind."""
    for topic in topics:
        topic.camera = topic.namespace or topic.name
    sensors = [each for each in topics if each.kind == EVENTS]
    by_name = {each.name: each for each in sensors}
    namespaces = Counter(each.namespace for each in sensors)
    for sensor in (each for each in sensors if namespaces[each.namespace] > 1):
        # Filtered events beside a camera's own are of the same camera.
        usual = by_name.get(f"{sensor.namespace}/events")
        sensor.camera = usual.camera if usual else sensor.name
    for kind in FRAMES, IMUS, LENSES, EXPOSURES:
        own = [each for each in topics if each.kind == kind]
        for sensor in sensors:
            candidates = [each for each in own if _is_most_similar(sensor, each, sensors)]
            if not any(each.camera == sensor.camera for each in candidates):
                best = max((_similarity(sensor, each) for each in candidates), default=None)
                for topic in (each for each in candidates if _similarity(sensor, each) == best):
                    topic.camera = sensor.camera


def _is_most_similar(sensor: Topic, topic: Topic, sensors: list[Topic]) -> bool:
    sides = {frozenset(each.size) for each in (sensor, topic) if each.size}
    if "render" in topic.name or len(sides) > 1:
        return False
    others = (each for each in sensors if each.camera != sensor.camera)
    return all(_similarity(each, topic) < _similarity(sensor, topic) for each in others)


def _similarity(one: Topic, other: Topic) -> tuple[int, bool]:
    """Words in common count first, and numbers are words: /events0 goes with /cam0/image."""
    words = [set(re.findall(r"[a-z]+|\d+", each.name.lower())) for each in (one, other)]
    return len(words[0] & words[1]), one.namespace == other.namespace


def exposures_of(frames: Topic, exposures: Topic) -> Array:
    """The driver sends an exposure, without a stamp, right after each image."""
    values = np.array(exposures.exposures_us)
    values[(values < 0) | (values > MAX_EXPOSURE_US)] = 0
    sent, wanted = np.array(exposures.received_ns), np.array(frames.received_ns)
    interval = np.median(np.diff(wanted)) if len(wanted) > 1 else np.inf
    if len(sent) == len(wanted) and np.median(np.abs(sent - wanted)) < 0.9 * interval:
        return values
    order = np.argsort(sent, kind="stable")
    return values[order][np.searchsorted((sent[order][1:] + sent[order][:-1]) / 2, wanted)]
