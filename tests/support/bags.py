"""ROS bags, written by rosbags, mcap and ROS 1's own rosbag. Events are serialised here."""

import json
import struct
import subprocess
from functools import cache
from types import SimpleNamespace

import cv2
import mcap.writer
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from evlive.packets import Frame, Readings

EVENT = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
EVENT_ARRAY = "std_msgs/Header header\nuint32 height\nuint32 width\n{}/Event[] events"
EVENT_PACKET = (
    "std_msgs/Header header\nuint32 height\nuint32 width\nuint64 seq\nuint64 time_base\n"
    "string encoding\nbool is_bigendian\nuint8[] events"
)
PACKET_TYPE = "event_camera_msgs/msg/EventPacket"
LENS = 60.5, 61.5, 31.25, 23.75, -0.1, 0.02, 0.001, -0.002, 0.0
RECEIVED_LATER_NS = 7_000_000_000  # the host's clock is not the camera's


@cache
def types(cdr):
    store = get_typestore(Stores.ROS2_HUMBLE if cdr else Stores.ROS1_NOETIC)
    for package in "dvs_msgs", "dv_ros_msgs", "dv_ros2_msgs", "prophesee_event_msgs":
        store.register(get_types_from_msg(EVENT, f"{package}/msg/Event"))
        store.register(get_types_from_msg(EVENT_ARRAY.format(package), f"{package}/msg/EventArray"))
    store.register(get_types_from_msg(EVENT_PACKET, PACKET_TYPE))
    return store


class Driver:
    """Turns packets into (topic, type, time of receipt, bytes), as a DAVIS's driver would."""

    def __init__(self, cdr, size, events="dvs_msgs", image="mono8", topics=None, prefix="/dvs"):
        self.cdr, self.size, self.encoding, self.image = cdr, size, events, image
        self.store = types(cdr)
        usual = "events", "image_raw", "exposure", "imu", "camera_info"
        self.topics = {name: f"{prefix}/{name}" for name in usual} | (topics or {})

    def new(self, name, *fields):
        return self.store.types[name](*fields)

    def serialised(self, message):
        write = self.store.serialize_cdr if self.cdr else self.store.serialize_ros1
        return message.__msgtype__, bytes(write(message, message.__msgtype__))

    def stamp(self, time_us):
        return self.new("builtin_interfaces/msg/Time", time_us // 10**6, time_us % 10**6 * 1000)

    def header(self, time_us):
        return self.new("std_msgs/msg/Header", *[0][self.cdr :], self.stamp(time_us), "davis")

    def messages(self, packets):
        for number, packet in enumerate(packets):
            if isinstance(packet, Frame):
                time_us = packet.middle_us
                sent = [("image_raw", time_us, self.serialised(self.frame(packet)))]
                if packet.exposure_us:
                    exposure = self.new("std_msgs/msg/Int32", packet.exposure_us)
                    sent.append(("exposure", time_us + 50, self.serialised(exposure)))
                if number < 2:
                    sent.append(("camera_info", time_us, self.serialised(self.camera_info())))
            elif isinstance(packet, Readings):
                sent = [
                    ("imu", int(each["timestamp"]), self.serialised(self.imu(each)))
                    for each in packet.records
                ]
            else:
                sent = [("events", int(packet["timestamp"][-1]), self.events(packet))]
            for name, time_us, (kind, data) in sent:
                if self.topics[name]:
                    yield self.topics[name], kind, 1000 * time_us + RECEIVED_LATER_NS, data

    def frame(self, frame):
        header, image = self.header(frame.middle_us), frame.image
        if self.image == "png":
            data = cv2.imencode(".png", image)[1]
            return self.new("sensor_msgs/msg/CompressedImage", header, "mono8; png", data)
        image = image.astype("<u2") << 8 if self.image.endswith("16") else image
        rows = (image[..., ::-1] if self.image.startswith("rgb") else image).reshape(len(image), -1)
        rows = np.pad(rows, ((0, 0), (0, 2))).view(np.uint8)
        fields = *image.shape[:2], self.image, 0, rows.shape[1], rows.ravel()
        return self.new("sensor_msgs/msg/Image", header, *fields)

    def camera_info(self):
        fx, fy, cx, cy, *distortion = LENS
        matrix = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])
        region = self.new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
        fields = *self.size[::-1], "plumb_bob", np.array(distortion), matrix, np.eye(3).ravel()
        return self.new(
            "sensor_msgs/msg/CameraInfo", self.header(0), *fields, np.zeros(12), 0, 0, region
        )

    def imu(self, sample):
        def vector(name, factor):
            values = (float(sample[name + axis]) * factor for axis in "XYZ")
            return self.new("geometry_msgs/msg/Vector3", *values), np.zeros(9)

        level = self.new("geometry_msgs/msg/Quaternion", 0, 0, 0, 1), np.zeros(9)
        vectors = *vector("gyroscope", np.pi / 180), *vector("accelerometer", 9.80665)
        return self.new(
            "sensor_msgs/msg/Imu", self.header(int(sample["timestamp"])), *level, *vectors
        )

    def events(self, events):
        if self.encoding.startswith("libcaer"):
            base_us, data = (plain if self.encoding == "libcaer" else compressed)(events)
            fields = *self.size[::-1], 0, 1000 * base_us, self.encoding, False, data.view(np.uint8)
            return self.serialised(self.new(PACKET_TYPE, self.header(123), *fields))
        # rosbags writes the first event; the others follow it, padded as CDR has it.
        kind, start = self.events_as_objects(events[:1])
        offsets = [1, 3, 7, 11, 15] if self.cdr else [0, 2, 4, 8, 12]
        formats = ["<u2", "<u2", "<u4", "<u4", "u1"]
        rest = np.zeros(
            len(events) - 1, {"names": list("xysnp"), "formats": formats, "offsets": offsets}
        )
        rest["x"], rest["y"], rest["p"] = (events[name][1:] for name in ("x", "y", "polarity"))
        rest["s"], rest["n"] = np.divmod(events["timestamp"][1:], 10**6)
        rest["n"] *= 1000
        return kind, start[:-17] + struct.pack("<I", len(events)) + start[-13:] + rest.tobytes()

    def events_as_objects(self, events):
        package = f"{self.encoding}/msg"
        objects = [
            self.new(f"{package}/Event", x, y, self.stamp(time_us), bool(polarity))
            for time_us, x, y, polarity in events.tolist()
        ]
        array = self.new(f"{package}/EventArray", self.header(123), *self.size[::-1], objects)
        return self.serialised(array)


