import gzip
import os
import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import yaml
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import evlive
from evlive.packets import Frame
from evlive.recordings.recording import Recording
from evlive.recordings.ros import events as ros_events
from evlive.recordings.ros.container import Channel
from tests.support import bags
from tests.support.bags import RECEIVED_LATER_NS, Driver, write_mcap, write_ros1, write_ros2
from tests.support.files import SIZE, events_in, filmed, frames_in, random_events, sweep
from tests.support.formats import assert_is, everything, take


def sent(cdr=True, packets=None, **options):
    return list(Driver(cdr, SIZE, **options).messages(packets or take()))


@pytest.mark.parametrize("compression", ["none", "bz2", "lz4"])
def test_bags_of_ros_s_own_writer_are_read(tmp_path, compression):
    packets = take(3)
    path = bags.write_with_rosbag(tmp_path / "a.bag", sent(False, packets), compression)
    assert_is(found := everything(path), packets)
    assert not found[3]


def test_a_bag_whose_recorder_died_is_read(tmp_path):
    path = bags.write_with_rosbag(tmp_path / "a.bag", sent(False, take(3)), finish=False)
    assert_is(everything(path), take(3))


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_ros_2_bags_are_read_however_they_are_compressed(tmp_path, storage, compression):
    folder = write_ros2(tmp_path / "bag", sent(), storage, compression)
    before = sorted(folder.iterdir())
    assert_is(everything(folder), take())
    assert_is(everything(next(folder.glob("bag.*"))), take())
    assert sorted(folder.iterdir()) == before


@pytest.mark.parametrize(
    "options",
    [{"use_chunking": False}, {"compression": "LZ4"}, {"with_definitions": False}],
)
def test_any_kind_of_mcap_is_read(tmp_path, options):
    assert_is(everything(write_mcap(tmp_path / "a.mcap", sent(), **options)), take())


def test_a_db3_without_definitions_is_read(tmp_path):
    path = write_ros2(tmp_path / "bag", sent(events="prophesee_event_msgs")) / "bag.db3"
    with closing(sqlite3.connect(path)) as database:
        database.execute("DROP TABLE message_definitions")
    assert_is(everything(path), take())


def test_the_files_of_a_split_bag_are_one_recording(tmp_path):
    (folder := tmp_path / "bag").mkdir()
    messages = sent()
    step = len(messages) // 11 + 1
    names = [f"bag_{number}.mcap" for number in range(11)]
    for number, name in enumerate(names):
        write_mcap(folder / name, messages[number * step :][:step])
    assert_is(everything(folder), take())
    listed = {"rosbag2_bagfile_information": {"relative_file_paths": [f"old/{n}" for n in names]}}
    (folder / "metadata.yaml").write_text(yaml.dump(listed))
    assert_is(everything(folder), take())
    (folder / names[5]).unlink()
    assert "bag_5.mcap is missing" in everything(folder)[3]


def test_unrelated_bags_in_a_folder_are_not_joined(app, tmp_path):
    shutil.copy(write_mcap(tmp_path / "desk.mcap", sent()), tmp_path / "street.mcap")
    app("info", tmp_path).refused("name one of desk.mcap, street.mcap")


