"""A stand-in for a DAVIS's ROS 2 driver, and for a node that takes evlive's images."""

import os
import struct
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from evlive.errors import EvliveError
from evlive.export.ros_messages import IMAGE, TOPICS, RosMessages
from evlive.packets import Array, Frame, Size
from evlive.serve.dds import EVENT_ARRAY, Node, Publication, Subscription

DOMAIN = 91  # apart from a robot that may be running
NAMESPACE = "/evlive_bench"
START_SECONDS = 600  # building a GPU's engine takes minutes
# In CDR, every event but the first starts with a byte of padding.
LATER_EVENT = np.dtype(
    {
        "names": ["x", "y", "sec", "nanosec", "polarity"],
        "formats": ["<u2", "<u2", "<i4", "<u4", "u1"],
        "offsets": [1, 3, 7, 11, 15],
    }
)


class RosDriver:
    def __init__(self, node: Node, sensor: Size) -> None:
        self._sensor = sensor
        self._messages = RosMessages()
        self.frames = node.publisher(Publication(f"{NAMESPACE}/image_raw", IMAGE), 10)
        self.events = node.publisher(Publication(f"{NAMESPACE}/events", EVENT_ARRAY), 100)

    def serialised(self, packet: Frame | Array) -> bytes:
        if isinstance(packet, Frame):
            return self._messages.image(packet.middle_us, packet.image)
        records = np.zeros(len(packet), LATER_EVENT)
        for name in "x", "y", "polarity":
            records[name] = packet[name]
        records["sec"], records["nanosec"] = np.divmod(1000 * packet["timestamp"], 10**9)
        header = b"\0\1\0\0" + struct.pack("<iII4s", 0, 0, 4, b"dvs")
        counts = struct.pack("<III", *self._sensor[::-1], len(packet))
        first = struct.pack("<HHiIB", *records[0].tolist())
        return b"".join([header, counts, first, records[1:].tobytes()])

    def wait_for(self, server: subprocess.Popen[str]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not (self.frames.subscriber_count and self.events.subscriber_count):
            if server.poll() is not None or time.monotonic() > deadline:
                server.kill()
                raise EvliveError(server.communicate()[1].strip().rpartition("\n")[2])
            time.sleep(0.05)


def subscribe_to_results(node: Node) -> Subscription:
    return node.subscription(Publication(TOPICS[IMAGE], IMAGE), 10)


@contextmanager
def running_server(options: Iterable[str]) -> Iterator[subprocess.Popen[str]]:
    """Run `evlive serve` from the stand-in's topics to its own."""
    command = sys.executable, "-m", "evlive", "serve", "--ros2", "--ros2-input", NAMESPACE
    environment = os.environ | {"ROS_DOMAIN_ID": str(DOMAIN)}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*command, *options], env=environment, stdout=pipe, stderr=pipe, text=True
    ) as server:
        try:
            yield server
        finally:
            server.terminate()
