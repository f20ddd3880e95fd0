"""What a file holds, found by reading all of it."""

from typing import Any

import numpy as np

from evlive.packets import Frame, sound_events
from evlive.recordings.aedat4 import packets
from evlive.recordings.aedat4.compression import DamageError
from evlive.recordings.aedat4.header import MODEL_KEY, Stream
from evlive.recordings.aedat4.reader import AedatFile


def summarise(file: AedatFile) -> dict[str, Any]:
    damage = list(file.damage)
    streams = [_summarise_stream(file, stream, damage) for stream in file.header.streams.values()]
    return {
        "path": str(file.path),
        "bytes": file.path.stat().st_size,
        "compression": file.header.compression,
        "cameras": list(dict.fromkeys(stream.camera for stream in file.header.streams.values())),
        "duration_s": max((stream["duration_s"] for stream in streams), default=0),
        "streams": streams,
        "damage": damage,
    }


def _summarise_stream(file: AedatFile, stream: Stream, damage: list[str]) -> dict[str, Any]:
    entries, wild = file.entries_of(stream)
    damage += wild
    count, exposures, looks = 0, [], set()
    for entry in entries if stream.kind in packets.KINDS else ():
        try:
            content = file.content(entry)
        except DamageError as error:
            damage.append(f"skipped a damaged packet at byte {entry['offset']}: {error}")
            continue
        if isinstance(content, Frame):
            exposures.append(content.exposure_us)
            looks.add(
                "{}x{} {}-bit {}".format(
                    *content.size,
                    8 * content.image.itemsize,
                    "grey" if content.image.ndim == 2 else "colour",
                )
            )
        elif isinstance(content, np.ndarray) and stream.size:
            stored, content = len(content), sound_events(content, stream.size)
            if stored > len(content):
                damage.append(
                    f"{stored - len(content)} events are off the sensor or out of order, "
                    f"at byte {entry['offset']}"
                )
        count += packets.extent(content)[0]
    gaps = np.maximum(entries["first_us"][1:] - entries["last_us"][:-1], 0)  # a reset adds no time
    seconds = (
        float(gaps.sum() + np.maximum(entries["last_us"] - entries["first_us"], 0).sum()) / 1e6
    )
    summary: dict[str, Any] = {
        "name": stream.name,
        "type": packets.KINDS.get(stream.kind, stream.kind),
        "camera": stream.camera,
        "size": stream.size,
        "count": count,
        "first_us": int(entries["first_us"][0]) if count else None,
        "duration_s": seconds,
        "rate_hz": round((count - 1) / seconds, 2) if seconds and count else None,
    }
    if exposures:
        summary["images"] = sorted(looks)
        summary["exposure_us"] = {
            "min": min(exposures),
            "median": int(np.median(exposures)),
            "max": max(exposures),
        }
    if MODEL_KEY in stream.notes:
        summary["model"] = stream.notes[MODEL_KEY][1]
    return summary
