"""A folder laid out as the EuRoC MAV dataset, which most visual-inertial SLAM systems read."""

from pathlib import Path
from typing import Any

import numpy as np

from evlive.calibration_files.lens import EQUIDISTANT, Lens
from evlive.errors import Report
from evlive.export.imu import ImuFeed
from evlive.export.sinks.base import LensOf, check_same_shape
from evlive.export.sinks.pngs import PngSink, own_pngs, table_rows
from evlive.files.outputs import Output
from evlive.images import grey
from evlive.packets import Result

IMAGES = "mav0/cam0/data"
CAMERA_TABLE, CAMERA_SENSOR = "mav0/cam0/data.csv", "mav0/cam0/sensor.yaml"
IMU_TABLE, IMU_SENSOR = "mav0/imu0/data.csv", "mav0/imu0/sensor.yaml"
TIMES = "times.txt"  # ORB-SLAM takes the images' times from a file of their own
CAMERA_HEADER = "#timestamp [ns],filename"
IMU_HEADER = ",".join(
    [
        "#timestamp [ns]",
        *(f"w_RS_S_{axis} [rad s^-1]" for axis in "xyz"),
        *(f"a_RS_S_{axis} [m s^-2]" for axis in "xyz"),
    ]
)
PREAMBLE = "# Written by evlive. T_BS is the identity, not a calibration.\n"


class EurocFolder(PngSink):
    """The results' times must rise."""

    def __init__(
        self, output: Output, imu: ImuFeed, lens_of: LensOf, identity: str, report: Report
    ) -> None:
        super().__init__(output)
        self._imu = imu
        self._lens_of = lens_of
        self._identity = identity
        self._report = report
        self._images = self._table(CAMERA_TABLE, CAMERA_HEADER)
        self._first: Result | None = None
        self._last_us = 0
        self._count = 0

    def write(self, result: Result) -> None:
        self._first = self._first or result
        check_same_shape(result.image, self._first.image.shape, "a EuRoC folder")
        name = f"{1000 * result.time_us}.png"
        self._save(f"{IMAGES}/{name}", grey(result.image))
        print(1000 * result.time_us, name, sep=",", file=self._images)
        self._last_us = result.time_us
        self._count += 1

    def _finish(self) -> None:
        assert self._first
        self._images.flush()
        self._write_imu()
        height, width = self._first.image.shape[:2]
        camera = {
            "comment": f"evlive {self._identity}",
            "rate_hz": _rate_hz(self._count, self._last_us - self._first.time_us),
            "resolution": [width, height],
        }
        lens = self._lens_of(self._first.original)
        self._describe(CAMERA_SENSOR, "camera", camera | self._intrinsics(lens))
        self._write_times()
        super()._finish()

    def _write_imu(self) -> None:
        table = None
        for time_us, values in self._imu.rest():
            table = table or self._table(IMU_TABLE, IMU_HEADER)
            print(1000 * time_us, *(f"{each:.8g}" for each in values), sep=",", file=table)
        if table:
            tally = self._imu.tally
            rate_hz = _rate_hz(tally.count, tally.last_us - tally.first_us)
            self._describe(IMU_SENSOR, "imu", {"comment": "as recorded", "rate_hz": rate_hz})

    def _write_times(self) -> None:
        """ORB-SLAM3 reads past the IMU's ends unless samples lie on both sides of each image."""
        imu = self._imu.tally
        with self._output.part(TIMES).open("w", encoding="ascii", newline="\n") as file:
            for time_ns, _ in table_rows(self._output.part(CAMERA_TABLE), CAMERA_HEADER):
                if not imu.count or imu.first_us <= int(time_ns) // 1000 < imu.last_us:
                    print(time_ns, file=file)

    def _intrinsics(self, lens: Lens | None) -> dict[str, Any]:
        if lens is None:
            self._report("sensor.yaml has no intrinsics; give a lens file with --calibration")
            return {}
        has_more = any(lens.coefficients[4:])
        if has_more:
            self._report("the lens has a k3, which many SLAM systems ignore; pass --undistort")
        return {
            "camera_model": "pinhole",
            "intrinsics": [*map(float, lens.focal), *map(float, lens.centre)],
            "distortion_model": "equidistant" if lens.model == EQUIDISTANT else "radial-tangential",
            "distortion_coefficients": list(
                map(float, lens.coefficients[: None if has_more else 4])
            ),
        }

    def _describe(self, name: str, kind: str, fields: dict[str, Any]) -> None:
        import yaml

        pose = {"cols": 4, "rows": 4, "data": np.eye(4).ravel().tolist()}
        table = {"sensor_type": kind, "T_BS": pose, **fields}
        text = yaml.safe_dump(table, sort_keys=False, default_flow_style=None, width=200)
        self._output.part(name).write_text(PREAMBLE + text, "utf-8")


def earlier_euroc(folder: Path) -> list[Path]:
    """The real dataset has the same names, so only what bears evlive's mark counts."""
    if not _is_own(folder / CAMERA_SENSOR):
        return []
    rows = table_rows(folder / CAMERA_TABLE, CAMERA_HEADER)
    images = own_pngs(folder / IMAGES / row[-1] for row in rows)
    names = [CAMERA_TABLE, CAMERA_SENSOR, TIMES]
    if _is_own(folder / IMU_SENSOR):
        names += IMU_TABLE, IMU_SENSOR
    return [*(folder / name for name in names), *images]


def _is_own(description: Path) -> bool:
    return description.is_file() and description.read_bytes().startswith(PREAMBLE.strip().encode())


def _rate_hz(count: int, span_us: int) -> int:
    """Readers take it as a whole number."""
    return max(round(1e6 * (count - 1) / max(span_us, 1)), 1)
