"""From the messages of a topic to frames, events, IMU samples, exposures and lenses."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from evlive.calibration_files.lens import EQUIDISTANT, RADIAL_TANGENTIAL, Lens
from evlive.packets import Array, Frame, Readings, Size
from evlive.recordings.choice import TRANSPORT
from evlive.recordings.compression import decompress, magic
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.reader import EVENTS, EXPOSURES, FRAMES, IMUS, LENSES
from evlive.recordings.ros.container import Channel, Message
from evlive.recordings.ros.events import DECODERS, decode_arrays, layout_of, stated_size
from evlive.recordings.stored_images import as_image, decoded_image
from evlive.recordings.units import from_nanoseconds, imu_readings_of_si

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
EVENT_PACKET = "event_camera_msgs/msg/EventPacket"
EVENT_PACKET_FIELDS = """
std_msgs/Header header
uint32 height
uint32 width
uint64 seq
uint64 time_base
string encoding
bool is_bigendian
uint8[] events
"""
KIND_OF_TYPE = {
    IMAGE: FRAMES,
    COMPRESSED_IMAGE: FRAMES,
    EVENT_PACKET: EVENTS,
    "sensor_msgs/msg/Imu": IMUS,
    "sensor_msgs/msg/CameraInfo": LENSES,
}
ENCODING = re.compile(
    r"(?P<colours>mono|rgba?|bgra?|bayer_(?P<bayer>rggb|bggr|grbg|gbrg))(?P<bits>8|16)"
    r"|(?P<plain_bits>8|16)uc(?P<channels>[134])"
)

PICTURE_FORMATS = re.compile("jpe?g|png|tif|bmp|webp|^$", re.IGNORECASE)
# image_transport's zstd data: height, width, is_bigendian, step, and the length of the encoding.
ZSTD_HEAD = struct.Struct("<IIBII")
RENDERING = re.compile("render|preview|visuali[sz]|accumul|time_?surface", re.IGNORECASE)


def shows_events(topic: str) -> bool:
    """Whether an image topic's name says that it was made from events, and not by the sensor."""
    name = TRANSPORT.sub("", topic).rpartition("/")[2]
    return name not in ("image_raw", "frame") and bool(RENDERING.search(topic))


class UnsupportedEncodingError(DamageError):
    """A message that is valid, but in an encoding that no DAVIS uses. The text is its name."""


@cache
def typestore(cdr: bool) -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE if cdr else Stores.ROS1_NOETIC)
    store.register(get_types_from_msg(EVENT_PACKET_FIELDS, EVENT_PACKET))
    return store


