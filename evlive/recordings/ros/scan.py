"""The first pass over a bag: what each topic holds, and which camera it belongs to."""

import json
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass, field

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.packets import Array, Size
from evlive.recordings.cache import Progress
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, MAX_EXPOSURE_US, Contents, Stream, extent
from evlive.recordings.ros.container import Channel, Container, Message
from evlive.recordings.ros.messages import EXPOSURES, LENSES, Codec, UnsupportedEncodingError
from evlive.recordings.scanning import IndexBuilder, Span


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
        together = codec.kind in (EVENTS, IMUS)
        for number, message in list(messages.items())[: 1 if together else None]:
            try:
                if together:
                    found = extent(codec.records(list(messages.values())))
                    topic.formats[
                        codec.sensor_size(message) if codec.kind == EVENTS else None, None
                    ] += 1
                    self._index.add(topic.number, batch, found, message.channel, part)
                elif codec.kind == FRAMES:
                    frame, bayer = codec.frame(message)
                    topic.formats[frame.size, bayer] += 1
                    topic.received_ns.append(message.received_ns)
                    self._index.add(topic.number, batch, extent(frame), number, part)
                elif codec.kind == EXPOSURES:
                    topic.exposures_us.append(codec.exposure_us(message))
                    topic.received_ns.append(message.received_ns)
                else:
                    topic.lens = topic.lens or codec.lens(message, topic.namespace)
            except DamageError as error:
                if isinstance(error, UnsupportedEncodingError) and not topic.formats:
                    topic.unsupported = str(error)
                else:
                    self.damage.append(skipped(self._place(part, batch[0]), error))

    def contents(self) -> Contents:
        topics, entries = list(self._topics.values()), self._index.entries()
        name_cameras(topics)
        exposures = {each.camera: each for each in topics if each.exposures_us}
        for topic in topics:
            if topic.kind == FRAMES and topic.formats and topic.camera in exposures:
                # The driver that sends exposures stamps their middle.
                own = entries["stream"] == topic.number
                lengths = exposures_of(topic, exposures[topic.camera])
                entries["first_us"][own] -= lengths // 2
                entries["last_us"][own] = entries["first_us"][own] + lengths
        return Contents(
            {
                each.number: _stream(each, topics)
                for each in topics
                if each.kind not in (EXPOSURES, LENSES)
            },
            entries[np.lexsort((entries["offset"], entries["part"]))],
            self.damage,
            {each.camera: each.lens for each in topics if each.lens},
            ", ".join(sorted(self._compressions)) or "NONE",
        )


def _stream(topic: Topic, topics: list[Topic]) -> Stream:
    size, bayer = topic.format
    if topic.kind == EVENTS:  # converters may leave the size at zero, or swap its sides
        frames = (each for each in topics if (each.kind, each.camera) == (FRAMES, topic.camera))
        sizes = [each.size for each in frames if each.size]
        if size not in sizes:
            size = next((each for each in sizes if size in (None, each[::-1])), size)
    layout = json.dumps(astuple(topic.codec)) if topic.codec else ""
    return Stream(
        topic.number, topic.kind, topic.name, topic.camera, size, bayer=bayer, layout=layout
    )
