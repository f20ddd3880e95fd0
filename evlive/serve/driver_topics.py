"""Finds a camera driver's topics in a namespace, and stays subscribed as it comes and goes."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from evlive.packets import Notice
from evlive.recordings.choice import listed, preference
from evlive.recordings.reader import EVENTS, FRAMES, LENSES
from evlive.recordings.ros.container import Channel, Message
from evlive.recordings.ros.messages import Codec
from evlive.recordings.ros.scan import Topic, name_cameras
from evlive.serve.dds import EVENT_ARRAY, Node, Publication, Subscription, known_types

SILENT_SECONDS = 2.0
DEPTH = 512  # messages that wait to be read; half a second where a driver sends each millisecond


@dataclass
class DriverTopic:
    publication: Publication
    codec: Codec
    subscription: Subscription
    heard_at: float = field(default_factory=time.monotonic)
    is_silent: bool = False
    has_lost_messages: bool = False

    @property
    def name(self) -> str:
        return self.publication.topic


class DriverTopics:
    """`by_kind` holds one topic for each of the wanted kinds of stream that the driver has."""

    def __init__(self, node: Node, namespace: str, kinds: Collection[str]) -> None:
        self.by_kind: dict[str, DriverTopic] = {}
        self._node = node
        self._namespace = namespace.rstrip("/")
        self._kinds = kinds
        self._publications: set[Publication] = set()

    def take(self, kind: str) -> list[Message]:
        if not (topic := self.by_kind.get(kind)):
            return []
        if messages := topic.subscription.take():
            topic.heard_at = time.monotonic()
        return messages

    def discover(self) -> None:
        publications = self._node.publications()
        if publications == self._publications:
            return
        self._publications = publications
        for kind, (publication, codec) in choose_topics(publications, self._namespace).items():
            known = self.by_kind.get(kind)
            if kind in self._kinds and not (known and known.publication == publication):
                self.by_kind[kind] = topic = self._subscribe(publication, codec)
                if known:
                    topic.heard_at, topic.is_silent = known.heard_at, known.is_silent

    def _subscribe(self, publication: Publication, codec: Codec) -> DriverTopic:
        like = codec.type if codec.type in known_types().types else EVENT_ARRAY
        # Old frames and events are of no use.
        wanted = replace(publication, latched=publication.latched and codec.kind == LENSES)
        return DriverTopic(publication, codec, self._node.subscription(wanted, DEPTH, like))

    def notices(self) -> Iterator[Notice]:
        """Say what has changed: a topic that falls silent, comes back, or loses messages."""
        for kind in FRAMES, EVENTS:
            if not (topic := self.by_kind.get(kind)):
                continue
            is_silent = time.monotonic() - topic.heard_at > SILENT_SECONDS
            if is_silent and not topic.is_silent:
                yield Notice(
                    "stall", f"{topic.name} has sent nothing for {SILENT_SECONDS:g} seconds"
                )
            elif topic.is_silent and not is_silent:
                yield Notice("note", f"{topic.name} is back")
            topic.is_silent = is_silent
            if not topic.has_lost_messages and topic.subscription.lost_count:
                topic.has_lost_messages = True
                yield Notice(
                    "gap",
                    f"messages of {topic.name} were lost on the way; "
                    "a larger net.core.rmem_max or a reliable publisher helps",
                )

    def why_no_frames(self) -> str:
        node = self._node
        line = f"no image topic is in {self._namespace}/ yet, in the ROS 2 domain {node.domain}"
        topics = _usable(self._publications)
        if elsewhere := sorted(each.name for each in topics.values() if each.kind == FRAMES):
            return f"{line}; there are {listed(elsewhere)}"
        hint = "; --ros2-network looks beyond this machine"
        return line if node.on_network else line + hint


def choose_topics(
    publications: Collection[Publication], namespace: str
) -> dict[str, tuple[Publication, Codec]]:
    """Choose for each kind of stream as in a bag. The events are directly in the namespace."""
    topics = _usable([each for each in publications if each.topic.startswith(f"{namespace}/")])
    name_cameras(list(topics.values()))
    cameras = {each.camera for each in topics.values() if each.namespace == namespace}
    chosen: dict[str, tuple[Publication, Codec]] = {}
    # Of two publishers on one topic, only a best-effort subscriber hears both.
    for each in sorted(
        topics, key=lambda each: (preference(each.topic), each.topic, each.reliable)
    ):
        topic = topics[each]
        if topic.codec and topic.camera in cameras:
            chosen.setdefault(topic.kind, (each, topic.codec))
    return chosen


def _usable(publications: Collection[Publication]) -> dict[Publication, Topic]:
    codecs = {each: Codec.of(Channel(each.topic, each.type, "cdr")) for each in publications}
    return {each: Topic(0, each.topic, each.type, codec) for each, codec in codecs.items() if codec}
