"""AEDAT 2 and 3, and jAER's AEDAT 4."""

import re
from dataclasses import replace

import numpy as np
import pytest

from evlive.packets import Frame, Readings
from evlive.recordings.aedat4 import index
from evlive.recordings.aedat4.header import pack_header
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.tables import pack_records
from evlive.recordings.aedat4.writer import camera_streams
from evlive.recordings.formats import open_reader
from evlive.recordings.recording import Recording
from tests.support.files import SIZE, events_in, frames_in, random_events, shared, write
from tests.support.formats import assert_is, everything, imu_in, take, write_aedat2, write_aedat3


def counted_from_the_bottom(packets):
    for packet in packets:
        if isinstance(packet, Frame):
            yield replace(packet, image=packet.image[::-1])
        elif isinstance(packet, Readings):
            yield packet
        else:
            events = packet.copy()
            events["y"] = SIZE[1] - 1 - events["y"]
            yield events


@pytest.fixture
def jaer_file(tmp_path):
    streams = [replace(each, writer="jAER") for each in camera_streams("Davis346red", SIZE)]
    path = write(tmp_path / "a.aedat4", counted_from_the_bottom(take()), streams=streams)
    with AedatFile(path) as file:
        header, entries = file.header, file.entries
    table = np.zeros(len(entries), index.STORED_ENTRY)
    table["offset"] = entries["offset"] - 8
    table["packet"] = entries[["stream", "size"]]
    table[["count", "first_us", "last_us"]] = entries[["count", "first_us", "last_us"]]
    table["last_us"][entries["stream"] == 1] += 10_000
    assert path.read_bytes().startswith(pack_header(header))
    path.write_bytes(path.read_bytes()[: header.index_position] + pack_records("FTAB", table))
    return path


def test_jaer_s_aedat_4_is_upright_and_opens_by_its_index(jaer_file):
    fractions = []
    found = everything(jaer_file, progress=fractions.append)
    assert_is(found, take())
    assert not found[3] and not fractions


def test_a_copy_of_jaer_s_aedat_4_stays_upright(app, jaer_file, tmp_path):
    app("export", jaer_file, "-o", tmp_path / "copy.aedat4", "--model", "bicubic").ok()
    assert_is(everything(tmp_path / "copy.aedat4"), take())


def test_aedat_3_0_is_upright(tmp_path):
    path = write_aedat3(tmp_path / "a.aedat", counted_from_the_bottom(take()), SIZE, "3.0")
    assert_is(everything(path), take())


def test_packed_aedat_3_is_refused(app, tmp_path):
    path = write_aedat3(tmp_path / "a.aedat", take(), SIZE)
    path.write_bytes(path.read_bytes().replace(b"RAW", b"SerializedTS", 1))
    app("info", path).refused("SerializedTS", "RAW")


@pytest.mark.parametrize(("at", "value"), [(1, 0x80), (19, 0x7F)])
def test_aedat_3_goes_on_after_a_broken_head(tmp_path, at, value):
    path = write_aedat3(tmp_path / "a.aedat", take(), SIZE)
    with open_reader(path) as reader:
        offset = reader.contents.entries["offset"][2]
    data = bytearray(path.read_bytes())
    data[offset + at] = value
    path.write_bytes(data)
    frames, events, _, log = everything(path)
    assert (len(frames), len(events)) == (5, len(events_in(take())))
    assert log.startswith(f"skipped a damaged packet at byte {offset}")


def test_a_rolling_shutter_is_read(tmp_path):
    assert_is(everything(write_aedat2(tmp_path / "a.aedat", take(), SIZE, rolling=True)), take())


def test_the_time_of_aedat_2_goes_on_past_32_bits(tmp_path):
    packets = take(start_us=2**32 - 150_000)
    frames, events, _, log = everything(write_aedat2(tmp_path / "a.aedat", packets, SIZE))
    assert np.diff([each.timestamp_us for each in frames]).tolist() == [40_000] * 5 and not log
    assert np.array_equal(np.diff(events["timestamp"]), np.diff(events_in(packets)["timestamp"]))


def test_aedat_2_may_start_and_end_inside_a_frame(tmp_path):
    path = write_aedat2(tmp_path / "a.aedat", frames_in(take()), SIZE)
    data = path.read_bytes()
    start = len(data) - 6 * 16 * SIZE[0] * SIZE[1]
    path.write_bytes(data[:start] + data[start + 8 * 480 : -8 * 100])
    frames, _, _, log = everything(path)
    assert [each.timestamp_us for each in frames] == [
        each.timestamp_us for each in frames_in(take())[1:-1]
    ]
    assert "damaged" not in log


