"""Picks, among a file's streams, those of one camera."""

import re
from dataclasses import dataclass

import numpy as np

from evlive.errors import EvliveError
from evlive.recordings.reader import (
    EVENTS,
    FRAMES,
    IMUS,
    KINDS,
    MAX_SENSOR_SIDE,
    MODEL_KEY,
    TRIGGERS,
    Reader,
    Stream,
)

SHOWN_STREAMS = 6
WITHOUT_APS = re.compile("DVS128|Tmpdiff128|DVXplorer", re.IGNORECASE)
# What drivers call a camera's own streams, the surest first.
USUAL_NAMES = "image_raw", *KINDS.values(), "frame", "image", "images", "image_mono", "image_color"
# image_transport offers each image topic again under these.
TRANSPORT = re.compile(r"/(zstd|compressed|compressedDepth|theora)$")


class SeveralCamerasError(EvliveError):
    def __init__(self, message: str, cameras: list[str]) -> None:
        super().__init__(message)
        self.cameras = cameras


@dataclass(frozen=True)
class ChosenStreams:
    cameras: list[str]  # all that could have been chosen
    frames: Stream
    events: Stream | None
    imu: Stream | None
    triggers: Stream | None
    notes: list[str]


def choose_streams(reader: Reader, wanted: str | None) -> ChosenStreams:
    """`wanted` is a camera's name or a part of it, such as its serial number or `left`."""
    filled = set(np.unique(reader.contents.entries["stream"]).tolist())
    streams = [each for each in reader.contents.streams.values() if each.id in filled]
    frames = [each for each in streams if each.kind == FRAMES and MODEL_KEY not in each.notes]
    events = [each for each in streams if each.kind == EVENTS]
    if not frames:
        raise EvliveError(_without_frames(reader))
    cameras = list(dict.fromkeys(each.camera for each in frames))
    with_events = [name for name in cameras if any(each.camera == name for each in events)]
    camera = _named(reader, cameras if wanted else with_events or cameras, wanted)

    def best(kind: str) -> Stream | None:
        own = (each for each in streams if (each.kind, each.camera) == (kind, camera))
        return min(own, key=lambda each: preference(each.name), default=None)

    own_events = best(EVENTS)
    if events and not with_events and len(cameras) == 1:
        raise EvliveError(
            f"in {reader.path} the frames ({camera}) and the events ({events[0].camera}) "
            "are of different sensors; evlive needs both from one DAVIS"
        )
    sensor = own_events and own_events.size
    candidates = [each for each in frames if each.camera == camera]
    own_frames = min(candidates, key=lambda each: (each.size != sensor, preference(each.name)))
    for each in filter(None, (own_frames, own_events)):
        if not each.size or not all(0 < side <= MAX_SENSOR_SIDE for side in each.size):
            claim = "{}x{}".format(*each.size) if each.size else "no size"
            raise EvliveError(
                f"{reader.path} claims {claim} for its {each.name}; "
                f"the limit is {MAX_SENSOR_SIDE} a side"
            )
    notes = _notes_on_choice(own_frames, candidates)
    return ChosenStreams(
        with_events or cameras, own_frames, own_events, best(IMUS), best(TRIGGERS), notes
    )


def listed(names: list[str]) -> str:
    more = len(names) - SHOWN_STREAMS
    return ", ".join(names[:SHOWN_STREAMS]) + (f" and {more} more" if more > 0 else "")


def preference(stream_name: str) -> tuple[int, bool, bool]:
    """Streams with usual names come first, and of those the ones that are surely lossless."""
    name = TRANSPORT.sub("", stream_name).rpartition("/")[2]
    place = USUAL_NAMES.index(name) if name in USUAL_NAMES else len(USUAL_NAMES)
    return place, stream_name.endswith("/compressed"), bool(TRANSPORT.search(stream_name))


def _notes_on_choice(chosen: Stream, candidates: list[Stream]) -> list[str]:
    """Only where the name leaves a doubt that these are the sensor's own frames."""
    topic = TRANSPORT.sub("", chosen.name)
    others = [each.name for each in candidates if TRANSPORT.sub("", each.name) != topic]
    if re.search("_rect|undistort", topic.rpartition("/")[2]):
        return [
            f"the frames of {chosen.name} seem to be undistorted, so they may not fit the events"
        ]
    if others and preference(chosen.name)[0] > USUAL_NAMES.index("frame"):
        return [f"took the frames from {chosen.name}, and not from {listed(others)}"]
    return []


def _named(reader: Reader, cameras: list[str], wanted: str | None) -> str:
    matching = cameras
    if wanted:
        whole = wanted.lower().strip("/")
        part = re.compile(rf"(^|[_/]){re.escape(whole)}($|[_/])")
        matching = [name for name in cameras if name.lower().strip("/") == whole]
        matching = matching or [name for name in cameras if part.search(name.lower())]
    if not matching:
        raise EvliveError(
            f"{reader.path} has no frames of a camera {wanted}; it has {', '.join(cameras)}"
        )
    if len(matching) > 1:
        message = f"{reader.path} holds the cameras {', '.join(matching)}; choose one with --camera"
        raise SeveralCamerasError(message, matching)
    return matching[0]


def _without_frames(reader: Reader) -> str:
    held = []
    for stream in reader.contents.streams.values():
        count = int(reader.entries_of(stream)["count"].sum())
        if stream.kind not in KINDS:
            held.append(f"{stream.name} ({stream.kind})")
        elif count:
            held.append(f"{count:,} {'IMU samples' if stream.kind == IMUS else KINDS[stream.kind]}")
    line = f"{reader.path} ({reader.format}) has no frames"
    line += f", only {listed(held)}" if held else ""
    if damage := reader.contents.damage:
        return f"{line}, and is damaged: {damage[0]}"
    cameras = {each.camera for each in reader.contents.streams.values()}
    if sensor := next(filter(WITHOUT_APS.match, sorted(cameras)), None):
        return f"{line}; a {sensor} takes none, and evlive needs a DAVIS"
    return f"{line}; evlive needs APS frames, so record with them on"
