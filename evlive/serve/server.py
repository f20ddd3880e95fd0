"""Connects one source, the engine and the outputs."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evlive.cameras.base import SHORTEST_INTERVAL_MS
from evlive.cameras.capture import Capture, CaptureCounts
from evlive.cameras.choice import open_camera
from evlive.cameras.live import newest_results
from evlive.cameras.newest import LATE_EVENT_SECONDS, NewestFrameQueue
from evlive.cameras.settings import CameraSettings
from evlive.cameras.simulated import SIZE as DAVIS346_SIZE
from evlive.config import Config
from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.loading import load_method
from evlive.engine.methods.pace import CameraPace
from evlive.errors import Report, import_extra
from evlive.export.ros_messages import TOPICS
from evlive.packets import IMU, Frame, Packet, Readings, Result, Size
from evlive.playback import labelled, open_recording, settled_timing
from evlive.serve.replay import replay
from evlive.serve.status import Status

if TYPE_CHECKING:
    from evlive.serve.dds import Node
    from evlive.serve.ros_input import RosInput
    from evlive.serve.ros_output import RosOutput
    from evlive.serve.web import WebServer

# A driver may collect events for a thirtieth of a second, and then they still have to travel.
ROS_EVENT_WAIT_SECONDS = 0.1
DISCOVERY_SECONDS = 1.2  # for subscribers that are running to find the topics before a recording
CATCH_UP_SECONDS = 1.0


@dataclass(frozen=True)
class ServeRequest:
    """The source is the recording, the ROS 2 namespace, or else the configuration's camera."""

    config: Config
    recording: Path | None
    loop: bool
    ros2_input: str | None
    settings: CameraSettings
    http: tuple[str, int] | None  # the address and the port
    ros2: bool
    ros2_network: bool


@dataclass(frozen=True)
class Stream:
    """A source that is ready to run."""

    packets: Iterator[Packet | None]
    sensor: Size
    options: EngineOptions
    event_wait: float = LATE_EVENT_SECONDS


