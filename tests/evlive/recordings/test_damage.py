import struct
from dataclasses import replace
from unittest.mock import patch

import lz4.frame
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evlive.errors import EvliveError
from evlive.packets import Frame, make_events
from evlive.recordings import compression, track
from evlive.recordings.aedat4 import packets
from evlive.recordings.aedat4.header import pack_header
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.writer import AedatWriter, camera_streams
from evlive.recordings.summary import summarise
from tests.support.files import CAMERA, SIZE, events_in, filmed, frames_in, pngs, read, write


@pytest.fixture
def export(app, tmp_path):
    def run(data):
        (tmp_path / "in.aedat4").write_bytes(data)
        return app(
            "export", tmp_path / "in.aedat4", "-o", tmp_path / "out", "--model", "bicubic"
        ), len(pngs(tmp_path / "out"))

    return run


def layout(path):
    with AedatFile(path) as file:
        return file.header, file.entries


def with_index_at(path, position):
    start = pack_header(replace(layout(path)[0], index_position=position))
    return start + path.read_bytes()[len(start) :]


@pytest.mark.parametrize("position", [-1, 0, 5000, -77])
def test_a_missing_or_wrong_index_does_not_matter(export, take, position):
    outcome, frames = export(with_index_at(take, position))
    assert frames == 8 and "damaged" not in outcome.ok().err


def test_an_index_with_wrong_times_is_not_believed(tmp_path):
    original = filmed()
    with AedatWriter(tmp_path / "a.aedat4", camera_streams(CAMERA, SIZE), "NONE") as writer:
        for packet in original:
            writer.write_body(int(isinstance(packet, Frame)), packets.encode(packet), (1, 0, 0))
    frames, events, _ = read(tmp_path / "a.aedat4")
    assert len(frames) == 8 and len(events) == len(events_in(original))


@pytest.mark.parametrize("padding", [0, 100_000])
def test_a_cut_file_gives_its_whole_packets_and_says_where_it_ended(export, take, padding):
    end = int(layout(take)[1]["offset"][10]) - 8
    outcome, frames = export(take.read_bytes()[: end + 30 * (not padding)] + bytes(padding))
    assert frames == 5 and f"ends at byte {end}" in outcome.ok().err


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("at", [0, 200])
def test_a_damaged_packet_is_skipped_and_reported(export, take, indexed, at):
    data = bytearray(take.read_bytes() if indexed else with_index_at(take, -1))
    data[int(layout(take)[1]["offset"][4]) + at] ^= 0x55
    outcome, frames = export(data)
    assert frames == 7 and "skipped a damaged packet" in outcome.ok().err


@pytest.mark.parametrize("name", ["NONE", "LZ4", "ZSTD"])
def test_reading_goes_on_after_an_absurd_packet_size(export, tmp_path, name):
    path = write(tmp_path / "a.aedat4", filmed(), compression=name)
    data = bytearray(with_index_at(path, -1))
    struct.pack_into("<i", data, int(layout(path)[1]["offset"][4]) - 4, 2**31 - 1)
    outcome, frames = export(data)
    assert frames == 7 and "beyond the limit of 256 MB" in outcome.ok().err


def test_a_packet_cannot_expand_without_bound(monkeypatch):
    monkeypatch.setattr(compression, "MAX_PACKET_BYTES", 1 << 20)
    for name, bomb in (
        ("LZ4", lz4.frame.compress(bytes(9 << 20))),
        ("ZSTD", compression.compress(bytes(9 << 20), "ZSTD")),
    ):
        with pytest.raises(compression.DamageError, match="beyond the limit"):
            compression.decompress(bomb, name)


def test_an_image_of_absurd_size_is_refused(export, tmp_path):
    data = write(tmp_path / "a.aedat4", filmed(frames=1), compression="NONE").read_bytes()
    outcome, _ = export(
        data.replace(struct.pack("<hh", *SIZE[::-1]), struct.pack("<hh", 32000, 32000), 1)
    )
    outcome.refused("claims an image of 32000x32000")
    export(write(tmp_path / "b.aedat4", filmed(frames=1), size=(30000, 30000)).read_bytes())[
        0
    ].refused("30000x30000", "limit")