def test_a_region_of_a_named_chip_lies_where_it_was_read(tmp_path):
    path = write_aedat2(tmp_path / "a.aedat", frames_in(take()), SIZE, chip="Davis346red")
    with Recording(path) as recording:
        (frame,) = recording.frames_at([0])
        assert (recording.info.size, frame.size, frame.position) == ((346, 260), SIZE, (0, 212))


def test_the_imu_of_a_real_aedat_2_file_feels_one_g():
    with open_reader(shared("formats/IMU_translBoxes.aedat")) as reader:
        samples = reader.content(reader.entries_of(reader.contents.streams[2])[0]).records
    forces = np.linalg.norm([samples[f"accelerometer{axis}"] for axis in "XYZ"], axis=0)
    assert np.median(forces) == pytest.approx(1, abs=0.03)


def test_what_aedat4to2_converted_is_neither_mirrored_nor_dark(tmp_path):
    size = 346, 260
    image = np.random.default_rng(0).integers(0, 64, size[::-1], np.uint8)
    events = random_events(50, size=size)
    mirrored = events.copy()
    mirrored["x"] = size[0] - 1 - events["x"]
    stored = [mirrored, Frame(image[:, ::-1], 40_000)]
    path = write_aedat2(tmp_path / "a.aedat", stored, size)
    path.write_bytes(path.read_bytes().replace(b"eu.seebetter.Any", b"DAVI346"))
    assert_is(everything(path), [events, Frame(4 * image, 40_000)], imu=False)


def preference(key, degrees):
    return f'#  <entry key="{key}" value="GyroFullScaleDegPerSec{degrees}"/>\r\n'


@pytest.mark.parametrize(
    ("preferences", "degrees"),
    [
        (preference("ImuGyroScale", 500), 500),
        (preference("ImuGyroScale", 500) + preference("IMU.GyroScale", 250), 250),
        (
            preference("DAVIS240C.IMU.GyroScale", 500)
            + preference("Davis346red.IMU.GyroScale", 250)
            + preference("IMU.GyroScale", 2000),
            250,
        ),
        (preference("DAVIS240C.IMU.GyroScale", 500), 1000),
        (
            '# <node name="Davis346red">\r\n'
            + preference("IMU.GyroScale", 2000)
            + '# <node name="Davis346blue">\r\n'
            + preference("IMU.GyroScale", 500),
            2000,
        ),
    ],
)
def test_the_gyroscope_has_the_range_of_its_own_chip(tmp_path, preferences, degrees):
    path = write_aedat2(tmp_path / "a.aedat", take(2), SIZE, chip="Davis346red")
    path.write_bytes(path.read_bytes().replace(b"red\r\n", f"red\r\n{preferences}".encode(), 1))
    expected = imu_in(take(2))["gyroscopeX"] * degrees / 1000
    np.testing.assert_allclose(everything(path)[2]["gyroscopeX"], expected)


@pytest.mark.parametrize("chip", ["", "# AEChip: ch.unizh.ini.jaer.chip.retina.DVS128\r\n"])
def test_a_dvs128_is_named_and_all_its_events_are_counted(app, tmp_path, chip):
    events = random_events(500, size=(128, 128))
    x, y, on = (events[name].astype(int) for name in ("x", "y", "polarity"))
    records = np.column_stack([(127 - y) << 8 | (127 - x) << 1 | 1 - on, events["timestamp"]])
    path = tmp_path / "a.aedat"
    path.write_bytes(f"#!AER-DAT2.0\r\n{chip}".encode() + records.astype(">u4").tobytes())
    log = app("info", path).ok().out
    assert "camera DVS128" in log and "500 events, 128x128" in log and "DAVIS" not in log
    app("export", path, "-o", tmp_path / "out").refused("DVS128", "no frames")
    with open_reader(path) as reader:
        assert reader.content(reader.contents.entries[0]).tolist() == events.tolist()


def test_a_real_file_that_names_no_chip_is_of_a_dvs128(app):
    assert "20,000 events, 128x128" in app("info", shared("formats/MovingDarkBox.aedat")).ok().out


def test_no_size_is_made_up_for_an_unknown_sensor(app, tmp_path):
    path = write_aedat2(tmp_path / "a.aedat", [random_events(500)], SIZE)
    assert re.search(r"500 events, [\d,.]+ a second", app("info", path).ok().out)
