"""Describe a recording's streams, timing and damage, or how an output was made."""

import argparse
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from evlive.cli.options import add_config_options, config_of
from evlive.cli.running import FAILED, printable, tell
from evlive.config import Config, Section, option_names
from evlive.errors import EvliveError, one_line

SHOWN_DAMAGE = 10
SAMPLED_FRAMES = 12  # in which clipping is sought
UNCOUNTED_TYPES = "calibration", "exposures"
READ_TYPES = "events", "frames", "imu", "triggers", *UNCOUNTED_TYPES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="recordings, or outputs of evlive"
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON: a list with one object for each path"
    )
    add_config_options(parser, option_names(Section.SOURCE, without=("camera",)))
    parser.set_defaults(command=_info)


def _info(options: argparse.Namespace) -> int:
    config = config_of(options)
    summaries = []
    for path in options.paths:
        try:
            summaries.append(_summary(path, config))
        except (EvliveError, OSError) as error:
            tell(f"evlive: {one_line(error)}")
            continue
        if not options.json:
            print(*map(printable, _lines(summaries[-1])), sep="\n")
    if options.json:
        print(json.dumps(summaries, indent=2))
    return FAILED if len(summaries) < len(options.paths) else 0


def _summary(path: Path, config: Config) -> dict[str, Any]:
    """An export may be a recording too, and a recording's folder may hold an export."""
    from evlive.export.provenance import read_provenance
    from evlive.recordings.formats import SUFFIXES, open_reader
    from evlive.recordings.summary import summarise

    provenance = read_provenance(path)
    made = {"provenance": provenance} if provenance else {}
    try:
        with open_reader(path) as reader:
            summary = summarise(reader)
    except EvliveError:
        if not made or path.suffix.lower() in SUFFIXES:
            raise
        return {"path": str(path)} | made
    filming = (each["camera"] for each in summary["streams"] if each["type"] == "frames")
    return summary | _as_played(path, list(dict.fromkeys(filming)), config) | made


def _as_played(path: Path, cameras: list[str], config: Config) -> dict[str, Any]:
    """Return what playing each camera would measure and assume."""
    from evlive.engine.hdr.clipping import clipping_advice
    from evlive.engine.timing.fit import fit_timing
    from evlive.engine.timing.timing import Timing
    from evlive.playback import open_recording
    from evlive.sampled_timing import measure_timing

    timings, notes = [], []
    for camera in cameras:
        # A camera that cannot be played, such as one without frames, has no timing.
        with (
            suppress(EvliveError),
            open_recording(path, replace(config, camera=camera)) as recording,
        ):
            learner = measure_timing(recording, Timing())
            fit = fit_timing(learner.pairs) if learner.pairs else None
            notes += [each.text for each in recording.notices if each.kind == "note"]
            numbers = range(0, recording.frame_count, recording.frame_count // SAMPLED_FRAMES + 1)
            advice = clipping_advice([each.image for each in recording.frames_at(numbers)])
            notes += [advice] if advice and recording.event_span_us else []
            timings.append(
                {
                    "camera": camera,
                    "correlation": fit and round(fit.correlation, 3),
                    "corrections": learner.timing.describe(),
                    **asdict(learner.timing),
                }
            )
    return {"timing": timings, "notes": list(dict.fromkeys(notes))}


def _timing_line(timing: dict[str, Any]) -> str:
    corrections = ", ".join(timing["corrections"])
    if timing["correlation"] is None:
        return corrections or "not measured; that takes events, and frames that change"
    fit = f"events and frames correlate by {timing['correlation']:.2f}"
    return f"{corrections or 'nothing to correct'} ({fit})"


def _contrast_line(contrast: dict[str, float] | None) -> str:
    from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast

    return str(Contrast(**contrast)) if contrast else f"not measured; {USUAL_CONTRAST} are assumed"


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    from evlive.export.provenance import provenance_lines

    yield from _recording_lines(summary) if "streams" in summary else [f"{summary['path']}:"]
    yield from (f"  {line}" for line in provenance_lines(summary.get("provenance", {})))


def _recording_lines(summary: dict[str, Any]) -> Iterator[str]:
    yield "{path}: {duration_s:.2f} s, {megabytes:.1f} MB, {format}, {packing}".format(
        **summary,
        megabytes=summary["bytes"] / 1e6,
        packing=summary["compression"].replace("NONE", "uncompressed"),
    )
    known = [
        each
        for each in summary["streams"]
        if each["type"] in READ_TYPES and each["camera"] in summary["cameras"]
    ]
    for camera in summary["cameras"]:
        yield f"  camera {camera}"
        for stream in (each for each in known if each["camera"] == camera):
            yield f"    {stream['name']}: {', '.join(_facts(stream))}"
        if lens := summary["lenses"].get(camera):
            yield "    lens: focal length {:.1f}, centre {:.1f} {:.1f}, {}".format(
                lens["focal"][0], *lens["centre"], lens["model"]
            )
        for timing in (each for each in summary["timing"] if each["camera"] == camera):
            yield f"    timing: {_timing_line(timing)}"
            yield f"    contrast thresholds: {_contrast_line(timing['contrast'])}"
    for stream in (each for each in summary["streams"] if each not in known):
        yield f"  not read: {stream['name']} ({stream['type']})"
    yield from (f"  note: {line}" for line in summary["notes"])
    damage = summary["damage"]
    yield from (f"  damage: {line}" for line in damage[:SHOWN_DAMAGE])
    if len(damage) > SHOWN_DAMAGE:
        yield f"  damage: {len(damage) - SHOWN_DAMAGE} more places; --json lists all"
    if not damage:
        yield "  no damage found"


def _facts(stream: dict[str, Any]) -> Iterator[str]:
    if stream["type"] in UNCOUNTED_TYPES:
        yield stream["type"]
        return
    yield f"{stream['count']:,} {'IMU samples' if stream['type'] == 'imu' else stream['type']}"
    if "images" in stream or stream["size"]:
        yield from stream.get("images") or ["{}x{}".format(*stream["size"])]
    if stream["rate_hz"]:
        yield f"{stream['rate_hz']:,.1f} a second"
    if exposure := stream.get("exposure_us"):
        low, high = exposure["min"] / 1000, exposure["max"] / 1000
        stated = f"{low:g} ms" if low == high else f"{low:g} to {high:g} ms"
        yield f"exposure {stated if high else 'not stated'}"
    if "model" in stream:
        yield f"made by {stream['model']}"
