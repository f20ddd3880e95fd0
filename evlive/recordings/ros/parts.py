"""The files of a bag: one, or those of a ROS 2 bag's folder, each perhaps compressed as a whole."""

import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
import zstandard

from evlive.errors import EvliveError
from evlive.recordings.cache import Progress, progress_bar
from evlive.recordings.compression import magic
from evlive.recordings.ros.container import Container

METADATA = "metadata.yaml"
PART = re.compile(r"(?P<bag>.*?)(?:_(?P<number>\d+))?\.(?:mcap|db3)(?:\.zstd)?")
MAX_METADATA_BYTES = 16 << 20
SPARE_DISK_BYTES = 256 << 20


def parts_in(folder: Path) -> tuple[list[Path], list[str]]:
    """Return a bag's files in order, and the names of those that are listed but missing."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError):
        with (folder / METADATA).open("rb") as file:
            described = yaml.safe_load(file.read(MAX_METADATA_BYTES))
        # Early versions put the folder's own name in front.
        paths = described["rosbag2_bagfile_information"]["relative_file_paths"]
        names = [Path(each).name for each in paths]
        if present := [folder / name for name in names if (folder / name).is_file()]:
            return present, [name for name in names if folder / name not in present]
    # A recorder that was killed leaves no metadata.
    found = [match for each in folder.iterdir() if (match := PART.fullmatch(each.name))]
    if len({match["bag"] for match in found}) > 1:
        return [], []
    found.sort(key=lambda match: int(match["number"] or 0))
    return [folder / match.string for match in found], []


def open_part(path: Path, progress: Progress | None) -> Container:
    with path.open("rb") as file:
        start = file.read(16)
    if not start.startswith(magic("ZSTD")):
        return _container(path, start, path)
    # Once it is open, the copy needs no name, and so nothing is left behind.
    with TemporaryDirectory(prefix="evlive-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder) / path.stem
        with progress_bar(f"{path.name}: unpacking", progress) as advance:
            _unpack(path, copy, advance)
        with copy.open("rb") as file:
            return _container(copy, file.read(16), path)


def _container(path: Path, start: bytes, original: Path) -> Container:
    if start.startswith(b"#ROSBAG V2.0\n"):
        from evlive.recordings.ros.bag import BagFile

        return BagFile(path)
    if start.startswith(b"\x89MCAP"):
        from evlive.recordings.ros.mcap_file import McapFile

        return McapFile(path)
    if start.startswith(b"SQLite format 3"):
        from evlive.recordings.ros.sqlite_file import SqliteFile

        return SqliteFile(path)
    raise EvliveError(f"{original} is no bag of ROS 1 (version 2.0) or ROS 2, or is damaged")


def _unpack(path: Path, copy: Path, progress: Progress) -> None:
    """What comes before any damage is kept, and then reads like a file that was cut."""
    length, room = path.stat().st_size, shutil.disk_usage(copy.parent).free - SPARE_DISK_BYTES
    with path.open("rb") as source, copy.open("wb") as target, suppress(zstandard.ZstdError):
        for piece in zstandard.ZstdDecompressor().read_to_iter(source):
            progress(source.tell() / length)
            if target.tell() > room:
                raise EvliveError(
                    f"there is no room to unpack {path} in {copy.parent.parent}; "
                    "set TMPDIR to a larger disk"
                )
            target.write(piece)
