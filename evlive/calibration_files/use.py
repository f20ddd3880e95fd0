"""Calibration files, checked against a source and applied to its images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2

from evlive.calibration_files.lens import Lens
from evlive.calibration_files.sensor import SensorCalibration, is_sensor_file, read_sensor
from evlive.errors import EvliveError, Report, quiet
from evlive.packets import Array, Frame
from evlive.source import SourceInfo

SERIAL = re.compile(r"DAVIS\w*?_(\w*\d\w*)")  # DV names a camera model_serial


@dataclass(frozen=True)
class Calibration:
    lens: Lens | None = None
    sensor: SensorCalibration | None = None
    undistort: bool = False

    @property
    def hot_pixels(self) -> Sequence[tuple[int, int]]:
        return (self.sensor and self.sensor.hot_pixels) or ()

    @property
    def offset_us(self) -> int | None:
        return self.sensor.offset_us if self.sensor else None

    def rectified(self, image: Array, frame: Frame, method: int = cv2.INTER_CUBIC) -> Array:
        """`image` shows `frame` at any whole scale."""
        if not (self.undistort and self.lens):
            return image
        lens = self.lens.cropped(frame.position, frame.size).scaled(image.shape[1] // frame.size[0])
        return cv2.remap(image, *_maps(lens), method)

    def lens_of_output(self, frame: Frame, scale: int) -> Lens | None:
        if self.lens is None:
            return None
        lens = self.lens.cropped(frame.position, frame.size).scaled(scale)
        return lens.undistorted() if self.undistort else lens


NO_CALIBRATION = Calibration()
_maps = lru_cache(maxsize=4)(Lens.rectifying_maps)


@dataclass(frozen=True)
class CalibrationRequest:
    """The options --calibration, --undistort and --calibration-camera."""

    files: tuple[Path, ...] = ()
    undistort: bool = False
    camera: str | None = None

    def load(self, source: SourceInfo, report: Report = quiet) -> Calibration:
        lens: Lens | None = None
        sensor: SensorCalibration | None = None
        remarks = []
        for path in self.files:
            if is_sensor_file(path):
                repeated, sensor = sensor is not None, read_sensor(path)
                name, size = sensor.camera, sensor.size
            else:
                from evlive.calibration_files.reading import read_lens

                repeated, lens = (
                    lens is not None,
                    read_lens(path, self.camera, "--calibration-camera", source.camera),
                )
                name, size = lens.name, lens.size
            if repeated:
                raise EvliveError(
                    f"{path} is the second file of its kind; give one lens file and one sensor file"
                )
            if size != source.size:
                sizes = "{}x{} pixels, but {} has {}x{}".format(*size, source.label, *source.size)
                raise EvliveError(f"{path} is for {sizes}; use this camera's own calibration")
            theirs, ours = SERIAL.fullmatch(name), SERIAL.fullmatch(source.camera)
            if theirs and ours and theirs[1] != ours[1]:
                remarks.append(
                    f"{path} is for the serial number {theirs[1]}, but this camera's is {ours[1]}"
                )
        lens = lens or source.lens
        if self.undistort and lens is None:
            raise EvliveError("--undistort needs a lens file; give one with --calibration")
        for remark in remarks:
            report(remark)
        return Calibration(lens, sensor, self.undistort)
