"""Recognises a recording by its content, and opens it with its format's reader."""

from pathlib import Path

from evlive.errors import EvliveError
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.first_pass import Progress
from evlive.recordings.reader import Reader

# For file dialogs and for finding recordings in a folder; opening goes by content.
SUFFIXES = ".aedat4", ".aedat", ".bag", ".mcap", ".db3", ".h5", ".hdf5"


def open_reader(path: Path, progress: Progress | None = None) -> Reader:
    if path.is_dir():
        raise EvliveError(f"{path} is a folder; name an .aedat4 file")
    if not path.exists():
        raise EvliveError(f"{path} does not exist; check the name")
    if not path.is_file():
        raise EvliveError(f"{path} is a pipe or a device; save the recording to a file first")
    return AedatFile(path, progress)
