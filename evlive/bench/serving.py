"""Times `evlive serve` between a driver and a subscriber, against the engine alone."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from evlive.api.reading import read
from evlive.api.upscaler import Upscaler
from evlive.bench.end_to_end import cut_up
from evlive.errors import EvliveError, import_extra
from evlive.packets import Array, Frame, Size
from evlive.recordings.reader import FRAMES
from evlive.recordings.ros.messages import IMAGE, Codec

PACKET_US = 10_000
READOUT_US = 10_000  # a DAVIS sends a frame this long after its exposure
WARM_UP_FRAMES = 25
LAST_RESULT_SECONDS = 1.0
POLL_SECONDS = 0.0005


@dataclass(frozen=True)
class ServingTimes:
    """In seconds. A latency is the median from a frame's sending until its result has come."""

    interval: float  # between results; the camera's own, if no frame is skipped
    latency: float
    engine_latency: float

    @property
    def added(self) -> float:
        return self.latency - self.engine_latency


class Trip(NamedTuple):
    sent_at: float
    received_at: float


def serving(path: Path, options: Sequence[str], **keywords: Any) -> ServingTimes:
    """`options` and `keywords` choose the same model."""
    import_extra("cyclonedds", "ros2")
    packets = sorted(cut_up(read(path), PACKET_US), key=_due_us)
    frames = [each for each in packets if isinstance(each, Frame)]
    trips = _trips_over_ros(packets, frames[0].size, options)
    timed = [trips[each.middle_us] for each in frames[WARM_UP_FRAMES:] if each.middle_us in trips]
    if len(timed) < 2:
        raise EvliveError("hardly any result came back")
    return ServingTimes(
        (timed[-1].received_at - timed[0].received_at) / (len(timed) - 1),
        median(each.received_at - each.sent_at for each in timed),
        median(_engine_latencies(packets, Upscaler(frames[0].size, **keywords))[WARM_UP_FRAMES:]),
    )


def _due_us(packet: Frame | Array) -> int:
    return packet.end_us + READOUT_US if isinstance(packet, Frame) else int(packet["timestamp"][-1])


def _engine_latencies(packets: Sequence[Frame | Array], upscaler: Upscaler) -> list[float]:
    latencies = []
    for packet in packets:
        began = time.perf_counter()
        if upscaler.push(packet):
            latencies.append(time.perf_counter() - began)
    return latencies


def _trips_over_ros(
    packets: Sequence[Frame | Array], sensor: Size, options: Sequence[str]
) -> dict[int, Trip]:
    """Return them by the frames' stamps."""
    from evlive.bench.ros_driver import DOMAIN, RosDriver, running_server, subscribe_to_results
    from evlive.serve.dds import Node

    sent_at: dict[int, float] = {}
    trips: dict[int, Trip] = {}
    codec = Codec(FRAMES, True, IMAGE)
    with Node(DOMAIN) as node, running_server(options) as server:
        driver, results = RosDriver(node, sensor), subscribe_to_results(node)
        messages = list(map(driver.serialised, packets))
        driver.wait_for(server)
        zero = time.perf_counter() - _due_us(packets[0]) / 1e6

        def receive_until(end: float) -> None:
            while True:
                for message in results.take():
                    stamp_us = codec.frame(message)[0].timestamp_us
                    trips[stamp_us] = Trip(sent_at[stamp_us], time.perf_counter())
                if time.perf_counter() >= end:
                    return
                time.sleep(POLL_SECONDS)

        for packet, message in zip(packets, messages, strict=True):
            receive_until(zero + _due_us(packet) / 1e6)
            if isinstance(packet, Frame):
                sent_at[packet.middle_us] = time.perf_counter()
            (driver.frames if isinstance(packet, Frame) else driver.events).publish(message)
        receive_until(time.perf_counter() + LAST_RESULT_SECONDS)
    return trips
