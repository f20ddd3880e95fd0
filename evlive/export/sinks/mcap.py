"""A ROS 2 bag in one MCAP file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.errors import EvliveError
from evlive.export.imu import ImuFeed, Sample
from evlive.export.sinks.base import LensOf, Sink
from evlive.packets import Array, Result

IMAGE, CAMERA_INFO, IMU = (f"sensor_msgs/msg/{name}" for name in ("Image", "CameraInfo", "Imu"))
TOPICS = {IMAGE: "/evlive/image_raw", CAMERA_INFO: "/evlive/camera_info", IMU: "/evlive/imu"}
MAX_TIME_US = 2**31 * 1_000_000
UNKNOWN_COVARIANCE = np.zeros(9)
NOT_MEASURED = np.array([-1.0, *[0] * 8])  # the covariance by which Imu says so


class RosBag(Sink):
    """The results' times must rise."""

    def __init__(
        self, path: Path, imu: ImuFeed, lens_of: LensOf, identity: str, provenance: str
    ) -> None:
        from mcap.writer import CompressionType, Writer
        from rosbags.typesys import Stores, get_typestore

        super().__init__()
        self._imu = imu
        self._lens_of = lens_of
        self._store = get_typestore(Stores.ROS2_HUMBLE)  # the three types are alike in all since
        self._types: dict[str, Any] = self._store.types
        self._channels: dict[str, int] = {}
        file = self._held.enter_context(path.open("xb"))
        # Zstandard makes such images a quarter smaller, in three times the time.
        self._writer = Writer(file, compression=CompressionType.LZ4)
        self._writer.start(profile="ros2")
        self._writer.add_metadata("evlive", {"model": identity, "provenance": provenance})

    def write(self, result: Result) -> None:
        self._write_imu(self._imu.until(result.time_us))
        if lens := self._lens_of(result.original):
            self._publish(CAMERA_INFO, result.time_us, "camera", self._camera_info(lens))
        self._publish(IMAGE, result.time_us, "camera", _image(result.image))

    def _finish(self) -> None:
        self._write_imu(self._imu.rest())
        self._writer.finish()  # type: ignore[no-untyped-call]

    def _write_imu(self, samples: Iterable[Sample]) -> None:
        vector = self._types["geometry_msgs/msg/Vector3"]
        level = self._types["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, 1.0)
        for time_us, values in samples:
            fields = {
                "orientation": level,
                "orientation_covariance": NOT_MEASURED,
                "angular_velocity": vector(*values[:3]),
                "angular_velocity_covariance": UNKNOWN_COVARIANCE,
                "linear_acceleration": vector(*values[3:]),
                "linear_acceleration_covariance": UNKNOWN_COVARIANCE,
            }
            self._publish(IMU, time_us, "imu", fields)

    def _camera_info(self, lens: Lens) -> dict[str, Any]:
        from evlive.calibration_files.writing import ros_distortion

        model, coefficients = ros_distortion(lens)
        return {
            "height": lens.size[1],
            "width": lens.size[0],
            "distortion_model": model,
            "d": np.array(coefficients, float),
            "k": lens.matrix.ravel(),
            "r": np.eye(3).ravel(),
            "p": (lens.matrix @ np.eye(3, 4)).ravel(),
            "binning_x": 0,
            "binning_y": 0,
            "roi": self._types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False),
        }

    def _publish(self, kind: str, time_us: int, frame_id: str, fields: dict[str, Any]) -> None:
        if time_us >= MAX_TIME_US:
            raise EvliveError("the recording's clock is past 2038, where ROS 2's time ends")
        time_ns = 1000 * time_us
        stamp = self._types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
        header = self._types["std_msgs/msg/Header"](stamp, frame_id)
        data = self._store.serialize_cdr(self._types[kind](header, **fields), kind)
        self._writer.add_message(self._channel(kind), time_ns, bytes(data), time_ns)

    def _channel(self, kind: str) -> int:
        if kind not in self._channels:
            definition, _ = self._store.generate_msgdef(kind, ros_version=2)
            schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
            self._channels[kind] = self._writer.register_channel(
                TOPICS[kind], "cdr", schema, {"offered_qos_profiles": ""}
            )
        return self._channels[kind]


def _image(image: Array) -> dict[str, Any]:
    return {
        "height": image.shape[0],
        "width": image.shape[1],
        "encoding": "mono8" if image.ndim == 2 else "bgr8",
        "is_bigendian": 0,
        "step": image[0].size,
        "data": image.ravel(),
    }
