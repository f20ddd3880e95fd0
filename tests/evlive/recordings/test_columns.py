"""HDF5, NumPy and text."""

import os
import re

import h5py
import numpy as np
import pytest

from evlive.recordings.columns import text
from evlive.recordings.recording import Recording
from tests.support.bags import LENS
from tests.support.files import EPOCH_US, SIZE, events_in
from tests.support.formats import (
    WRITERS,
    assert_is,
    everything,
    take,
    write_event_utils,
    write_evreal,
    write_mvsec,
    write_text,
)


@pytest.mark.parametrize("name", ["mvsec", "event_utils", "evreal", "text"])
def test_unix_times_in_seconds_keep_their_microseconds(tmp_path, name):
    packets = take(start_us=EPOCH_US + 123_457)
    assert_is(everything(WRITERS[name](tmp_path / "take", packets, SIZE)), packets, False, False)


def test_times_in_nanoseconds_are_recognised(tmp_path):
    packets = take(start_us=EPOCH_US)
    found = everything(write_event_utils(tmp_path / "a.h5", packets, SIZE, per_second=1e9))
    assert_is(found, packets, False, False)
    assert "nanoseconds" in found[3]


def test_mvsec_names_its_cameras_and_may_be_compressed(app, tmp_path):
    write_mvsec(tmp_path / "a.hdf5", take(3), SIZE, compression="gzip", shuffle=True)
    path = write_mvsec(tmp_path / "a.hdf5", take(4), SIZE, "right", compression="lzf")
    app("export", path, "-o", tmp_path / "out").refused("davis/left, davis/right", "--camera")
    assert_is(everything(path, "left"), take(3), False)
    assert_is(everything(path, "davis/right"), take(4), False)
    with h5py.File(path, "a") as file:
        del file["davis/right/image_raw"]
    assert_is(everything(path), take(3), False)


def test_hdf5_of_another_layout_says_what_it_holds(app, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in "events/t", "events/x", "voxels":
            file[name] = np.arange(3)
    app("info", tmp_path / "a.h5").refused("events/t, events/x, voxels", "MVSEC")


def test_a_compression_that_h5py_lacks_is_named(app, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        options = {"compression": 32001, "allow_unknown_filter": True}
        file.create_dataset("davis/left/events", (9, 4), float, **options)
    app("info", tmp_path / "a.h5").refused("32001", "h5py lacks")


def test_a_cut_hdf5_file_gives_what_can_be_reached(tmp_path):
    path = write_event_utils(tmp_path / "a.h5", take(), SIZE)
    os.truncate(path, path.stat().st_size - 2000)
    frames, _, _, log = everything(path)
    assert len(frames) >= 5 and "cut short" in log and "the file ends before it" in log


def test_a_cut_numpy_file_gives_its_whole_rows(tmp_path):
    folder = write_evreal(tmp_path / "take", take(), SIZE)
    os.truncate(folder / "events_ts.npy", (folder / "events_ts.npy").stat().st_size - 801)
    _, events, _, log = everything(folder)
    assert events.tolist() == events_in(take())[:-101].tolist() and "events_ts.npy" in log


def headed(title):
    return lambda lines: f"{title}\n{lines}"


def with_commas(lines):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", lines)


AS_SAVED = {
    "windows": lambda lines: lines.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": lambda lines: lines.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank lines": lambda lines: "\n" + lines.replace("\n", "\n \n"),
    "commas": lambda lines: lines.replace(" ", ","),
    "spaced commas": lambda lines: lines.replace(" ", ", ").replace("\n", ",\n"),
    "tabs": lambda lines: lines.replace(" ", "\t"),
    "quoted": lambda lines: re.sub(r"(\S+)", r'"\1"', lines).replace(" ", ","),
    "decimal commas": with_commas,
    "semicolons": lambda lines: with_commas(lines).replace(" ", ";"),
    "quoted decimal commas": lambda lines: re.sub(
        r"(\S+,\S+)", r'"\1"', with_commas(lines)
    ).replace(" ", ","),
    "exponents": lambda lines: re.sub(
        r"(?<!\S)-?[\d.]+(?!\S)", lambda m: f"{float(m[0]):.18e}", lines
    ),
    "comment": headed("# timestamp x y polarity"),
    "title and header": headed("Desk, take 2\n\ntime [s],x,y,p"),
    "utf-8-sig": lambda lines: lines.encode("utf-8-sig"),
    "utf-16": lambda lines: lines.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda lines: ("\ufeff" + lines).encode("utf-16-be"),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 20_000)
    return write_text(tmp_path / "take", take(3), SIZE)


def rewrite(path, change):
    changed = change(path.read_text())
    path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())


@pytest.mark.parametrize("way", AS_SAVED)
def test_text_is_read_as_people_save_it(folder, way):
    for path in folder.glob("*.txt"):
        rewrite(path, AS_SAVED[way])
    found = everything(folder)
    assert_is(found, take(3), False)
    assert not found[3]
    with Recording(folder) as recording:
        assert recording.info.lens.focal == LENS[:2]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("64 48\n", "{t} {x} {y} {p}"),
        ("", "{x} {y} {t} {sign}"),
        ("", "{x} {y} {p} {us}"),
        ("", "{us} {x} {y} {p}"),
        ("y,x,pol,ts\n", "{y},{x},{on},{t}"),
        (",t,x,y,p\n", "7,{t},{x},{y},{p}"),
        ("t;x;y;p;Remarks\n", "{t};{x};{y};{p};fine"),
    ],
)
def test_events_may_have_other_columns(folder, header, line):
    lines = (
        line.format(t=f"{us / 1e6:.6f}", us=us, x=x, y=y, p=p, sign=2 * p - 1, on=bool(p))
        for us, x, y, p in events_in(take(3)).tolist()
    )
    (folder / "events.txt").write_text(header + "\n".join(lines))
    assert_is(everything(folder), take(3), False)


