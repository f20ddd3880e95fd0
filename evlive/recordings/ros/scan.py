"""The first pass over a bag: what each topic holds, and which camera it belongs to."""

import json
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.packets import Array, Size
from evlive.recordings.cache import Progress
from evlive.recordings.choice import TRANSPORT
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import (
    EVENTS,
    EXPOSURES,
    FRAMES,
    IMUS,
    LENSES,
    MAX_EXPOSURE_US,
    Contents,
    Stream,
    extent,
)
from evlive.recordings.ros.clock_rates import Clock, align_clocks
from evlive.recordings.ros.container import Channel, Container, Message
from evlive.recordings.ros.messages import Codec, UnsupportedEncodingError
from evlive.recordings.scanning import IndexBuilder, Span

# dv-ros and dv-ros2 stamp an image at the start of its exposure, and send no exposure.
DV_ROS_PACKAGES = "dv_ros_msgs/", "dv_ros2_msgs/"


@dataclass
class Topic:
    number: int
    name: str
    type: str
    codec: Codec | None
    camera: str = ""
    unsupported: str = ""  # the encoding, where it is none of a DAVIS
    formats: Counter[tuple[Size | None, str | None]] = field(default_factory=Counter)  # size, Bayer
    exposures_us: "array[int]" = field(default_factory=lambda: array("q"))
    lens: Lens | None = None
    clock: Clock = field(default_factory=Clock)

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
        return TRANSPORT.sub("", self.name).rpartition("/")[0]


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
    if len(sides) > 1:
        return False
    others = (each for each in sensors if each.camera != sensor.camera)
    return all(_similarity(each, topic) < _similarity(sensor, topic) for each in others)


def _similarity(one: Topic, other: Topic) -> tuple[int, bool]:
    """Words in common count first, and numbers are words: /events0 goes with /cam0/image."""
    words = [set(re.findall(r"[a-z]+|\d+", each.name.lower())) for each in (one, other)]
    return len(words[0] & words[1] - {"events"}), one.namespace == other.namespace


def exposures_of(frames: Topic, exposures: Topic) -> Array:
    """The driver sends an exposure, without a stamp, right after each image."""
    values = np.array(exposures.exposures_us)
    values[(values < 0) | (values > MAX_EXPOSURE_US)] = 0
    sent, wanted = np.array(exposures.clock.received_us), np.array(frames.clock.received_us)
    interval = np.median(np.diff(wanted)) if len(wanted) > 1 else np.inf
    if len(sent) == len(wanted) and np.median(np.abs(sent - wanted)) < 0.9 * interval:
        return values
    order = np.argsort(sent, kind="stable")
    return values[order][np.searchsorted((sent[order][1:] + sent[order][:-1]) / 2, wanted)]


