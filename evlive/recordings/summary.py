"""What a recording holds, found by reading all of it."""

import math
from typing import Any

import numpy as np

from evlive.clock import reset_indices
from evlive.packets import Array, Frame, Notice
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.frames import ordered_frames
from evlive.recordings.reader import FRAMES, KINDS, LENSES, MODEL_KEY, Reader, Stream
from evlive.recordings.track import Cursor, RecordErrors, Track


def summarise(reader: Reader) -> dict[str, Any]:
    contents = reader.contents
    damage = list(contents.damage)
    streams = [_summarise_stream(reader, each, damage) for each in contents.streams.values()]
    known = [each for each in contents.streams.values() if each.kind in (*KINDS, LENSES)]
    return {
        "path": str(reader.path),
        "format": reader.format,
        "bytes": sum(path.stat().st_size for path in reader.files),
        "compression": contents.compression,
        "cameras": list(dict.fromkeys(each.camera for each in known)),
        "duration_s": max((stream["duration_s"] for stream in streams), default=0),
        "streams": streams,
        "lenses": {
            camera: {"focal": lens.focal, "centre": lens.centre, "model": lens.model}
            for camera, lens in contents.lenses.items()
        },
        "damage": damage,
    }


def _summarise_stream(reader: Reader, stream: Stream, damage: list[str]) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "name": stream.name,
        "type": KINDS.get(stream.kind, stream.kind),
        "camera": stream.camera,
        "size": stream.size,
    }
    if stream.kind == FRAMES:
        summary |= _frames(reader, stream, damage)
    elif stream.kind in KINDS:
        summary |= _records(Track(reader, stream), damage)
    else:
        summary |= _span(0, [])
    if MODEL_KEY in stream.notes:
        summary["model"] = stream.notes[MODEL_KEY][1]
    return summary


def _span(count: int, clocks: list[tuple[int, int]]) -> dict[str, Any]:
    """`clocks` has the first and last time on each, since a reset adds no time."""
    seconds = sum(last - first for first, last in clocks) / 1e6
    return {
        "count": count,
        "first_us": clocks[0][0] if count else None,
        "duration_s": seconds,
        "rate_hz": round((count - 1) / seconds, 2) if seconds and count else None,
    }


def _frames(reader: Reader, stream: Stream, damage: list[str]) -> dict[str, Any]:
    entries, lines = ordered_frames(reader, stream)
    damage += lines
    exposures, formats = [], set()
    for entry in entries:
        try:
            frame = reader.content(entry)
        except DamageError as error:
            damage.append(skipped(reader.place(entry), error))
            continue
        assert isinstance(frame, Frame)
        exposures.append(frame.exposure_us)
        colour = "colour" if frame.image.ndim == 3 else "raw colour" if stream.bayer else "grey"
        formats.add("{}x{} {}-bit {}".format(*frame.size, 8 * frame.image.itemsize, colour))
    if not exposures:
        return _span(0, [])
    times: Array = entries["first_us"]
    clocks = np.split(times, reset_indices(times, ordered=True))
    return _span(len(exposures), [(int(each[0]), int(each[-1])) for each in clocks]) | {
        "images": sorted(formats),
        "exposure_us": {
            "min": min(exposures),
            "median": int(np.median(exposures)),
            "max": max(exposures),
        },
    }


def _records(track: Track, damage: list[str]) -> dict[str, Any]:
    damage += track.damage
    errors = RecordErrors(track.stream.kind)
    count, clocks = 0, []
    for number, segment in enumerate(track.segments):
        cursor = Cursor(track, -math.inf, (number + 0.5) / len(track.segments), errors)
        first_us = last_us = None
        for found in cursor.until(int(segment["first_us"][0]), math.inf):
            if isinstance(found, Notice):
                damage.append(found.text)
                continue
            count += len(found)
            first_us = int(found["timestamp"][0]) if first_us is None else first_us
            last_us = int(found["timestamp"][-1])
        if first_us is not None and last_us is not None:
            clocks.append((first_us, last_us))
    damage += errors.lines()
    return _span(count, clocks)
