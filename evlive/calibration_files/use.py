"""Calibration files, checked against a source and applied to its images."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2

from evlive.calibration_files.lens import Lens
from evlive.calibration_files.sensor import ImuNoise, SensorCalibration, is_sensor_file, read_sensor
from evlive.config import Config
from evlive.errors import EvliveError, Report, quiet
from evlive.packets import Array, Frame, Size
from evlive.source import SourceInfo

SERIAL = re.compile(r"DAVIS\w*?_(\w*\d\w*)")  # DV names a camera model_serial


@dataclass(frozen=True)
class Calibration:
    lens: Lens | None = None
    sensor: SensorCalibration | None = None
    undistort: bool = False
    imu_noise: ImuNoise | None = None

    @property
    def hot_pixels(self) -> Sequence[tuple[int, int]]:
        return (self.sensor and self.sensor.hot_pixels) or ()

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


def load_calibration(config: Config, source: SourceInfo, report: Report = quiet) -> Calibration:
    lenses: list[Lens] = []
    sensors: list[SensorCalibration] = []
    noises: list[ImuNoise] = []
    messages: list[str] = []
    for path in config.calibration:
        from evlive.calibration_files.reading import read_document, read_imu_noise, read_lens

        if is_sensor_file(path):
            sensors.append(sensor := read_sensor(path))
            messages += _check_camera(path, sensor.camera, sensor.size, source)
        else:
            if noise := read_imu_noise(path):
                noises.append(noise)
            if not noise or "cam0" in read_document(path):  # one file may hold both
                wanted = config.calibration_camera
                lenses.append(
                    lens := read_lens(path, wanted, "--calibration-camera", source.camera)
                )
                messages += _check_camera(path, lens.name, lens.size, source)
        if max(len(lenses), len(sensors), len(noises)) > 1:
            raise EvliveError(
                f"{path} is the second file of its kind; "
                "give at most one lens file, one sensor file and one IMU file"
            )
    chosen = lenses[0] if lenses else source.lens
    if config.undistort and chosen is None:
        raise EvliveError("--undistort needs a lens file; give one with --calibration")
    if config.undistort and chosen and (fraction := chosen.folded_pixels().mean()):
        messages.append(
            f"the lens's distortion folds back, so the outer {fraction:.1%} of the picture "
            "stays black; calibrate with the board in the corners too"
        )
    for message in messages:
        report(message)
    return Calibration(
        chosen, next(iter(sensors), None), config.undistort, next(iter(noises), None)
    )


def _check_camera(path: Path, name: str, size: Size, source: SourceInfo) -> Iterator[str]:
    """Refuse a file for another resolution, and warn of one for another serial number."""
    if size != source.size:
        sizes = "{}x{} pixels, but {} has {}x{}".format(*size, source.label, *source.size)
        raise EvliveError(f"{path} is for {sizes}; use this camera's own calibration")
    theirs, ours = map(SERIAL.fullmatch, (name, source.camera))
    if theirs and ours and theirs[1] != ours[1]:
        yield f"{path} is for the serial number {theirs[1]}, but this camera's is {ours[1]}"
