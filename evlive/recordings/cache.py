"""A pass over a whole file shows its progress, and its findings are kept in the user's cache."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from tqdm import tqdm

import evlive
from evlive.calibration_files.lens import Lens
from evlive.errors import EvliveError
from evlive.files import write_file
from evlive.packets import Array
from evlive.recordings.reader import Contents, Stream

Progress = Callable[[float], None]  # takes the fraction that is done; may raise to stop the work

LAYOUT = 4  # raise it when a reader's table changes its meaning
MIN_CACHED_BYTES = 4 << 20  # a smaller recording is read again as fast as its index
MAX_CACHED_FILES = 1000
CHECKSUM_BYTES = 32
BAR = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"


def cached(
    files: Sequence[Path],
    topic: str,
    find: Callable[[Progress], dict[str, Array]],
    progress: Progress | None,
) -> dict[str, Array]:
    """Return what `find` finds out about some files, or what it found while they were the same."""
    states = [(str(path.resolve()), path.stat()) for path in files]
    identity = [(name, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for name, each in states]
    key = hashlib.sha256(ascii((evlive.__version__, LAYOUT, topic, identity)).encode())
    cache_file = platformdirs.user_cache_path("evlive") / "indexes" / f"{key.hexdigest()[:32]}.npz"
    if found := _load(cache_file):
        return found
    if sum(each.st_size for _, each in states) < MIN_CACHED_BYTES:
        return find(progress or (lambda _: None))
    with progress_bar(f"{files[0].name}: reading it once", progress) as advance:
        found = find(advance)
    with suppress(OSError, EvliveError):  # without a cache, the next opening is only slower
        _store(cache_file, found)
    return found


def cached_contents(
    files: Sequence[Path],
    scan: Callable[[Progress], Contents],
    progress: Progress | None,
    depends_on: object = None,
) -> Contents:
    """`depends_on` is whatever else the scan takes into account."""
    topic = f"contents {depends_on}"
    return _unpacked(cached(files, topic, lambda each: _packed(scan(each)), progress))


@contextmanager
def progress_bar(label: str, progress: Progress | None) -> Iterator[Progress]:
    if progress:
        yield progress
        return
    # A log gets few lines, and a quick pass none.
    pace = 0.1 if sys.stderr and sys.stderr.isatty() else 10
    printable = "".join(filter(str.isprintable, label))
    with tqdm(desc=printable, total=1.0, bar_format=BAR, delay=0.5, leave=False, miniters=0) as bar:

        def advance(fraction: float) -> None:
            if bar.update(min(fraction, 1.0) - bar.n):
                bar.mininterval = pace

        yield advance


def _checksum(cache_file: Path, data: bytes) -> bytes:
    """A ZIP's own checksums leave out its directory, and NumPy may stop reading before them."""
    return hashlib.sha256(cache_file.name.encode() + data).digest()


def _load(cache_file: Path) -> dict[str, Array] | None:
    try:
        stored = cache_file.read_bytes()
    except OSError:
        return None
    data, checksum = stored[:-CHECKSUM_BYTES], stored[-CHECKSUM_BYTES:]
    return dict(np.load(BytesIO(data))) if checksum == _checksum(cache_file, data) else None


def _store(cache_file: Path, found: dict[str, Any]) -> None:
    packed = BytesIO()
    np.savez(packed, **found)
    data = packed.getvalue()
    write_file(cache_file, data + _checksum(cache_file, data), overwrite=True)
    for old in sorted(cache_file.parent.glob("*.npz"), key=os.path.getmtime)[:-MAX_CACHED_FILES]:
        old.unlink()


def _packed(contents: Contents) -> dict[str, Array]:
    facts = {
        "streams": [asdict(each) for each in contents.streams.values()],
        "lenses": {camera: asdict(lens) for camera, lens in contents.lenses.items()},
        "damage": contents.damage,
        "compression": contents.compression,
        "notes": contents.notes,
    }
    return {"entries": contents.entries, "facts": np.array(json.dumps(facts).encode())}


def _unpacked(found: dict[str, Array]) -> Contents:
    facts = json.loads(found["facts"].item(), object_hook=_with_tuples)
    return Contents(
        {each["id"]: Stream(**each) for each in facts["streams"]},
        found["entries"],
        list(facts["damage"]),
        {camera: Lens(**each) for camera, each in facts["lenses"].items()},
        facts["compression"],
        list(facts["notes"]),
    )


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in values.items()}
