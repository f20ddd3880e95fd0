"""ROS 2 topics without ROS: its transport is plain DDS, and messages pass here as CDR bytes."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication
from cyclonedds.core import DDSException, InstanceState
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from rosbags.interfaces import Nodetype
from rosbags.typesys import get_types_from_msg
from rosbags.typesys.store import Typestore

from evlive.errors import EvliveError
from evlive.recordings.ros.container import Message
from evlive.recordings.ros.messages import typestore

MAX_DOMAIN = 232  # beyond it, DDS has no ports
EVENT_ARRAY = "dvs_msgs/msg/EventArray"
EVENT_DEFINITIONS = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity",
    EVENT_ARRAY: "std_msgs/Header header\nuint32 height\nuint32 width\ndvs_msgs/Event[] events",
}
# The system grants no more than `net.core.rmem_max`.
RECEIVE_BUFFER = '<Internal><SocketReceiveBufferSize max="16MiB"/></Internal>'
# Without multicast, other nodes are found by announcing this one at each port that they may have.
THIS_MACHINE = """
<General>
  <Interfaces><NetworkInterface address="127.0.0.1" multicast="false"/></Interfaces>
  <AllowMulticast>false</AllowMulticast>
  <MaxMessageSize>65000B</MaxMessageSize>
  <MaxRexmitMessageSize>65000B</MaxRexmitMessageSize>
  <FragmentSize>64000B</FragmentSize>
</General>
<Discovery>
  <ParticipantIndex>auto</ParticipantIndex>
  <MaxAutoParticipantIndex>99</MaxAutoParticipantIndex>
  <SPDPInterval>1s</SPDPInterval>
  <Peers><Peer address="127.0.0.1" PruneDelay="inf"/></Peers>
</Discovery>
"""
TAKEN_AT_ONCE = 1024
RELIABLE = Policy.Reliability.Reliable(max_blocking_time=0)


@dataclass(frozen=True)
class Publication:
    topic: str  # such as /davis/image_raw
    type: str  # such as sensor_msgs/msg/Image
    reliable: bool = True
    latched: bool = False  # a subscriber that comes late still gets the last message


def domain_of_environment() -> int:
    text = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (text.isdecimal() and int(text) <= MAX_DOMAIN):
        raise EvliveError(f"ROS_DOMAIN_ID must be from 0 to {MAX_DOMAIN}, not {text!r:.40}")
    return int(text)


class Node:
    """One DDS participant. Only `on_network` lets it past 127.0.0.1, as CYCLONEDDS_URI says."""

    def __init__(self, domain: int, on_network: bool = False) -> None:
        self.domain = domain
        self.on_network = on_network
        settings = RECEIVE_BUFFER + ("" if on_network else THIS_MACHINE)
        configuration = f"<CycloneDDS><Domain>{settings}</Domain></CycloneDDS>"
        if on_network and (users_own := os.environ.get("CYCLONEDDS_URI")):
            configuration += f",{users_own}"
        earlier_sockets = _socket_descriptors()
        with _failing_as(f"cannot join the ROS 2 domain {domain}"):
            self._domain = Domain(domain, configuration)
            self._participant = DomainParticipant(domain)
        if not on_network:
            _tie_to_loopback(_socket_descriptors() - earlier_sockets)
        self._discovery = BuiltinDataReader(self._participant, BuiltinTopicDcpsPublication)
        self._publications: dict[object, Publication] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._domain.__del__()  # the library's only way to leave; it takes all topics along

    def publications(self) -> set[Publication]:
        """Return what the other nodes publish now."""
        for each in self._discovery.take(TAKEN_AT_ONCE):
            if each.sample_info.instance_state != InstanceState.Alive:
                self._publications.pop(each.key, None)
            elif each.participant_key != self._participant.guid and each.topic_name[:3] == "rt/":
                self._publications[each.key] = Publication(
                    each.topic_name.removeprefix("rt"),
                    each.type_name.replace("::dds_::", "::").replace("::", "/").removesuffix("_"),
                    Policy.Reliability.BestEffort not in each.qos,
                    Policy.Durability.Volatile not in each.qos,
                )
        return set(self._publications.values())

    def publisher(self, publication: Publication, depth: int, like: str = "") -> "Publisher":
        """It keeps `depth` messages for a subscriber that is behind, and never waits for one."""
        topic, qos = self._endpoint(publication, like or publication.type, depth)
        return Publisher(DataWriter(self._participant, topic, qos))

    def subscription(self, publication: Publication, depth: int, like: str = "") -> "Subscription":
        """`like` names a known type with the same fields as the publication's."""
        topic, qos = self._endpoint(publication, like or publication.type, depth)
        any_field_names = Qos(Policy.TypeConsistency.AllowTypeCoercion(), base=qos)
        return Subscription(DataReader(self._participant, topic, any_field_names))

    def _endpoint(self, publication: Publication, like: str, depth: int) -> tuple[Any, Qos]:
        policies = [
            RELIABLE if publication.reliable else Policy.Reliability.BestEffort,
            Policy.Durability.TransientLocal if publication.latched else Policy.Durability.Volatile,
            Policy.History.KeepLast(depth),
        ]
        if like == publication.type:  # since Iron, nodes warn of a topic without its type's hash
            policies.append(
                Policy.Userdata(f"typehash={known_types().hash_rihs01(like)};".encode())
            )
        with _failing_as(f"cannot open the topic {publication.topic}"):
            kind = _idl_type(publication.type, like)
            return Topic(self._participant, f"rt{publication.topic}", kind), Qos(*policies)


