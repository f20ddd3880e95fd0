"""How an output was made: what it records of that, where, and whether two outputs agree."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, Protocol

from evlive import __version__
from evlive.config import OPTIONS, Config, Section, option_names
from evlive.engine.engine import EngineOptions
from evlive.engine.timing.timing import Timing
from evlive.errors import EvliveError
from evlive.export.sinks.aedat4 import PROVENANCE_KEY
from evlive.export.sinks.euroc import EUROC_MANIFEST
from evlive.files.manifest import MANIFEST, manifest_provenance
from evlive.files.png import png_provenance
from evlive.models.catalogue import BICUBIC
from evlive.playback import settled_timing
from evlive.recordings.reader import MODEL_KEY
from evlive.recordings.recording import Recording

Provenance = dict[str, Any]  # plain data, without absolute paths

VERSION_KEY = "evlive"
SCORES_MANIFEST = "evlive-scores.json"  # an evaluation may share its folder with an export
MODEL_OPTIONS = "model", "scale", "size"  # which the method's identity decides
RANGE_OPTIONS = "start", "duration"  # which the frames' numbers decide


def describe_settings(config: Config, recording: Recording | None = None) -> Provenance:
    """Return what every output starts its provenance with."""
    described: Provenance = {VERSION_KEY: __version__}
    if recording:
        described["recording"] = _describe_recording(recording)
    return described | {"config": config.to_json()}


def _describe_recording(recording: Recording) -> Provenance:
    """Enough to tell it from others wherever it is moved, without reading all of it."""
    return {
        "name": recording.info.label,
        "camera": recording.info.camera,
        "bytes": sum(path.stat().st_size for path in recording.reader.files if path.is_file()),
        "frames": recording.frame_count,
        "first_us": int(recording.frames["first_us"][0]),
    }


class Described(Protocol):
    """A method, or what the viewer knows of one."""

    @property
    def identity(self) -> str: ...
    @property
    def checksum(self) -> str | None: ...
    @property
    def backend(self) -> str: ...


def describe_method(method: Described) -> Provenance:
    return {"identity": method.identity, "sha256": method.checksum, "backend": method.backend}


def describe_measurements(recording: Recording, options: EngineOptions) -> Provenance:
    """Return the values in use, whether they were measured or stated."""
    return describe_timing(settled_timing(recording, options.timing))


def describe_timing(timing: Timing) -> Provenance:
    return {"timing": json.loads(json.dumps(asdict(timing), default=float))}  # as it is read back


def differences(
    recorded: Provenance, wanted: Provenance, config: Config, measure: Callable[[], Provenance]
) -> list[str]:
    """Name each setting by which an output would differ from the recorded one.

    `wanted` and `config` describe it, and `measure` gives its measurements, which take time.
    """

    def differs(part: str, *keys: str) -> bool:
        was, now = _table(recorded, part), _table(wanted, part)
        return any(was.get(key) != now.get(key) for key in keys or now)

    def change(part: str, name: str, flag: str) -> str:
        was, now = (_table(each, part).get(name) for each in (recorded, wanted))
        if isinstance(now, bool):
            return flag
        return f"{flag} ({_shown(was)}, now {_shown(now)})"

    def changes(names: list[str]) -> list[str]:
        return [change("config", name, OPTIONS[name].flags[0]) for name in names]

    if ("method" in recorded) != ("method" in wanted):
        return ["--plain"]
    options = config.differences(_table(recorded, "config"))
    found = []
    if differs("recording", "camera"):
        found.append(change("recording", "camera", "--camera"))
    elif differs("recording", "bytes", "frames", "first_us"):
        found.append("the recording")
    elif differs("range"):
        found += changes([name for name in options if name in RANGE_OPTIONS]) or ["the range"]
    if differs("method", "identity"):
        chosen = changes([name for name in options if name in MODEL_OPTIONS])
        found += chosen or [change("method", "identity", "the model")]
    without_effect = {*MODEL_OPTIONS, *RANGE_OPTIONS, "camera"}
    if config.model == BICUBIC and not (config.fps or config.hdr):
        without_effect.add("use_events")
    if _checksums(recorded) == _checksums(wanted):
        without_effect.add("calibration")
    timing_options = option_names(Section.TIMING)
    if set(timing_options) & set(options) and measure() == recorded.get("measured"):
        without_effect.update(timing_options)  # they state what was measured
    found += changes([name for name in options if name not in without_effect])
    layout = _table(wanted, "layout")
    return found + [change("layout", key, f"--{key}") for key in layout if differs("layout", key)]


def read_provenance(path: Path) -> Provenance | None:
    """Return None unless evlive wrote it. An earlier release's output names at most its method."""
    if path.is_dir():
        manifests = (path / name for name in (MANIFEST, EUROC_MANIFEST, SCORES_MANIFEST))
        return next(filter(None, map(manifest_provenance, manifests)), None)
    read = _READERS.get(path.suffix.lower())
    try:
        return read(path) if read and path.is_file() else None
    except (EvliveError, ValueError, RecursionError):
        return None


