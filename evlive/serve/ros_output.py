"""Publishes results and IMU samples on the topics of an .mcap export."""

import numpy as np

from evlive.export.imu import in_si_units
from evlive.export.ros_messages import CAMERA_INFO, IMAGE, IMU, TOPICS, RosMessages
from evlive.packets import Array, Result
from evlive.serve.dds import Node, Publication

DEPTHS = {IMAGE: 10, CAMERA_INFO: 10, IMU: 2000}  # messages kept for a subscriber that is behind


class RosOutput:
    """The topics are reliable, which serves best-effort subscribers too."""

    def __init__(self, node: Node) -> None:
        self._messages = RosMessages()
        self._publishers = {
            kind: node.publisher(Publication(TOPICS[kind], kind), depth)
            for kind, depth in DEPTHS.items()
        }

    def publish(self, result: Result) -> None:
        if result.intrinsics:
            info = self._messages.camera_info(result.time_us, result.intrinsics)
            self._publishers[CAMERA_INFO].publish(info)
        if self._publishers[IMAGE].subscriber_count:
            self._publishers[IMAGE].publish(self._messages.image(result.time_us, result.image))

    def publish_imu(self, records: Array) -> None:
        if not self._publishers[IMU].subscriber_count:
            return
        imu = in_si_units(records)
        values = np.hstack([imu.angular_velocity, imu.acceleration])
        finite = np.isfinite(values).all(axis=1)
        for time_us, row in zip(
            imu.times_us[finite].tolist(), values[finite].tolist(), strict=True
        ):
            self._publishers[IMU].publish(self._messages.imu(time_us, row))