def polarity_records(events, times):
    x, y, on = (events[name].astype(np.uint32) for name in ("x", "y", "polarity"))
    return np.column_stack([x << 17 | y << 2 | on << 1 | 1, times]).astype("<u4").ravel()


def plain(events):
    times = events["timestamp"]
    return int(times[0]) >> 31 << 31, polarity_records(events, times % 2**31)


def compressed(events):
    """Single events, each after the words of its state that changed."""
    times = events["timestamp"] - events["timestamp"][0]
    address = events["y"] | events["polarity"].astype(np.int16) << 11
    words = np.column_stack([times >> 12, times & 0xFFF, events["x"], address])
    needed = np.diff(words, axis=0, prepend=[[0, 0, -1, -1]]) != 0
    needed[:, 3] = True
    return int(events["timestamp"][0]), (words | np.arange(4) << 12)[needed].astype("<u2")


def _through(writer, messages, cdr):
    connections = {}
    with writer:
        for topic, kind, time_ns, data in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types(cdr))
            writer.write(connections[topic], time_ns, data)


def write_ros1(path, messages, compression=None, chunk_bytes=1 << 20):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    _through(writer, messages, cdr=False)
    return path


def write_ros2(folder, messages, storage="SQLITE3", compression=None):
    writer = rosbag2.Writer(folder, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    _through(writer, messages, cdr=True)
    return folder


def write_mcap(path, messages, compression="ZSTD", with_definitions=True, **options):
    with path.open("wb") as file:
        writer = mcap.writer.Writer(
            file, compression=mcap.writer.CompressionType[compression], **options
        )
        writer.start("ros2")
        channels = {}
        for topic, kind, time_ns, data in messages:
            if topic not in channels:
                text = types(True).generate_msgdef(kind, ros_version=2)[0].encode()
                schema = ("ros2msg", text) if with_definitions else ("ros2idl", b"module x {")
                schema_id = writer.register_schema(kind, *schema)
                channels[topic] = writer.register_channel(topic, "cdr", schema_id)
            writer.add_message(channels[topic], time_ns, data, time_ns)
        writer.finish()
    return path


_ROSBAG = """
import json, os, sys, genpy, genpy.dynamic, rosbag
path, compression, finish, definitions, messages = json.load(sys.stdin)
classes = {name: genpy.dynamic.generate_dynamic(name, text)[name] for name, text in definitions}
bag = rosbag.Bag(path, "w", compression, chunk_threshold=20000)
for topic, kind, time_ns, data in messages:
    message = classes[kind]().deserialize(bytes.fromhex(data))
    bag.write(topic, message, genpy.Time(*divmod(time_ns, 10**9)))
bag.close() if finish else bag._file.flush()
os._exit(0)
"""


def write_with_rosbag(path, messages, compression="none", finish=True):
    """Unless it may `finish`, the recorder dies before it writes its index."""
    rows = [(topic, kind, time_ns, data.hex()) for topic, kind, time_ns, data in messages]
    names = {kind: kind.replace("/msg/", "/") for _, kind, *_ in rows}
    definitions = [(name, types(False).generate_msgdef(kind)[0]) for kind, name in names.items()]
    rows = [(topic, names[kind], *rest) for topic, kind, *rest in rows]
    job = json.dumps([str(path), compression, finish, definitions, rows])
    try:
        done = subprocess.run(
            ["/usr/bin/python3", "-I", "-c", _ROSBAG], input=job, text=True, capture_output=True
        )
    except FileNotFoundError:
        done = SimpleNamespace(stderr="No module named")
    if "No module named" in done.stderr:
        pytest.skip("needs Debian's python3-rosbag")
    assert not done.returncode, done.stderr
    return path
