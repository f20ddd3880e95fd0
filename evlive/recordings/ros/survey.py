"""The first pass over a bag."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple

import numpy as np

from evlive.recordings.cache import Progress
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, Contents, Stream, extent
from evlive.recordings.ros.container import Channel, Container, Message
from evlive.recordings.ros.messages import EXPOSURES, LENSES, Codec, UnsupportedEncodingError
from evlive.recordings.ros.topics import Topic, exposures_of, name_cameras
from evlive.recordings.scanning import IndexBuilder, Span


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