class BagScan:
    """Lists an entry for each image, and one for each batch's events or IMU samples of a channel.

    An entry's `detail` is the image's place in its batch, or else the channel.
    """

    def __init__(self, place: Callable[[int, int], str]) -> None:
        self.damage: list[str] = []
        self._place = place
        self._index = IndexBuilder()
        self._topics: dict[tuple[str, str], Topic] = {}
        self._compressions: set[str] = set()

    def add_part(self, part: int, container: Container, progress: Progress) -> None:
        # Damage may take a channel's description, which the end of the file repeats.
        undescribed = [
            (batch, channels)
            for batch in container.batches(self.damage, progress)
            if (channels := self._add_batch(part, container, batch))
        ]
        for batch, channels in undescribed:
            if self._add_batch(part, container, batch, channels):
                why = "the description of its topic is lost"
                self.damage.append(skipped(self._place(part, batch[0]), why))
        self._compressions |= container.compressions

    def _add_batch(
        self, part: int, container: Container, batch: Span, only: set[int] | None = None
    ) -> set[int]:
        """Returns the channels that are not described yet."""
        by_channel: dict[int, dict[int, Message]] = defaultdict(dict)
        try:
            for number, message in enumerate(container.messages(batch)):
                if only is None or message.channel in only:
                    by_channel[message.channel][number] = message
        except DamageError as error:
            self.damage.append(skipped(self._place(part, batch[0]), error))
        for channel, messages in by_channel.items():
            if channel in container.channels:
                self._add_messages(self._topic(container.channels[channel]), part, batch, messages)
        return set(by_channel) - set(container.channels)

    def _topic(self, channel: Channel) -> Topic:
        key = channel.topic, channel.type
        if key not in self._topics:
            self._topics[key] = Topic(len(self._topics), *key, Codec.of(channel))
        return self._topics[key]

    def _add_messages(
        self, topic: Topic, part: int, batch: Span, messages: dict[int, Message]
    ) -> None:
        if not (codec := topic.codec):
            return
        if codec.kind in (EVENTS, IMUS):
            with self._noting_damage(topic, part, batch):
                self._add_records(topic, codec, part, batch, list(messages.values()))
            return
        for number, message in messages.items():
            with self._noting_damage(topic, part, batch):
                if codec.kind == FRAMES:
                    frame, bayer = codec.frame(message)
                    topic.formats[frame.size, bayer] += 1
                    topic.clock.add(message.received_ns, frame.timestamp_us)
                    self._index.add(topic.number, batch, extent(frame), number, part)
                elif codec.kind == EXPOSURES:
                    topic.exposures_us.append(codec.exposure_us(message))
                    topic.clock.add(message.received_ns, 0)
                else:
                    topic.lens = topic.lens or codec.lens(message, topic.namespace)

    def _add_records(
        self, topic: Topic, codec: Codec, part: int, batch: Span, messages: list[Message]
    ) -> None:
        count, first_us, last_us = extent(codec.records(messages))
        topic.formats[codec.sensor_size(messages[0]) if codec.kind == EVENTS else None, None] += 1
        self._index.add(topic.number, batch, (count, first_us, last_us), messages[0].channel, part)
        if not topic.clock.stamps_us and (first := extent(codec.records(messages[:1])))[0]:
            topic.clock.add(messages[0].received_ns, first[2])
        if count:
            topic.clock.add(messages[-1].received_ns, last_us)

    @contextmanager
    def _noting_damage(self, topic: Topic, part: int, batch: Span) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            if isinstance(error, UnsupportedEncodingError) and not topic.formats:
                topic.unsupported = str(error)
            else:
                self.damage.append(skipped(self._place(part, batch[0]), error))

    def contents(self) -> Contents:
        topics, entries = list(self._topics.values()), self._index.entries()
        name_cameras(topics)
        contents = Contents({}, entries, self.damage)
        contents.streams = {each.number: _stream(each, topics) for each in topics}
        contents.lenses = {each.camera: each.lens for each in topics if each.lens}
        contents.compression = ", ".join(sorted(self._compressions)) or "NONE"
        align_clocks(contents, {each.number: each.clock for each in topics})
        exposures = {each.camera: each for each in topics if each.exposures_us}
        for topic in topics:
            if topic.kind == FRAMES and topic.formats and topic.camera in exposures:
                # The driver that sends exposures stamps their middle.
                own = entries["stream"] == topic.number
                lengths = exposures_of(topic, exposures[topic.camera])
                entries["first_us"][own] -= lengths // 2
                entries["last_us"][own] = entries["first_us"][own] + lengths
        contents.entries = entries[np.lexsort((entries["offset"], entries["part"]))]
        return contents


def _stream(topic: Topic, topics: list[Topic]) -> Stream:
    size, bayer = topic.format
    siblings = [each for each in topics if each.camera == topic.camera]
    if topic.kind == EVENTS:  # converters may leave the size at zero, or swap its sides
        sizes = [each.size for each in siblings if each.kind == FRAMES and each.size]
        if size not in sizes:
            size = next((each for each in sizes if size in (None, each[::-1])), size)
    is_dv_ros = any(each.type.startswith(DV_ROS_PACKAGES) for each in siblings)
    return Stream(
        topic.number,
        "no calibration" if topic.kind == LENSES and not topic.lens else topic.kind,
        topic.name,
        topic.camera,
        size,
        bayer=bayer,
        layout=json.dumps(astuple(topic.codec)) if topic.codec else "",
        stamped_at_start=is_dv_ros and not any(each.exposures_us for each in siblings),
    )