class Server:
    """Entering it does all that may fail or take long, but for waiting for a ROS 2 driver."""

    def __init__(self, request: ServeRequest, report: Report) -> None:
        self._request = request
        self._config = request.config
        self._print = report
        self._held = ExitStack()
        self._counts = CaptureCounts()
        self._status = Status(self._counts)
        self._seconds = request.config.duration
        self._starts_at = 0.0
        self._web: WebServer | None = None
        self._ros_output: RosOutput | None = None
        self._ros_input: RosInput | None = None
        self._stream: Stream | None = None

    def __enter__(self) -> Self:
        with self._held:
            self._open_outputs()
            if self._request.recording:
                self._open_recording(self._request.recording)
            elif self._request.ros2_input:
                self._open_ros_input(self._request.ros2_input)
            else:
                self._open_camera()
            self._held = self._held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def url(self) -> str | None:
        return self._web.url if self._web else None

    @property
    def summary(self) -> str:
        return self._status.summary

    def run(self) -> None:
        """Serve until the source ends or the duration is over."""
        if self._ros_output:
            where = "the network" if self._node.on_network else "this machine"
            topics = ", ".join(TOPICS.values())
            self._report(f"publishing {topics} to {where}, in the ROS 2 domain {self._node.domain}")
        time.sleep(max(self._starts_at - time.monotonic(), 0))
        deadline = time.monotonic() + (self._seconds or math.inf)
        if not (stream := self._stream or self._wait_for_driver(deadline)):
            return
        engine = Engine(stream.sensor, self._method, stream.options, self._report)
        queue = NewestFrameQueue(stream.event_wait)
        engine.is_behind = lambda: queue.holds_frame
        capture = Capture(self._routed(stream.packets, queue), queue, self._counts, self._report)
        seconds = max(deadline - time.monotonic(), 1e-6)
        with closing(newest_results(engine, capture, queue, seconds)) as results:
            for result in results:
                self._deliver(result)

    def _report(self, text: str) -> None:
        self._status.add_message(text)
        self._print(text)

    def _deliver(self, result: Result) -> None:
        if self._ros_output:
            self._ros_output.publish(result)
        self._status.add_result(result)
        if self._web:
            self._web.show(result)

    def _routed(
        self, packets: Iterator[Packet | None], queue: NewestFrameQueue
    ) -> Iterator[Packet | None]:
        """Runs on the capture thread, so that the IMU's samples never wait for the engine."""
        caught_up_at = time.monotonic() + CATCH_UP_SECONDS
        for packet in packets:
            if self._ros_output and isinstance(packet, Readings) and packet.records.dtype == IMU:
                self._ros_output.publish_imu(packet.records)
            # The frames that came while the engine started do not replace each other.
            while isinstance(packet, Frame) and queue.holds_frame:
                if time.monotonic() > caught_up_at:
                    break
                yield None
            yield packet

    @cached_property
    def _node(self) -> "Node":
        import_extra("cyclonedds", "ros2")
        from evlive.serve.dds import Node, domain_of_environment

        return self._held.enter_context(Node(domain_of_environment(), self._request.ros2_network))

    def _open_outputs(self) -> None:
        if self._request.ros2:
            node = self._node
            from evlive.serve.ros_output import RosOutput

            self._ros_output = RosOutput(node)
            if self._request.recording:
                self._starts_at = time.monotonic() + DISCOVERY_SECONDS
        if self._request.http:
            from evlive.serve.web import WebServer

            self._web = self._held.enter_context(WebServer(*self._request.http, self._status))

    def _load_method(self, label: str, pace: CameraPace) -> None:
        self._method = load_method(self._config, self._report, pace)
        self._method.prepare(pace.size)
        self._status.source = label
        self._status.model = f"{self._method.name} on {self._method.backend}"

    def _open_camera(self) -> None:
        camera = open_camera(self._config.camera, self._request.settings, self._report)
        self._held.enter_context(camera)
        options = EngineOptions.of(self._config, camera.info, self._report)
        self._load_method(camera.info.label, camera.pace())
        self._stream = Stream(camera.packets(), camera.info.size, options)

    def _open_recording(self, path: Path) -> None:
        config, loop = self._config, self._request.loop
        recording = self._held.enter_context(open_recording(path, config))
        numbers = recording.frames_between(config.start, None if loop else config.duration)
        if not loop:  # it ends with the last of those frames
            self._seconds = None
        options = EngineOptions.of(config, recording.info, self._report)
        pace = CameraPace(recording.first_frame_size, recording.interval_us)
        self._load_method(recording.info.label, pace)
        report = labelled(self._report, recording)
        for notice in recording.notices:
            report(notice.text)
        timing = settled_timing(recording, options.timing, report)
        packets = replay(recording, numbers, timing, loop, self._request.ros2, report)
        self._stream = Stream(packets, recording.info.size, replace(options, timing=timing))

    def _open_ros_input(self, namespace: str) -> None:
        node = self._node
        from evlive.serve.ros_input import RosInput

        # The driver may not run yet, so the model is made ready for the usual camera.
        self._load_method(namespace, CameraPace(DAVIS346_SIZE, 1000 * SHORTEST_INTERVAL_MS))
        source = RosInput(node, namespace, self._config, self._request.ros2, self._report)
        self._ros_input = self._held.enter_context(source)

    def _wait_for_driver(self, deadline: float) -> Stream | None:
        source = self._ros_input
        if not (source and source.wait_for_frames(deadline)):
            return None
        options = EngineOptions.of(self._config, source.info, self._report)
        timing = replace(options.timing, stamped_at_start=source.stamped_at_start)
        self._method.prepare(source.info.size)
        return Stream(
            source.packets(),
            source.info.size,
            replace(options, timing=timing),
            ROS_EVENT_WAIT_SECONDS,
        )
