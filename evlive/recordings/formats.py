"""Recognises a recording by its content, and opens it with its format's reader."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from evlive.errors import EvliveError
from evlive.recordings.cache import Progress
from evlive.recordings.choice import listed
from evlive.recordings.damage import DamageError
from evlive.recordings.reader import Reader

# For file dialogs and for finding recordings in a folder; opening goes by content.
SUFFIXES = ".aedat4", ".aedat", ".bag", ".mcap", ".db3", ".h5", ".hdf5"
READABLE = "AEDAT 2, 3 and 4, ROS bags, HDF5, and folders of text or NumPy files"

BAG_STARTS = b"#ROSBAG V", b"\x89MCAP", b"SQLite format 3"
HDF5_MARK = b"\x89HDF\r\n\x1a\n"
HDF5_PLACES = 0, 512, 1024, 2048  # a user's own block may come first
# Naming one of these stands for the folder that holds it.
IN_A_FOLDER = re.compile(
    r"(events|images|imu|calib|groundtruth)\.(txt|csv)|metadata\.(yaml|json)|images"
    r"|(events_(ts|xy|p)|images|images_ts|image_event_indices)\.npy",
    re.IGNORECASE,
)
OTHER_STARTS = {
    b"#!AER-DAT1": "AEDAT 1, which holds no frames",
    b"PK\3\4": "a ZIP archive; unpack it first",
    b"\x1f\x8b": "a gzip archive; unpack it first",
    b"\x93NUMPY": "a lone NumPy array, not an EVREAL folder",
    b"% ": "a Prophesee file, which holds no frames",
    b"MATLAB": "a MATLAB file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


def open_reader(path: Path, progress: Progress | None = None) -> Reader:
    if not path.exists():
        raise EvliveError(f"{path} does not exist; check the name")
    if not (path.is_file() or path.is_dir()):
        raise EvliveError(f"{path} is a pipe or a device; save the recording to a file first")
    try:
        reader = _open_folder(path, progress) if path.is_dir() else _open_file(path, progress)
        if reader is None and (folder := _folder_around(path)):
            reader = _open_folder(folder, progress)
    except DamageError as error:
        raise EvliveError(f"{path} is damaged, and cannot be read: {error}") from error
    if reader is None:
        raise EvliveError(_what_it_is(path))
    return reader


def find_recordings(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> list[Path]:
    """Return the recordings at any depth, by their names. The folder may itself be one."""
    from evlive.recordings.ros.parts import METADATA, parts_in

    seen: set[Path] = set()

    def under(folder: Path) -> list[Path]:
        if folder.resolve() in seen:  # links may form a loop
            return []
        seen.add(folder.resolve())
        if not os.access(folder, os.R_OK | os.X_OK) or _table_reader(folder):
            return [folder]  # opening one that is locked says so
        parts, _ = parts_in(folder)
        if parts and (folder / METADATA).exists():
            return [folder]
        found = []
        for path in sorted(folder.glob("[!.]*")):
            if path.is_dir():
                found += under(path)
            elif (path in parts or path.name.lower().endswith(SUFFIXES)) and not skip(path):
                found.append(path)
        is_bag = parts and set(found) == set(parts)  # whose recorder left no metadata
        return [folder] if is_bag and (len(parts) > 1 or len(seen) == 1) else found

    return under(folder)


def _open_file(path: Path, progress: Progress | None) -> Reader | None:
    with path.open("rb") as file:
        start = file.read(4096)
    if start.startswith(b"#!AER-DAT4"):
        from evlive.recordings.aedat4.reader import AedatFile

        return AedatFile(path, progress)
    if start.startswith(b"#!AER-DAT3"):
        from evlive.recordings.caer.aedat3 import Aedat3File

        return Aedat3File(path, progress)
    if start.startswith(b"#!AER-DAT2"):
        from evlive.recordings.aedat2 import Aedat2File

        return Aedat2File(path, progress)
    if start.startswith(BAG_STARTS) or path.name.endswith((".mcap.zstd", ".db3.zstd")):
        from evlive.recordings.ros.reader import Bag

        return Bag(path, [path], progress=progress)
    if any(start.startswith(HDF5_MARK, place) for place in HDF5_PLACES):
        return _open_hdf5(path, progress)
    return None


def _open_hdf5(path: Path, progress: Progress | None) -> Reader:
    from evlive.recordings.caer.ddd import DddFile
    from evlive.recordings.columns.hdf5_layouts import Hdf5Columns
    from evlive.recordings.hdf5 import Hdf5File

    with Hdf5File(path) as file:
        layout = DddFile if DddFile.recognises(file) else Hdf5Columns
    return layout(path, progress)


def _table_reader(folder: Path) -> Callable[[Path, Progress | None], Reader] | None:
    from evlive.recordings.columns.evreal import EVENT_FILES, FRAME_FILES, EvrealFolder
    from evlive.recordings.columns.text_folder import TextFolder, text_files

    if any((folder / name).exists() for name in (*EVENT_FILES, *FRAME_FILES)):
        return EvrealFolder
    return TextFolder if {"events", "images"} & text_files(folder).keys() else None


def _open_folder(folder: Path, progress: Progress | None) -> Reader | None:
    from evlive.recordings.ros.parts import parts_in

    if reader := _table_reader(folder):
        return reader(folder, progress)
    parts, missing = parts_in(folder)
    if parts:
        from evlive.recordings.ros.reader import Bag

        return Bag(folder, parts, missing, progress)
    return None


def _folder_around(path: Path) -> Path | None:
    if IN_A_FOLDER.fullmatch(path.name):
        return path.parent
    if path.suffix.lower() == ".png" and path.absolute().parent.name == "images":
        return path.absolute().parent.parent
    return None


def _what_it_is(path: Path) -> str:
    if path.is_dir():
        names = sorted(each.name for each in path.iterdir())
        if recordings := [name for name in names if name.lower().endswith(SUFFIXES)]:
            return f"{path} is a folder of recordings; name one of {listed(recordings)}"
        return (
            f"{path} is a folder that holds {listed(names) or 'nothing'}; a recording's has "
            "events.txt and images.txt, EVREAL's NumPy files, or a ROS 2 bag"
        )
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        return f"{path} is empty; nothing was recorded in it"
    for mark, what in OTHER_STARTS.items():
        if start.startswith(mark):
            return f"{path} is {what}; evlive reads {READABLE}"
    if start.isascii() and b"\0" not in start:
        return (
            f"{path} is text, not an AEDAT 4 file or another recording; "
            "text is read from a folder with events.txt and images.txt"
        )
    return f"{path} is not a recording, or its start is damaged; evlive reads {READABLE}"
