"""HDF5, NumPy and text."""

import os
import re

import h5py
import numpy as np
import pytest

from evlive.packets import Frame
from evlive.recordings.columns import text
from evlive.recordings.recording import Recording
from tests.support.bags import LENS
from tests.support.files import EPOCH_US, SIZE, events_in, frames_in, random_events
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
        ("Unnamed: 0,Time (s),Row,Col,Polarity (0/1)\n", "7,{t},{y},{x},{p}"),
        ("# columns: y x p t\n", "{y},{x},{p},{t}"),
        ("camera,pixel y,pixel x,quality,p,event time [us]\n", "left 1,{y},{x},0.5,{p},{us}"),
        ("t,y,x,p\nms,px,px,-\n", "{ms},{y},{x},{p}"),
        ("Desk 2026 3 14\ny\tx\twhen\tp\n---\n", "{y}\t{x}\t{t}\t{word}"),
        ("", "{ms} {x} {y} {p}"),
        ("", "{us}000 {x} {y} {p}"),
        ("", "{t} {x} {y} {unsigned}"),
        ("", "{t} {y} {x} {p}"),
    ],
)
def test_events_may_have_other_columns(folder, header, line):
    lines = (
        line.format(
            t=f"{us / 1e6:.6f}",
            ms=f"{us / 1e3:.3f}",
            us=us,
            x=x,
            y=y,
            p=p,
            sign=2 * p - 1,
            on=bool(p),
            word=["OFF", "ON"][p],
            unsigned=[255, 1][p],
        )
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


@pytest.mark.parametrize(
    ("header", "line"),
    [
        (",file,timestamp\n", "{n},{file},{t}"),
        ("", "{n},{file},{t}"),
        ("timestamp exposure file\n", "{t} {exposure} {file}"),
        ("", "{t} {exposure} {file}"),
        ("", "{file} {t} 10000"),
        ("camera;host time;file;time\n", "left;{host};{file};{t}"),
        ("#timestamp [ns],filename\n", "{us}000,{file}"),
        ('"file" "stamp"\n', '"{n}" "{file}" {t}'),
        ("", "{us} {file}"),
        ("", "{ms} {file}"),
    ],
)
def test_the_list_of_images_may_have_other_columns(folder, header, line):
    lines = (
        line.format(
            n=n,
            file=f"images/frame_{n:08}.png",
            t=us / 1e6,
            ms=us / 1e3,
            us=us,
            host=5 + us / 1e6,
            exposure=[900, 700, 800][n],
        )
        for n, us in enumerate(each.middle_us for each in frames_in(take(3)))
    )
    (folder / "images.txt").write_text(header + "\n".join(lines))
    assert_is(everything(folder), take(3), False)


def test_the_list_of_images_may_name_both_ends_of_the_exposure(app, folder):
    lines = "".join(
        f"{each.end_us},{each.timestamp_us},images/frame_{n:08}.png\n"
        for n, each in enumerate(frames_in(take(3)))
    )
    (folder / "images.txt").write_text(lines)
    app("info", folder).refused("images.txt", "a header can name")
    (folder / "images.txt").write_text(f"exposure_end,exposure_start,file\n{lines}")
    assert_is(everything(folder), take(3))


@pytest.mark.parametrize(
    ("header", "order", "scales"),
    [
        ("t gz gy gx az ay ax", [0, 6, 5, 4, 3, 2, 1], 1),
        (
            "angular_velocity.x,angular_velocity.y,angular_velocity.z,header.stamp,accX,accY,accZ",
            [4, 5, 6, 0, 1, 2, 3],
            1,
        ),
        (
            "#timestamp [ns]," + ",".join(f"{k}_RS_S_{a} [m s^-2]" for k in "wa" for a in "xyz"),
            [0, 4, 5, 6, 1, 2, 3],
            [1e9, 1, 1, 1, 1, 1, 1],
        ),
        (
            "time,ax (g),ay (g),az (g),gx (deg/s),gy (deg/s),gz (deg/s)",
            range(7),
            [1, *[1 / 9.80665] * 3, *[180 / np.pi] * 3],
        ),
    ],
)
def test_the_imu_s_columns_are_found_by_name(folder, header, order, scales):
    table = (np.loadtxt(folder / "imu.txt") * scales)[:, order]
    np.savetxt(folder / "imu.txt", table, "%.9f", ",", header=header, comments="")
    assert_is(everything(folder), take(3), False)


NAMED_LENS = dict(zip(["fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"], LENS, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        ",{},width\n0,{},64".format(
            *(",".join(map(str, each)) for each in zip(*sorted(NAMED_LENS.items()), strict=True))
        ),
        "".join(f"{name} = {value}\n" for name, value in sorted(NAMED_LENS.items())),
        "# fx fy cx cy d0 d1 d2 d3 d4\n" + " ".join(map(str, LENS)),
    ],
)
def test_a_lens_s_numbers_are_found_by_name(folder, content):
    (folder / "calib.txt").write_text(content)
    with Recording(folder) as recording:
        lens = recording.info.lens
    assert (*lens.focal, *lens.centre, *lens.coefficients) == LENS


def test_a_header_that_contradicts_the_usual_order_and_names_too_little_is_refused(app, folder):
    rewrite(folder / "events.txt", headed("t a x b"))
    app("info", folder).refused("line 1", "y or p")


def with_event_columns(path, packets, **changes):
    with h5py.File(write_event_utils(path, packets, SIZE), "a") as file:
        for name, change in changes.items():
            file["events"][name] = change(file["events"].pop(name)[:])
    return path


@pytest.mark.parametrize(
    ("dtype", "off", "on"),
    [*((f"u{size}", -1, 1) for size in (1, 2, 4, 8)), ("f4", -1, 1), ("u1", 0, 255), ("i4", 1, 2)],
)
def test_polarity_may_have_any_two_values(tmp_path, dtype, off, on):
    path = with_event_columns(
        tmp_path / "a", take(3), ps=lambda p: np.where(p, on, off).astype(dtype)
    )
    assert_is(everything(path), take(3), False, False)


def test_pixels_may_be_counted_from_one(tmp_path):
    found = everything(
        with_event_columns(tmp_path / "a", take(3), xs=lambda x: x + 1, ys=lambda y: y + 1)
    )
    assert_is(found, take(3), False, False)
    assert "counted from 1" in found[3]


@pytest.mark.parametrize("start_us", [0, 3_000_000, EPOCH_US])
@pytest.mark.parametrize("events_us", [1e6, 1e3, 1, 1e-3])
@pytest.mark.parametrize("frames_us", [1e6, 1e3, 1, 1e-3])
def test_events_and_frames_may_each_have_any_unit(tmp_path, frames_us, events_us, start_us):
    packets = take(3, start_us=start_us)
    folder = write_evreal(tmp_path / "take", packets, SIZE)
    for name, unit_us in ("events_ts.npy", events_us), ("images_ts.npy", frames_us):
        times_us = np.rint(1e6 * np.load(folder / name)).astype(np.int64)
        np.save(folder / name, times_us / unit_us if unit_us > 1 else times_us * round(1 / unit_us))
    assert_is(everything(folder), packets, False, False)


@pytest.mark.parametrize("per_second", [1.0, 1e6])
@pytest.mark.parametrize(("events_us", "frames"), [(10_000, 40), (200_000_000, 3)])
def test_events_far_shorter_or_longer_than_the_frames_keep_their_unit(
    tmp_path, per_second, events_us, frames
):
    events = random_events(3000, 0, events_us)
    listed = [Frame(np.zeros(SIZE[::-1], np.uint8), 40_000 * n) for n in range(frames)]
    path = write_event_utils(tmp_path / "a", [events, *listed], SIZE, per_second=per_second)
    assert everything(path)[1].tolist() == events.tolist()


@pytest.mark.parametrize(
    ("start_us", "cause"), [(EPOCH_US, "too few digits"), (10**11, "rounded to 7.81 ms")]
)
def test_times_that_32_bit_floats_have_ruined_are_reported(tmp_path, start_us, cause):
    path = with_event_columns(tmp_path / "a", take(start_us=start_us), ts=np.float32)
    assert cause in everything(path)[3]


def test_frames_that_all_have_one_time_are_reported(folder):
    rewrite(folder / "images.txt", lambda lines: re.sub(r"2147\.\d+", "2.15E+03", lines))
    assert "3 frames have only 1 different times" in everything(folder)[3]


@pytest.mark.parametrize(
    "content",
    [
        ",61.5,31,23,-0.1,0.02,0,0,0",
        "60,61.5,31,23,(0.1),0.02,0,0,0",
        "fx,fy,cx,cy,k1,k2,p1,p2,k3\n,61.5,31,23,-0.1,0.02,0,0,0",
        "fx,fy,cx,cy,k1,k2,p1,p2,k3\n60,61.5,31,23,0.1-,0.02,0,0,0",
        "fx: 60\nfy: 61\ncx: 31\ncy: 23\nk1: unknown",
    ],
)
def test_a_lens_that_lacks_a_number_is_left_out_and_reported(folder, content):
    (folder / "calib.txt").write_text(content)
    assert "left out the lens of calib.txt" in everything(folder)[3]