class Publisher:
    def __init__(self, writer: Any) -> None:
        self._writer = writer

    @property
    def subscriber_count(self) -> int:
        return self._writer.get_publication_matched_status().current_count

    def publish(self, data: bytes) -> None:
        with _failing_as("cannot publish to ROS 2"):
            self._writer.write(self._writer.data_type.deserialize(data))


class Subscription:
    def __init__(self, reader: Any) -> None:
        self._reader = reader

    @property
    def lost_count(self) -> int:
        return self._reader.get_sample_lost_status().total_count

    def take(self) -> list[Message]:
        """Never waits. A message's time is that at which it was sent."""
        samples = (each for each in self._reader.take(TAKEN_AT_ONCE) if each.sample_info.valid_data)
        return [Message(0, each.sample_info.source_timestamp, each.cdr) for each in samples]


def _socket_descriptors() -> set[int]:
    return {int(each.name) for each in Path("/proc/self/fd").glob("*") if each.is_socket()}


def _tie_to_loopback(descriptors: set[int]) -> None:
    """Cyclone DDS sends only from the address that it is given, but receives on all."""
    for descriptor in descriptors:
        # Before Linux 5.7, only root may.
        with suppress(PermissionError), socket.socket(fileno=os.dup(descriptor)) as own:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


@contextmanager
def _failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except (DDSException, UnicodeError) as error:
        raise EvliveError(f"{what}: {error}") from error


@cache
def known_types() -> Typestore:
    store = typestore(cdr=True)
    for name, definition in EVENT_DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store


def _wrapped(kind: Any, data: bytes) -> Any:
    message = object.__new__(kind)
    message.cdr = data
    return message


@cache
def _idl_type(name: str, like: str) -> Any:
    """DDS matches types by their fields, and checks each message against them."""
    fields = {field: _idl_field(*kind) for field, kind in known_types().fielddefs[like][1]}
    package, _, short = name.rpartition("/")
    dds_name = f"{package.replace('/', '::')}::dds_::{short}_"
    struct: Any = make_idl_struct(short, dds_name, fields)
    # Messages stay bytes, since the library would make an object of each event or pixel.
    struct.serialize = lambda message, **_: message.cdr
    struct.deserialize = classmethod(_wrapped)
    return struct


def _idl_field(kind: Nodetype, detail: Any) -> Any:
    if kind == Nodetype.NAME:
        return _idl_type(detail, detail)
    if kind == Nodetype.BASE:
        return {"bool": bool, "string": str}.get(detail[0]) or getattr(types, detail[0])
    element, length = _idl_field(*detail[0]), detail[1]
    idl: Any = types
    return idl.array[element, length] if kind == Nodetype.ARRAY else idl.sequence[element]
