"""A file's header: its compression, its streams, and where its index is."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

import flatbuffers
import numpy as np

from evlive.errors import EvliveError
from evlive.recordings import compression
from evlive.recordings.aedat4.tables import Root
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.reader import MAX_HEADER_BYTES, Stream

MAGIC = b"#!AER-DAT4.0\r\n"
NO_INDEX = -1
JAER = "jAER"  # the writer that counts y from the bottom


@dataclass(frozen=True)
class Header:
    compression: str
    streams: dict[int, Stream]
    index_position: int = NO_INDEX


def read_header(file: BinaryIO, path: Path) -> Header:
    """Leaves the file at its first packet."""
    if file.read(len(MAGIC)) != MAGIC:
        raise EvliveError(f"{path} is not an AEDAT 4 recording")
    try:
        with checked():
            (length,) = struct.unpack("<i", file.read(4))
            if not 0 < length <= MAX_HEADER_BYTES:
                raise DamageError(f"it claims {length} bytes")
            buffer = file.read(length)
            if len(buffer) < length:
                raise DamageError("the file ends inside it")
            root = Root(buffer, "IOHE", size_prefixed=False)
            text = root.vector(2, np.dtype("u1")).tobytes()
            streams = {stream.id: stream for stream in _parse_streams(text)}
            return Header(
                compression.NAMES[root.number(0, "I")], streams, root.number(1, "q", NO_INDEX)
            )
    except (DamageError, ElementTree.ParseError, LookupError) as error:
        raise EvliveError(
            f"the header of {path} is damaged ({error}); it cannot be read"
        ) from error


def pack_header(header: Header) -> bytes:
    """The length does not depend on the index position, so a header can be rewritten in place."""
    builder = flatbuffers.Builder()
    builder.ForceDefaults(True)
    text = builder.CreateString(_describe_streams(header.streams.values(), header.compression))
    builder.StartObject(3)
    builder.PrependInt64Slot(1, header.index_position, NO_INDEX)
    builder.PrependUOffsetTRelativeSlot(2, text, 0)
    builder.PrependInt32Slot(0, compression.NAMES.index(header.compression), 0)
    builder.FinishSizePrefixed(builder.EndObject(), b"IOHE")
    return MAGIC + bytes(builder.Output())


def _attributes(node: ElementTree.Element | None) -> dict[str, tuple[str, str]]:
    found = () if node is None else node.findall("attr")
    return {each.get("key", ""): (each.get("type", "string"), each.text or "") for each in found}


def _parse_streams(text: bytes) -> Iterable[Stream]:
    if b"<!DOCTYPE" in text:  # entities could expand without bound
        raise DamageError("its description declares a document type")
    for node in ElementTree.fromstring(text).findall("node[@name='outInfo']/node"):
        outer, notes = _attributes(node), _attributes(node.find("node[@name='info']"))
        size = (
            (int(notes.pop("sizeX")[1]), int(notes.pop("sizeY")[1])) if "sizeX" in notes else None
        )
        name, camera = (
            outer.get("originalOutputName", ("", ""))[1],
            notes.pop("source", ("", ""))[1],
        )
        kind, writer = outer["typeIdentifier"][1], outer.get("originalModuleName", ("", ""))[1]
        yield Stream(int(node.attrib["name"]), kind, name, camera, size, notes, writer)


def _describe_streams(streams: Iterable[Stream], compression_name: str) -> bytes:
    def add_node(
        parent: ElementTree.Element, name: str, values: dict[str, tuple[str, str]]
    ) -> ElementTree.Element:
        node = ElementTree.SubElement(
            parent, "node", name=name, path=f"{parent.get('path', '/')}{name}/"
        )
        for key, (kind, text) in sorted(values.items()):
            ElementTree.SubElement(node, "attr", key=key, type=kind).text = text
        return node

    document = ElementTree.Element("dv", version="2.0")
    outputs = add_node(document, "outInfo", {})
    for stream in streams:
        outer = {
            "compression": compression_name,
            "originalModuleName": stream.writer,
            "originalOutputName": stream.name,
            "typeDescription": stream.name,
            "typeIdentifier": stream.kind,
        }
        node = add_node(
            outputs, str(stream.id), {key: ("string", text) for key, text in outer.items()}
        )
        sides = {
            key: ("int", str(side))
            for key, side in zip(("sizeX", "sizeY"), stream.size or (), strict=False)
        }
        add_node(node, "info", stream.notes | sides | {"source": ("string", stream.camera)})
    ElementTree.indent(document, "    ")
    return ElementTree.tostring(document, "unicode").encode()
