"""A folder laid out as the EuRoC MAV dataset, which most visual-inertial SLAM systems read."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from evlive.calibration_files.lens import EQUIDISTANT, Lens
from evlive.calibration_files.use import Calibration
from evlive.errors import Report
from evlive.export.imu import ImuFeed, Sample
from evlive.export.sinks.base import LensOf, check_same_shape
from evlive.export.sinks.pngs import PngSink, own_pngs, table_rows
from evlive.files.manifest import MANIFEST, unchanged_files
from evlive.files.outputs import Output
from evlive.images import grey
from evlive.packets import Array, Result

EUROC_MANIFEST = f"mav0/{MANIFEST}"  # so that a PNG export can share the folder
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
OPENCV_LINE = "%YAML:1.0"  # OpenCV 4 opens no file that starts otherwise
UNCALIBRATED = "# Written by evlive. T_BS is the identity, not a calibration."
CALIBRATED = "# Written by evlive. The body frame is the IMU's."
# All that a sensor.yaml held before there were manifests.
OLD_KEYS = {
    *("sensor_type", "T_BS", "comment", "rate_hz", "resolution", "camera_model", "intrinsics"),
    *("distortion_model", "distortion_coefficients"),
}


class EurocFolder(PngSink):
    """The results' times must rise."""

    def __init__(
        self,
        output: Output,
        imu: ImuFeed,
        lens_of: LensOf,
        calibration: Calibration,
        identity: str,
        report: Report,
    ) -> None:
        super().__init__(output)
        self._imu = imu
        self._calibration = calibration
        self._lens_of = lens_of
        self._identity = identity
        self._report = report
        self._images = self._table(CAMERA_TABLE, CAMERA_HEADER)
        self._first: Result | None = None
        self._times_us: list[int] = []
        self._imu_table: TextIO | None = None
        for name in CAMERA_SENSOR, TIMES:
            output.part(name)  # a clash shows before the work

    def write(self, result: Result) -> None:
        self._first = self._first or result
        check_same_shape(result.image, self._first.image.shape, "a EuRoC folder")
        self._save(f"{IMAGES}/{1000 * result.time_us}.png", grey(result.image), result.between)
        self._times_us.append(result.time_us)

    def _finish(self) -> None:
        assert self._first
        lens = self._calibration.lens
        pose = lens.camera_from_imu if lens else None
        shift_us = lens.imu_shift_us if lens else 0
        self._list_images(self._write_imu(shift_us) or self._times_us)
        self._describe_camera(self._first, pose)
        if self._imu_table:
            self._describe_imu(shift_us, is_calibrated=bool(pose))
        super()._finish()

    def _write_imu(self, shift_us: int) -> list[int]:
        """Return the images that a tracker can take: with new samples before and after."""
        enclosed_us = []
        for time_us in self._times_us:
            if (
                self._write_samples(self._imu.until(time_us + shift_us), shift_us)
                and self._imu.next
            ):
                enclosed_us.append(time_us)
        self._write_samples(self._imu.rest(), shift_us)
        return enclosed_us

    def _write_samples(self, samples: Iterable[Sample], shift_us: int) -> int:
        count = 0
        for time_us, values in samples:
            if time_us >= shift_us:  # readers take no time below 0
                self._imu_table = self._imu_table or self._table(IMU_TABLE, IMU_HEADER)
                numbers = (f"{each:.8g}" for each in values)
                print(1000 * (time_us - shift_us), *numbers, sep=",", file=self._imu_table)
                count += 1
        return count

    def _list_images(self, listed_us: list[int]) -> None:
        self._images.writelines(f"{1000 * each},{1000 * each}.png\n" for each in listed_us)
        times = "".join(f"{1000 * each}\n" for each in listed_us)
        self._output.part(TIMES).write_text(times, "ascii", newline="\n")
        if left_out := len(self._times_us) - len(listed_us):
            self._report(
                f"data.csv and times.txt leave out {left_out} of {len(self._times_us)} images, "
                "which the IMU's samples do not enclose"
            )

    def _describe_camera(self, first: Result, pose: tuple[float, ...] | None) -> None:
        steps_us = np.diff(self._times_us)
        fields = {
            "comment": f"evlive {self._identity}",
            "rate_hz": _rate_hz(float(np.median(steps_us)) if len(steps_us) else 0),
            "resolution": [first.image.shape[1], first.image.shape[0]],
            **self._intrinsics(self._lens_of(first.original)),
        }
        body_from_camera = np.linalg.inv(np.reshape(pose, (4, 4))) if pose else None
        self._describe(CAMERA_SENSOR, "camera", body_from_camera, fields)

    def _describe_imu(self, shift_us: int, is_calibrated: bool) -> None:
        comment = "as recorded"
        if shift_us:
            comment = f"times moved by {-shift_us} us onto the clock of the camera"
            self._report(
                f"the IMU's times are moved by {-shift_us / 1000:+g} ms, as the calibration says; "
                "set your system's own time shift to 0"
            )
        fields = {"comment": comment, "rate_hz": _rate_hz(self._imu.usual_step_us)}
        if noise := self._calibration.imu_noise:
            fields |= asdict(noise)
        self._describe(IMU_SENSOR, "imu", np.eye(4) if is_calibrated else None, fields)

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

    def _describe(self, name: str, kind: str, pose: Array | None, fields: dict[str, Any]) -> None:
        import yaml

        data = (np.eye(4) if pose is None else pose).ravel().tolist()
        table = {"sensor_type": kind, "T_BS": {"cols": 4, "rows": 4, "data": data}, **fields}
        # OpenCV cannot read a text that goes on in the next line.
        text = yaml.safe_dump(table, sort_keys=False, default_flow_style=None, width=10**6)
        note = UNCALIBRATED if pose is None else CALIBRATED
        self._output.part(name).write_text(f"{OPENCV_LINE}\n{note}\n{text}", "utf-8")


def earlier_euroc(folder: Path) -> list[Path]:
    """The real dataset has the same names, so only what bears evlive's mark counts."""
    return unchanged_files(folder, EUROC_MANIFEST) + _without_manifest(folder)


def _without_manifest(folder: Path) -> list[Path]:
    """Earlier releases wrote none, and marked the first line of each sensor.yaml."""
    if not _is_marked(folder / CAMERA_SENSOR):
        return []
    rows = table_rows(folder / CAMERA_TABLE, CAMERA_HEADER)
    images = own_pngs(folder / IMAGES / row[-1] for row in rows)
    tables = [CAMERA_TABLE, TIMES, *[IMU_TABLE] * _is_marked(folder / IMU_SENSOR)]
    sensors = filter(_is_untouched, [folder / CAMERA_SENSOR, folder / IMU_SENSOR])
    return [*(folder / name for name in tables), *sensors, *images]


def _is_marked(sensor: Path) -> bool:
    return sensor.is_file() and sensor.read_bytes().startswith(UNCALIBRATED.encode())


def _is_untouched(sensor: Path) -> bool:
    """The manual had users put their calibration into these files."""
    import yaml

    try:
        table = yaml.safe_load(sensor.read_bytes()) if _is_marked(sensor) else {}
        return table["T_BS"]["data"] == np.eye(4).ravel().tolist() and table.keys() <= OLD_KEYS
    except (yaml.YAMLError, LookupError, TypeError):
        return False


def _rate_hz(step_us: float) -> int:
    """Readers take it as a whole number."""
    return max(round(1e6 / step_us), 1) if step_us else 1