@dataclass(frozen=True)
class Codec:
    """How one topic's messages are read. All its methods raise DamageError."""

    kind: str
    cdr: bool
    type: str  # a type that rosbags knows, or the layout of an array of events

    @classmethod
    def of(cls, channel: Channel) -> Self | None:
        if channel.serialisation not in ("ros1", "cdr"):
            return None
        cdr = channel.serialisation == "cdr"
        name = EVENT_PACKET if channel.type == "event_array_msgs/msg/EventArray" else channel.type
        if KIND_OF_TYPE.get(name) == FRAMES and shows_events(channel.topic):
            return None
        if name in KIND_OF_TYPE:
            return cls(KIND_OF_TYPE[name], cdr, name)
        if name == "std_msgs/msg/Int32":
            return cls(EXPOSURES, cdr, name) if "exposure" in channel.topic.lower() else None
        layout = layout_of(channel)
        return cls(EVENTS, cdr, layout) if layout else None

    def _data(self, message: Message) -> memoryview:
        """ROS 2 may compress each message by itself. No CDR message starts like one of those."""
        packed = self.cdr and message.data[:4] == magic("ZSTD")
        return memoryview(decompress(message.data, "ZSTD") if packed else message.data)

    def _parsed(self, message: Message) -> Any:
        types = typestore(self.cdr)
        with checked(SerdeError, AssertionError):
            parse = types.deserialize_cdr if self.cdr else types.deserialize_ros1
            return parse(self._data(message), self.type)

    def sensor_size(self, message: Message) -> Size | None:
        if self.type != EVENT_PACKET:
            return stated_size(self._data(message), self.type, self.cdr)
        packet = self._parsed(message)
        return (packet.width, packet.height) if packet.width and packet.height else None

    def records(self, messages: Sequence[Message]) -> Array | Readings:
        if self.kind == IMUS:
            return self._imu([self._parsed(each) for each in messages])
        if self.type != EVENT_PACKET:
            return decode_arrays(list(map(self._data, messages)), self.type, self.cdr)
        packets = [self._parsed(each) for each in messages]
        if not (decode := DECODERS.get(packets[0].encoding)):
            raise UnsupportedEncodingError(f"events encoded as {packets[0].encoding[:20]}")
        return decode([(from_nanoseconds(each.time_base), each.events) for each in packets])

    @staticmethod
    def _imu(samples: list[Any]) -> Readings:
        vectors = [(each.linear_acceleration, each.angular_velocity) for each in samples]
        values = np.array([[(each.x, each.y, each.z) for each in pair] for pair in vectors])
        return imu_readings_of_si(list(map(_stamp_us, samples)), values[:, 0], values[:, 1])

    def frame(self, message: Message) -> tuple[Frame, str | None]:
        """Return the image as it is stamped, and the colour filter that its encoding names."""
        image = self._parsed(message)
        if self.type == IMAGE:
            shape = image.height, image.width
            pixels, bayer = _raw_image(image.data, shape, image.encoding, image.is_bigendian)
        else:
            pixels, bayer = _compressed_image(image.data, image.format)
        return Frame(pixels, _stamp_us(image)), bayer

    def exposure_us(self, message: Message) -> int:
        return int(self._parsed(message).data)

    def lens(self, message: Message, name: str) -> Lens | None:
        """A camera that was never calibrated sends zeros or, with dv-ros, a placeholder."""
        info = self._parsed(message)
        matrix, distortion = (info.k, info.d) if self.cdr else (info.K, info.D)
        fx, _, cx, _, fy, cy, *_ = matrix.tolist()
        fisheye = info.distortion_model in ("equidistant", "fisheye")
        coefficients = tuple(distortion.tolist()) or (0.0,) * 4
        placeholder = info.width, info.width, info.width / 2, info.height / 2
        if np.allclose((fx, fy, cx, cy), placeholder) and not any(coefficients):
            return None
        try:
            return Lens(
                name,
                (info.width, info.height),
                (fx, fy),
                (cx, cy),
                EQUIDISTANT if fisheye else RADIAL_TANGENTIAL,
                coefficients[:4] if fisheye else coefficients,
            )
        except ValueError:
            return None


def _raw_image(
    data: Array, shape: tuple[int, int], encoding_name: str, is_bigendian: bool
) -> tuple[Array, str | None]:
    if not (encoding := ENCODING.fullmatch(encoding_name.lower())):
        raise UnsupportedEncodingError(f"images encoded as {encoding_name[:20]}")
    colours = encoding["colours"] or ""
    channels = int(encoding["channels"] or (len(colours) if colours[:3] in ("rgb", "bgr") else 1))
    depth = int(encoding["bits"] or encoding["plain_bits"]) // 8
    with checked():
        rows = data.reshape(shape[0], -1)[:, : shape[1] * channels * depth]
        pixels = rows.view(f"{'>' if is_bigendian else '<'}u{depth}").reshape(*shape, channels)
    return as_image(pixels, colours.startswith("rgb")), encoding["bayer"]


def _compressed_image(data: Array, format_name: str) -> tuple[Array, str | None]:
    if "depth" in format_name.lower():
        raise UnsupportedEncodingError("depth images")
    try:
        return _zstd_image(data.tobytes()) if format_name == "zstd" else (decoded_image(data), None)
    except DamageError as error:
        if PICTURE_FORMATS.search(format_name):
            raise
        raise UnsupportedEncodingError(f"images compressed as {format_name[:20]}") from error


def _zstd_image(data: bytes) -> tuple[Array, str | None]:
    """Despite its name, older versions of this transport compress with gzip."""
    with checked():
        height, width, is_bigendian, _, length = ZSTD_HEAD.unpack_from(data)
        start = ZSTD_HEAD.size + length
        encoding = data[ZSTD_HEAD.size : start].decode()
    compression = "ZSTD" if data.startswith(magic("ZSTD"), start) else "GZIP"
    pixels = np.frombuffer(decompress(data[start:], compression), np.uint8)
    return _raw_image(pixels, (height, width), encoding, is_bigendian)


def _stamp_us(message: Any) -> int:
    stamp = message.header.stamp
    return stamp.sec * 1_000_000 + from_nanoseconds(stamp.nanosec)