def own_output(path: Path) -> list[Path]:
    """Return the file if evlive wrote it, as `Output` takes its `earlier` files."""
    return [path] if path.is_file() and read_provenance(path) else []


def exports_of(recording: Recording, batch: Path) -> list[Path]:
    """Return the folders of PNGs that a batch made of this recording, the best-named first."""
    path = recording.path.resolve()
    stem = path.name if path.is_dir() else path.stem
    names = accumulate([stem, *reversed(path.parent.parts[1:])], lambda name, up: f"{up}-{name}")
    wanted = _describe_recording(recording)
    present = {each.name for each in batch.iterdir()}
    return [
        batch / name
        for name in reversed(list(names))
        if name in present
        and _table(manifest_provenance(batch / name / MANIFEST) or {}, "recording") == wanted
    ]


def provenance_lines(provenance: Provenance) -> Iterator[str]:
    if VERSION_KEY in provenance:
        yield f"made by evlive {provenance[VERSION_KEY]}"
    for name, value in provenance.items():
        if name != VERSION_KEY:
            yield from _lines(name, value)


def _lines(name: str, value: Any) -> Iterator[str]:
    """Tables of plain values take one line each."""
    if not isinstance(value, dict):
        yield f"{name}: {_shown(value)}"
        return
    inner = {key: each for key, each in value.items() if isinstance(each, dict)}
    if plain := [f"{key} {_shown(each)}" for key, each in value.items() if key not in inner]:
        yield f"{name}: {', '.join(plain)}"
    for key, each in inner.items():
        yield from _lines(f"{name} {key}", each)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return " + ".join(map(_shown, value)) or "none"
    if isinstance(value, dict) and {"name", "sha256"} <= value.keys():
        return f"{value['name']} {value['sha256']!s:.12}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _table(provenance: Provenance, name: str) -> dict[str, Any]:
    table = provenance.get(name)
    return table if isinstance(table, dict) else {}


def _checksums(provenance: Provenance) -> set[str]:
    """Of the calibration files, whose names and order change nothing."""
    files = _table(provenance, "config").get("calibration")
    files = files if isinstance(files, list) else []
    return {str(each.get("sha256")) for each in files if isinstance(each, dict)}


def _parsed(text: str | None, identity: str | None = None) -> Provenance | None:
    if text and isinstance(table := json.loads(text), dict) and VERSION_KEY in table:
        return table
    return {"method": {"identity": identity}} if identity else None


def _of_video(path: Path) -> Provenance | None:
    import av

    try:
        with av.open(str(path.resolve()), metadata_errors="replace") as video:
            tags = {key.lower(): text for key, text in video.metadata.items()}
    except av.FFmpegError:
        return None
    maker, _, identity = tags.get("comment", "").partition(" ")
    return _parsed(tags.get("description"), identity) if maker == "evlive" else None


def _of_aedat4(path: Path) -> Provenance | None:
    """An export of an export keeps the streams of the first, and adds its own last."""
    from evlive.recordings.aedat4.header import read_header

    with path.open("rb") as file:
        streams = read_header(file, path).streams
    for _, stream in sorted(streams.items(), reverse=True):
        notes = {key: text for key, (_, text) in stream.notes.items()}
        if found := _parsed(notes.get(PROVENANCE_KEY), notes.get(MODEL_KEY)):
            return found
    return None


def _of_mcap(path: Path) -> Provenance | None:
    """evlive's record comes right after the header, so the rest need not be read."""
    from mcap.records import Metadata
    from mcap.stream_reader import StreamReader

    with path.open("rb") as file:
        try:
            _, record = islice(
                StreamReader(file, emit_chunks=True, record_size_limit=1 << 20).records, 2
            )
        except Exception:  # the library raises all kinds on a damaged file
            return None
    if not (isinstance(record, Metadata) and record.name == "evlive"):
        return None
    return _parsed(record.metadata.get("provenance"), record.metadata.get("model"))


def _of_json(path: Path) -> Provenance | None:
    """A manifest, or a table of scores."""
    table = json.loads(path.read_bytes())
    inner = table.get("provenance") if isinstance(table, dict) else None
    return inner if isinstance(inner, dict) else manifest_provenance(path)


_READERS: dict[str, Callable[[Path], Provenance | None]] = {
    ".mp4": _of_video,
    ".mkv": _of_video,
    ".aedat4": _of_aedat4,
    ".mcap": _of_mcap,
    ".png": lambda path: _parsed(png_provenance(path)),
    ".json": _of_json,
}
