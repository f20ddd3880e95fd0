"""Results and IMU samples as ROS 2 messages, for a bag and for live topics alike."""

from typing import Any

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.errors import EvliveError
from evlive.packets import Array

IMAGE, CAMERA_INFO, IMU = (f"sensor_msgs/msg/{name}" for name in ("Image", "CameraInfo", "Imu"))
TOPICS = {IMAGE: "/evlive/image_raw", CAMERA_INFO: "/evlive/camera_info", IMU: "/evlive/imu"}
MAX_TIME_US = 2**31 * 1_000_000
UNKNOWN_COVARIANCE = np.zeros(9)
NOT_MEASURED = np.array([-1.0, *[0] * 8])  # the covariance by which Imu says so


class RosMessages:
    """Each method returns one message in CDR."""

    def __init__(self) -> None:
        from rosbags.typesys import Stores, get_typestore

        self.store = get_typestore(Stores.ROS2_HUMBLE)  # the three types are alike in all since
        self._types: dict[str, Any] = self.store.types

    def image(self, time_us: int, image: Array) -> bytes:
        fields = {
            "height": image.shape[0],
            "width": image.shape[1],
            "encoding": "mono8" if image.ndim == 2 else "bgr8",
            "is_bigendian": 0,
            "step": image[0].size,
            "data": image.ravel(),
        }
        return self._serialised(IMAGE, time_us, "camera", fields)

    def camera_info(self, time_us: int, lens: Lens) -> bytes:
        from evlive.calibration_files.writing import ros_distortion

        model, coefficients = ros_distortion(lens)
        fields = {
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
        return self._serialised(CAMERA_INFO, time_us, "camera", fields)

    def imu(self, time_us: int, values: list[float]) -> bytes:
        """`values` are three rates in rad/s, and three accelerations in m/s²."""
        vector = self._types["geometry_msgs/msg/Vector3"]
        fields = {
            "orientation": self._types["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, 1.0),
            "orientation_covariance": NOT_MEASURED,
            "angular_velocity": vector(*values[:3]),
            "angular_velocity_covariance": UNKNOWN_COVARIANCE,
            "linear_acceleration": vector(*values[3:]),
            "linear_acceleration_covariance": UNKNOWN_COVARIANCE,
        }
        return self._serialised(IMU, time_us, "imu", fields)

    def _serialised(self, kind: str, time_us: int, frame_id: str, fields: dict[str, Any]) -> bytes:
        if time_us >= MAX_TIME_US:
            raise EvliveError("the camera's clock is past 2038, where ROS 2's time ends")
        stamp = self._types["builtin_interfaces/msg/Time"](*divmod(1000 * time_us, 10**9))
        header = self._types["std_msgs/msg/Header"](stamp, frame_id)
        return bytes(self.store.serialize_cdr(self._types[kind](header, **fields), kind))
