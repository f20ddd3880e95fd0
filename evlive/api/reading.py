"""`evlive.read`: the packets of any recording."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from evlive.api.keywords import Name, config_of, file_failures, log
from evlive.config import Section, option_names
from evlive.engine.timing.timing import TimedFrame, Timing
from evlive.export.imu import accelerometer_gain, in_si_units, with_gain
from evlive.packets import IMU, Array, Frame, Imu, Notice
from evlive.playback import labelled, open_recording, settled_timing


@overload
def read(
    recording: Name, *, imu: Literal[False] = False, **options: Any
) -> Generator[Frame | Array, None, None]: ...
@overload
def read(
    recording: Name, *, imu: bool, **options: Any
) -> Generator[Frame | Array | Imu, None, None]: ...
def read(
    recording: Name, *, imu: bool = False, **options: Any
) -> Generator[Frame | Array | Imu, None, None]:
    """Yield all frames and events as the file has them, each frame after its events.

    The frames bring along the timing that was measured over the whole file, so that an `Upscaler`
    starts from it. With `imu`, the IMU's samples come too. The other keywords are
    `camera`, `bits` and `bayer`.
    """
    config = config_of("read", option_names(Section.SOURCE), **options)
    with file_failures(), open_recording(Path(recording), config) as source:
        report = labelled(log.warning, source)
        for notice in source.notices:
            report(notice.text)
        timing = settled_timing(source, Timing(), report)
        gain = accelerometer_gain(source, report) if imu else 1
        for packet in source.everything():
            if isinstance(packet, Frame):
                yield TimedFrame(**vars(packet), timing=timing)
            elif isinstance(packet, np.ndarray):
                yield packet
            elif isinstance(packet, Notice):
                report(packet.text)
            elif imu and packet.records.dtype == IMU:
                yield in_si_units(with_gain(packet.records, gain))