def test_bad_lines_are_counted_and_cost_no_others(folder):
    lines = (folder / "events.txt").read_text().splitlines()
    lines[0], lines[900], lines[-1] = "n/a 1 1 1", "2147.4 65541 1 1", lines[-1][:-4]
    lines[500] = "#DIV/0! 1 1 1"
    (folder / "events.txt").write_text("\n".join(lines))
    _, events, _, log = everything(folder)
    assert events.tolist() == np.delete(events_in(take(3)), [0, 500, 900, -1]).tolist()
    assert log.startswith("left out 4 events") and "of events.txt" in log


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("events.txt", lambda lines: with_commas(lines).replace(" ", ",")),
        ("events.txt", lambda lines: lines.replace("\n", " 7 7\n")),
        ("images.txt", lambda lines: with_commas(lines).replace(" ", ",")),
    ],
)
def test_ambiguous_text_is_refused_with_its_line(app, folder, name, change):
    rewrite(folder / name, change)
    app("info", folder).refused(name, "line ", "2147")


def test_frames_may_be_numbered_and_a_missing_one_is_reported(folder):
    rows = (folder / "images.txt").read_text().splitlines()
    numbered = "".join(f"{number} {row}\n" for number, row in enumerate(rows))
    (folder / "images.txt").write_text("# id timestamp image_name\n" + numbered)
    (folder / "images/frame_00000001.png").unlink()
    frames, _, _, log = everything(folder)
    assert len(frames) == 2 and "frame_00000001.png does not exist" in log


def test_a_heap_on_which_hdf5_would_hang_is_refused(app, tmp_path):
    data = bytearray(WRITERS["ddd"](tmp_path / "a.h5", take(2), SIZE).read_bytes())
    first_value = data.index(b"GCOL") + 16
    data[first_value : first_value + 16] = bytes(16)
    (tmp_path / "a.h5").write_bytes(data)
    assert "its heap is broken" in app("info", tmp_path / "a.h5").ok().out


def test_a_damaged_png_gets_one_line_and_none_from_libpng(folder, capfd):
    path = folder / "images/frame_00000001.png"
    data = bytearray(path.read_bytes())
    data[200] ^= 0xFF
    path.write_bytes(data)
    frames, _, _, log = everything(folder)
    assert len(frames) == 2 and log.endswith("line 2 of images.txt: its checksum is wrong")
    assert not capfd.readouterr().err