def test_a_cut_db3_gives_its_start(tmp_path):
    path = write_ros2(tmp_path / "bag", sent()) / "bag.db3"
    os.truncate(path, path.stat().st_size * 7 // 10)
    frames, events, _, log = everything(path)
    assert len(frames) > 1 and "damaged" in log
    assert len(events) > 1000 and set(events.tolist()) <= set(events_in(take()).tolist())


def test_damage_to_the_first_chunk_does_not_lose_the_topics(tmp_path):
    path = write_ros1(tmp_path / "a.bag", sent(False), "LZ4", chunk_bytes=30_000)
    data = bytearray(path.read_bytes())
    data[data.index(b"\x04\x22\x4d\x18")] ^= 1
    path.write_bytes(data)
    frames, events, _, log = everything(path)
    assert 3 < len(frames) < 6 and log.count("skipped") == 1
    assert events.tolist() == events_in(take()).tolist()[-len(events) :]


@pytest.mark.parametrize("image", ["mono16", "8UC1", "png", "rgb8", "bgr8", "rgb16"])
def test_images_are_read_in_any_encoding(tmp_path, image):
    def coloured(frame):
        return replace(frame, image=np.dstack([frame.image // each for each in (1, 2, 3)]))

    in_colour = image[:3] in ("rgb", "bgr")
    packets = [coloured(each) if in_colour and isinstance(each, Frame) else each for each in take()]
    path = write_mcap(tmp_path / "a.mcap", sent(packets=packets, image=image))
    assert_is(everything(path), packets)


def test_exposures_go_to_their_own_frames_and_may_start_late(tmp_path):
    packets = [
        replace(each, exposure_us=1001 + number) if isinstance(each, Frame) else each
        for number, each in enumerate(take())
    ]
    messages = sent(False, packets)
    assert_is(everything(write_ros1(tmp_path / "a.bag", messages)), packets)
    messages.remove(next(each for each in messages if each[0] == "/dvs/exposure"))
    exposures = [each.exposure_us for each in frames_in(packets)]
    late = everything(write_ros1(tmp_path / "b.bag", messages))[0]
    assert [each.exposure_us for each in late] == [exposures[1], *exposures[1:]]


@pytest.mark.parametrize(
    ("events", "image"),
    [("/events", "/camera/image"), ("/a", "/b"), ("/davis/dvs/stream", "/davis/aps/image_raw")],
)
def test_topics_are_paired_under_any_names(tmp_path, events, image):
    messages = sent(topics={"events": events, "image_raw": image, "exposure": None})
    decoys = [Frame(np.zeros((20, 30), np.uint8), 0)], [Frame(np.zeros(SIZE[::-1], np.uint8), 0)]
    for name, decoy in zip(("/webcam/image_raw", "/dvs_rendering"), decoys, strict=True):
        messages += sent(packets=decoy, topics={"image_raw": name, "camera_info": None})
    assert_is(everything(write_mcap(tmp_path / "a.mcap", messages)), take(), exposures=False)


@pytest.mark.parametrize("pattern", ["/davis/{}/{}", "/{}_{}", "/{1}/{0}", "/dvs/{}_{}"])
def test_a_stereo_bag_names_its_cameras(app, tmp_path, pattern):
    messages = []
    for side, packets in ("left", take(3)), ("right", take(4)):
        topics = {name: pattern.format(side, name) for name in Driver(True, SIZE).topics}
        messages += sent(packets=packets, topics=topics)
    path = write_mcap(tmp_path / "a.mcap", messages)
    app("export", path, "-o", tmp_path / "out").refused("left", "right", "--camera")
    assert_is(everything(path, "left"), take(3))
    assert_is(everything(path, "right"), take(4))
    with Recording(path, "left") as recording:
        assert len(recording.cameras) == 2 and recording.info.lens


FIELDS = ["uint16 x", "int32 y", "builtin_interfaces/Time ts", "bool polarity", "float64 extra"]


@settings(max_examples=25)
@given(st.permutations(FIELDS), st.text("abc", max_size=8), st.integers(0, 4), st.booleans())
def test_look_alike_events_decode_as_rosbags_serialises_them(fields, frame_id, count, cdr):
    store = get_typestore(Stores.ROS2_HUMBLE if cdr else Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("\n".join(fields), "my/msg/Spike"))
    listed = "std_msgs/Header header\nuint16 width\nuint8 height\nmy/Spike[] spikes"
    store.register(get_types_from_msg(listed, "my/msg/Spikes"))
    driver, events = Driver(cdr, SIZE), random_events(count, 10**15, 10**15 + 10**7)
    driver.store = store
    spikes = [
        store.types["my/msg/Spike"](x=x, y=y, ts=driver.stamp(t), polarity=bool(p), extra=0.5)
        for t, x, y, p in events.tolist()
    ]
    header = replace(driver.header(0), frame_id=frame_id)
    kind, data = driver.serialised(driver.new("my/msg/Spikes", header, *SIZE, spikes))
    definition = store.generate_msgdef(kind, ros_version=1 + cdr)[0]
    layout = ros_events.layout_of(Channel("/spikes", kind, "", definition))
    assert ros_events.decode_arrays([memoryview(data)], layout, cdr).tolist() == events.tolist()
    assert ros_events.stated_size(memoryview(data), layout, cdr) == SIZE


@pytest.mark.parametrize("cdr", [False, True])
def test_the_tests_serialise_events_as_rosbags_does(cdr):
    driver, events = Driver(cdr, SIZE), random_events(5)
    assert driver.events(events) == driver.events_as_objects(events)


def word_by_word(base_us, words):
    state = dict.fromkeys(range(5), 0)
    for word in words:
        code, value = divmod(word, 1 << 12)
        time_us = base_us + (state[0] << 12) + state[1]
        if code == 3:
            yield time_us, state[2], value & 0x7FF, value >> 11
        elif code == 5:
            rows = (state[4] + bit for bit in range(8) if value >> bit & 1)
            yield from ((time_us, state[2], row & 0x7FF, row >> 11) for row in rows)
            state[4] += 8
        else:
            state[code] = value


WORD = st.builds(
    lambda code, value, on: code << 12 | value | (on << 11) * (code in (3, 4)),
    st.integers(0, 5),
    st.integers(0, 255),
    st.booleans(),
)


@given(st.lists(st.lists(WORD, max_size=30), min_size=1, max_size=3))
def test_compressed_packets_decode_as_they_do_word_by_word(messages):
    messages = [[2 << 12 | 7, 4 << 12 | 16, *words] for words in messages]
    payloads = [(10**15 + n, np.array(each, "<u2").view("u1")) for n, each in enumerate(messages)]
    expected = [
        each for n, words in enumerate(messages) for each in word_by_word(10**15 + n, words)
    ]
    assert ros_events.decode_compressed(payloads).tolist() == expected


def test_the_definition_of_dvs_msgs_is_understood_as_ros_1_stores_it():
    parts = (
        "# A comment\nHeader header\n\nuint32 height  # rows\nuint32 width\nEvent[] events",
        "MSG: std_msgs/Header\nuint32 seq\ntime stamp\nstring frame_id",
        "MSG: dvs_msgs/Event\n# One event\nuint16 x\nuint16 y\ntime ts\nbool polarity\n",
    )
    channel = Channel("/e", "dvs_msgs/msg/Renamed", "ros1", f"\n{'=' * 80}\n".join(parts))
    assert ros_events.layout_of(channel) == ros_events.DVS_MSGS


@pytest.mark.parametrize("stated", [(0, 0), SIZE[::-1]])
def test_events_that_state_no_size_or_a_swapped_one_take_the_frames(tmp_path, stated):
    messages = Driver(False, stated).messages(take())
    assert_is(everything(write_ros1(tmp_path / "a.bag", messages)), take())


def test_info_lists_other_topics_apart_from_the_cameras(app, tmp_path):
    driver = Driver(True, SIZE)
    kind, data = driver.serialised(driver.new("std_msgs/msg/String", "hello"))
    path = write_mcap(tmp_path / "a.mcap", [*sent(), ("/robot/log", kind, 0, data)])
    log = app("info", path).ok().out
    assert log.count("  camera ") == 1 and "not read: /robot/log (std_msgs/msg/String)" in log
    assert "lens: focal length 60.5" in log and "exposure 10 ms" in log


def darkened(packets):
    return [replace(each, image=each.image // 2) for each in frames_in(packets)]


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("/dvs/image_raw", "/dvs/image"),
        ("/dvs/image_raw", "/dvs/image_color"),
        ("/dvs/image_raw", "/dvs/image_raw/compressed"),
        ("/dvs/image_raw/compressed", "/dvs/image"),
        ("/dvs/image_raw", "/dvs/tracks/image"),
        ("/frame", "/dv_ros2_tracker_node/events_preview/image"),
        ("/frame", "/tracker/events/image"),
    ],
)
def test_the_sensor_s_own_images_are_taken_whichever_come_first(tmp_path, own, other):
    def only_images(packets, name):
        topics = {"image_raw": name, "camera_info": None, "exposure": None}
        return sent(packets=packets, topics=topics, image="png" if "compr" in name else "mono8")

    events = sent(packets=[events_in(take())], prefix="" if own == "/frame" else "/dvs")
    messages = only_images(darkened(take()), other) + only_images(frames_in(take()), own) + events
    found = everything(write_mcap(tmp_path / "a.mcap", messages))
    assert_is(found, take(), exposures=False, imu=False)
    assert not found[3]


def test_a_rendering_of_events_is_never_taken_for_frames(app, tmp_path):
    path = write_mcap(tmp_path / "a.mcap", sent(topics={"image_raw": "/dvs/dvs_rendering"}))
    app("export", path, "-o", tmp_path / "out").refused("no frames", "/dvs/dvs_rendering")


def test_a_doubtful_choice_of_images_is_reported(tmp_path):
    messages = sent(topics={"image_raw": "/dvs/a"})
    messages += sent(packets=darkened(take()), topics={"image_raw": "/dvs/b", "exposure": None})
    assert "from /dvs/a, and not from /dvs/b" in everything(write_mcap(tmp_path / "a", messages))[3]


def zstd_messages(compress):
    driver = Driver(True, SIZE)
    for frame in frames_in(take()):
        data = struct.pack("<IIBII", *SIZE[::-1], 0, SIZE[0], 5) + b"mono8"
        data = np.frombuffer(data + compress(frame.image.tobytes()), np.uint8)
        header = driver.header(frame.middle_us)
        image = driver.new("sensor_msgs/msg/CompressedImage", header, "zstd", data)
        kind, serialised = driver.serialised(image)
        yield "/dvs/image_raw/zstd", kind, 1000 * frame.middle_us + RECEIVED_LATER_NS, serialised


@pytest.mark.parametrize("compress", [zstandard.compress, gzip.compress])
def test_a_zstd_topic_alone_gives_the_frames(tmp_path, compress):
    messages = [*sent(topics={"image_raw": None}), *zstd_messages(compress)]
    assert_is(everything(write_mcap(tmp_path / "a.mcap", messages)), take())


@pytest.mark.parametrize("compress", [zstandard.compress, lambda _: b"unknown"])
def test_a_zstd_topic_is_neither_damage_nor_a_camera(app, tmp_path, compress):
    path = write_mcap(tmp_path / "a.mcap", [*zstd_messages(compress), *sent()])
    log = app("info", path).ok().out
    assert log.count("  camera ") == 1 and "no damage found" in log


def test_the_placeholder_lens_of_dv_ros_is_no_calibration(tmp_path, monkeypatch):
    monkeypatch.setattr(bags, "LENS", (SIZE[0], SIZE[0], SIZE[0] / 2, SIZE[1] / 2, *[0.0] * 5))
    with Recording(write_mcap(tmp_path / "a.mcap", sent(events="dv_ros2_msgs"))) as recording:
        assert recording.info.lens is None


def test_off_may_be_an_unsigned_minus_one_in_a_bag(tmp_path):
    events = events_in(take())
    events["polarity"][1:] = 2 * events["polarity"][1:] - 1
    path = write_ros1(tmp_path / "a.bag", sent(False, [events, *frames_in(take())]))
    assert_is(everything(path), take(), imu=False)


@pytest.mark.parametrize("package", ["dv_ros_msgs", "dv_ros2_msgs"])
@pytest.mark.parametrize("stated", [{}, {"exposure": 24}, {"exposure": 24, "event_offset": 0}])
def test_dv_ros_stamps_the_start_of_the_exposure(tmp_path, package, stated):
    packets = filmed(sweep(6), exposure_us=24_000)
    stamped = [replace(p, exposure_us=0) if isinstance(p, Frame) else p for p in packets]
    cdr = package == "dv_ros2_msgs"
    path = (write_mcap if cdr else write_ros1)(tmp_path / "a", sent(cdr, stamped, events=package))
    results = list(evlive.upscale(path, "edi", 2, **stated))
    for result, frame in zip(results, frames_in(packets), strict=True):
        assert result.timestamp_us == frame.timestamp_us
        assert result.time_us == pytest.approx(frame.middle_us, abs=0 if stated else 2000)


def test_a_copy_of_a_dv_ros_bag_keeps_the_start_of_the_exposure(app, tmp_path):
    stamped = [replace(p, exposure_us=0) if isinstance(p, Frame) else p for p in take()]
    path = write_mcap(tmp_path / "a.mcap", sent(packets=stamped, events="dv_ros2_msgs"))
    app("export", path, "-o", tmp_path / "a.aedat4", "--plain", "--exposure", "10").ok()
    assert_is(everything(tmp_path / "a.aedat4"), take())


@pytest.mark.parametrize("without", [["image_raw"], ["image_raw", "events", "imu"]])
def test_info_lists_the_topics_and_the_lens_of_a_bag_without_frames(app, tmp_path, without):
    messages = sent(topics=dict.fromkeys(without))
    log = app("info", write_mcap(tmp_path / "a.mcap", messages)).ok().out
    assert all(f"    {topic}: " in log for topic, *_ in messages)
    assert "lens: focal length 60.5" in log
