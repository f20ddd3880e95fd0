"""A ROS 2 bag in one MCAP file."""

from collections.abc import Iterable
from pathlib import Path

from evlive.export.imu import ImuFeed, Sample
from evlive.export.ros_messages import CAMERA_INFO, IMAGE, IMU, TOPICS, RosMessages
from evlive.export.sinks.base import LensOf, Sink
from evlive.packets import Result


class RosBag(Sink):
    """The results' times must rise."""

    def __init__(
        self, path: Path, imu: ImuFeed, lens_of: LensOf, identity: str, provenance: str
    ) -> None:
        from mcap.writer import CompressionType, Writer

        super().__init__()
        self._imu = imu
        self._lens_of = lens_of
        self._messages = RosMessages()
        self._channels: dict[str, int] = {}
        file = self._held.enter_context(path.open("xb"))
        # Zstandard makes such images a quarter smaller, in three times the time.
        self._writer = Writer(file, compression=CompressionType.LZ4)
        self._writer.start(profile="ros2")
        self._writer.add_metadata("evlive", {"model": identity, "provenance": provenance})

    def write(self, result: Result) -> None:
        time_us = result.time_us
        self._write_imu(self._imu.until(time_us))
        if lens := self._lens_of(result.original):
            self._add(CAMERA_INFO, time_us, self._messages.camera_info(time_us, lens))
        self._add(IMAGE, time_us, self._messages.image(time_us, result.image))

    def _finish(self) -> None:
        self._write_imu(self._imu.rest())
        self._writer.finish()  # type: ignore[no-untyped-call]

    def _write_imu(self, samples: Iterable[Sample]) -> None:
        for time_us, values in samples:
            self._add(IMU, time_us, self._messages.imu(time_us, values))

    def _add(self, kind: str, time_us: int, data: bytes) -> None:
        self._writer.add_message(self._channel(kind), 1000 * time_us, data, 1000 * time_us)

    def _channel(self, kind: str) -> int:
        if kind not in self._channels:
            definition, _ = self._messages.store.generate_msgdef(kind, ros_version=2)
            schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
            self._channels[kind] = self._writer.register_channel(
                TOPICS[kind], "cdr", schema, {"offered_qos_profiles": ""}
            )
        return self._channels[kind]