def test_bad_events_never_reach_an_index(app, tmp_path):
    frame = Frame(np.zeros(SIZE[::-1], np.uint8), 0, 1000)
    events = make_events(
        [1, 2, 3, 10**9, 5, 6, 7, 8],
        [1, 64, -1, 1, 1, 2, 3, 4],
        [1, 1, 1, 1, 1, 1, 48, 1],
        [1] * 7 + [9],
    )
    path = write(tmp_path / "a.aedat4", [events, frame])
    assert read(path)[1]["timestamp"].tolist() == [1, 5, 6]
    assert "left out 5 events" in app("export", path, "-o", tmp_path / "out").ok().err


def test_one_outlier_timestamp_costs_one_frame(tmp_path):
    original = filmed()
    original[6] = replace(original[6], timestamp_us=original[6].timestamp_us + 2**40)
    frames, events, notices = read(write(tmp_path / "a.aedat4", original))
    assert (len(frames), len(events)) == (
        7,
        len(events_in(original)),
    ) and "fits no other" in notices


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"#!AER-DAT2.0\r\n# jAER", "AEDAT 2"),
        (b"#!AER-DAT3.1\r\n#Format: RAW", "AEDAT 3"),
        (b"x,y,t,p\n1,2,3,1\n" * 9, "not an AEDAT 4"),
        (b"#!AER-DAT4.0\r\n\x00\x09\x00\x00abc", "header"),
    ],
)
def test_other_files_get_one_line(export, data, cause):
    export(data)[0].refused("in.aedat4", cause)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    small = filmed(frames=4, size=(12, 8))
    return folder, [
        write(folder / f"{name}.aedat4", small, (12, 8), compression=name).read_bytes()
        for name in ("NONE", "LZ4", "ZSTD")
    ]


@settings(max_examples=400)
@given(st.randoms(use_true_random=True))
def test_any_damage_gives_valid_data_or_one_error(samples, random):
    folder, originals = samples
    data = bytearray(random.choice(originals))
    for _ in range(random.randint(1, 3)):
        data[
            random.randrange(len(data))
            if random.random() < 0.2
            else random.randrange(2300, len(data))
        ] = random.randrange(256)
    (folder / "case").write_bytes(
        data[: random.randrange(len(data))] if random.random() < 0.3 else data
    )
    try:
        frames, events, _ = read(folder / "case")
        with AedatFile(folder / "case") as file:
            sizes = [stream["size"] for stream in summarise(file)["streams"] if stream["size"]]
    except EvliveError as error:
        assert str(error)
        return
    assert all(each.image.dtype == np.uint8 and each.exposure_us >= 0 for each in frames_in(frames))
    assert (
        (events["x"] >= 0)
        & (events["x"] < sizes[0][0])
        & (events["y"] >= 0)
        & (events["y"] < sizes[0][1])
    ).all()


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_small_packets_read_alike_joined_and_one_by_one(samples, random):
    pieces = [
        piece
        for packet in filmed(frames=4, size=(12, 8), background_hz=100)
        for piece in ([packet] if isinstance(packet, Frame) else np.array_split(packet, 25))
    ]
    for _ in range(random.randint(0, 2)):
        events = random.choice([each for each in pieces if not isinstance(each, Frame)])
        events[random.choice(["timestamp", "x"])][random.randrange(len(events))] += random.choice(
            [-20_000, 20_000]
        )
    (path := samples[0] / "small.aedat4").unlink(missing_ok=True)
    _, joined, said = read(write(path, pieces, (12, 8)))
    with patch.object(track, "MAX_JOINED_PACKETS", 1):
        _, singly, said_singly = read(path)
    assert len(joined) and joined.tolist() == singly.tolist() and said == said_singly


@pytest.mark.parametrize(("place", "shift"), [(-1, 2**40), (0, -300_000), (0, -(2**40))])
def test_an_outlier_event_time_costs_no_later_packets(tmp_path, place, shift):
    original = filmed()
    original[5]["timestamp"][place] += shift
    events = read(write(tmp_path / "a.aedat4", original))[1].tolist()
    later = events_in(original[7:]).tolist()
    assert events[-len(later) :] == later
    assert len(events) <= len(events_in(original))
