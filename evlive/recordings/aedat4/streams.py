"""Picks, among a file's streams, the frames and the events of one camera."""

import numpy as np

from evlive.errors import EvliveError
from evlive.recordings.aedat4.header import MODEL_KEY, Stream
from evlive.recordings.aedat4.packets import EVENTS, FRAMES
from evlive.recordings.aedat4.reader import AedatFile

MAX_SENSOR_SIDE = 2048


class SeveralCamerasError(EvliveError):
    def __init__(self, message: str, cameras: list[str]) -> None:
        super().__init__(message)
        self.cameras = cameras


def choose_streams(file: AedatFile, wanted: str | None) -> tuple[Stream, Stream | None]:
    """`wanted` is a camera's name, serial number or model. Returns the frames and the events."""
    filled = set(np.unique(file.entries["packet"]["stream"]).tolist())
    streams = [each for each in file.header.streams.values() if each.id in filled]
    frames = [each for each in streams if each.kind == FRAMES and MODEL_KEY not in each.notes]
    events = [each for each in streams if each.kind == EVENTS]
    if not frames:
        cause = f" ({file.damage[0]})" if file.damage else ""
        raise EvliveError(
            f"{file.path} has no frames{cause}; evlive needs APS frames, so record with them on"
        )
    cameras = list(dict.fromkeys(each.camera for each in frames))
    matching = [
        name
        for name in cameras
        if not wanted or wanted.lower() in (name.lower(), *name.lower().split("_"))
    ]
    if not matching:
        raise EvliveError(
            f"{file.path} has no frames of a camera {wanted}; it has {', '.join(cameras)}"
        )
    if len(matching) > 1:
        message = f"{file.path} holds the cameras {', '.join(matching)}; choose one with --camera"
        raise SeveralCamerasError(message, matching)
    own_events = [each for each in events if each.camera == matching[0]]
    chosen_events = min(own_events, key=lambda each: each.name != "events", default=None)
    if events and not own_events and len(cameras) == 1:
        raise EvliveError(
            f"in {file.path} the frames ({cameras[0]}) and the events ({events[0].camera}) "
            "are of different sensors; evlive needs both from one DAVIS"
        )
    sensor = chosen_events and chosen_events.size
    own_frames = (each for each in frames if each.camera == matching[0])
    chosen = min(own_frames, key=lambda each: (each.size != sensor, each.name != "frames"))
    for each in filter(None, (chosen, chosen_events)):
        if not each.size or not all(0 < side <= MAX_SENSOR_SIDE for side in each.size):
            claim = "{}x{}".format(*each.size) if each.size else "no size"
            raise EvliveError(
                f"{file.path} claims {claim} for its {each.name}; "
                f"the limit is {MAX_SENSOR_SIDE} a side"
            )
    return chosen, chosen_events
