"""A folder's manifest: how its files were made, and a checksum that tells if one was edited."""

import json
from pathlib import Path
from typing import Any

from isal import isal_zlib

from evlive.files.shadow_copy import files_under

MANIFEST = "evlive.json"
FORMAT, FORMAT_VERSION = "evlive-manifest", 1
BLOCK_BYTES = 1 << 20


def write_manifest(folder: Path, name: str, provenance: dict[str, Any]) -> None:
    """It lists all that the folder holds."""
    files = {
        path.relative_to(folder).as_posix(): _checksum(path) for path in sorted(files_under(folder))
    }
    table = {"format": FORMAT, "format_version": FORMAT_VERSION, **provenance, "crc32": files}
    (folder / name).write_text(json.dumps(table, indent=1) + "\n", "ascii")


def manifest_provenance(manifest: Path) -> dict[str, Any] | None:
    if table := _read(manifest):
        del table["format"], table["format_version"], table["crc32"]
    return table


def unchanged_files(folder: Path, name: str) -> list[Path]:
    """Return the manifest, and those of its files that are as evlive wrote them."""
    if not (table := _read(folder / name)):
        return []
    listed = {folder / each: checksum for each, checksum in table["crc32"].items()}
    unchanged = (path for path, was in listed.items() if path.is_file() and _checksum(path) == was)
    return [folder / name, *unchanged]


def _read(manifest: Path) -> dict[str, Any] | None:
    try:
        table = json.loads(manifest.read_bytes()) if manifest.is_file() else None
    except (ValueError, RecursionError):
        return None
    match table:
        case {"format": str(kind), "format_version": int(), "crc32": dict()} if kind == FORMAT:
            return table
    return None


def _checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            value = isal_zlib.crc32(block, value)
    return f"{value:08x}"
