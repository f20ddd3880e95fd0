"""`evlive.read`: the packets of any recording."""

from collections.abc import Generator
from pathlib import Path

import numpy as np

from evlive.api.keywords import Name, file_failures, log
from evlive.engine.timing.timing import TimedFrame, Timing
from evlive.packets import Array, Frame, Notice
from evlive.playback import labelled, settled_timing
from evlive.recordings.recording import Recording


def read(
    recording: Name,
    *,
    camera: str | None = None,
    bits: int | None = None,
    bayer: str | None = None,
) -> Generator[Frame | Array, None, None]:
    """Yield all frames and events as the file has them, each frame after its events.

    The frames bring along the timing that was measured over the whole file, so that an `Upscaler`
    starts from it.
    """
    with file_failures(), Recording(Path(recording), camera, bits, bayer) as source:
        report = labelled(log.warning, source)
        for notice in source.notices:
            report(notice.text)
        timing = settled_timing(source, Timing(), report)
        for packet in source.everything():
            if isinstance(packet, Frame):
                yield TimedFrame(**vars(packet), timing=timing)
            elif isinstance(packet, np.ndarray):
                yield packet
            elif isinstance(packet, Notice):
                report(packet.text)
