import os
import pickle
import signal
import socket
import subprocess
import time
from collections import defaultdict
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pytest
from mcap.reader import make_reader

pytest.importorskip("cyclonedds")

from evlive.config import OPTIONS, Config
from evlive.errors import EvliveError
from evlive.export.ros_messages import CAMERA_INFO, IMAGE, IMU, TOPICS
from evlive.packets import Frame, Readings
from evlive.recordings.reader import EVENTS, FRAMES, IMUS
from evlive.recordings.ros.messages import typestore
from evlive.recordings.units import imu_readings
from evlive.serve import dds, driver_topics
from evlive.serve.dds import Node, Publication
from evlive.serve.ros_input import RosInput
from tests.support import bags
from tests.support.commands import python, wait_until
from tests.support.files import SIZE, bicubic, events_in, filmed, frames_in, write
from tests.support.serving import DOMAIN, LiveDriver, Served

STATED = "--event-offset", 0, "--polarity", "normal", "--event-flip", "none", "--exposure", 10
STATED += ("--contrast", 0.23) if "contrast" in OPTIONS else ()
LOOPBACK_ONLY = f"<CycloneDDS><Domain>{dds.THIS_MACHINE}</Domain></CycloneDDS>"


@pytest.fixture
def node():
    with Node(DOMAIN) as node:
        yield node


def steps(frames=8):
    """For each frame, the packets that complete it: its IMU samples, and events past its end."""
    packets = filmed(frames=frames + 1)
    events = events_in(packets)
    frames = frames_in(packets)[:-1]
    ends = np.searchsorted(events["timestamp"], [each.end_us + 10_000 for each in frames])
    rng = np.random.default_rng(0)
    for frame, batch in zip(frames, np.split(events, ends), strict=False):
        times = frame.middle_us + np.arange(-30_000, 10_000, 10_000)
        imu = imu_readings(times, rng.normal((0, 0, 1), 0.1, (4, 3)), rng.normal(size=(4, 3)))
        yield [frame, imu, batch]


def messages_of(packets, **driver):
    return list(bags.Driver(True, SIZE, **driver).messages(packets))


class Subscriber:
    def __init__(self, node, reliable=True):
        self._subscriptions = {
            kind: node.subscription(Publication(topic, kind, reliable), 1000)
            for kind, topic in TOPICS.items()
        }
        self._received = defaultdict(list)

    def __getitem__(self, kind):
        self._received[kind] += [each.data for each in self._subscriptions[kind].take()]
        return self._received[kind]

    def fields(self, kind):
        return [fields_of(each, kind) for each in self[kind]]


def fields_of(data, kind):
    """Without the padding that DDS adds."""
    store = typestore(cdr=True)
    return bytes(store.serialize_cdr(store.deserialize_cdr(data, kind), kind))


def exported(path):
    found = defaultdict(list)
    with path.open("rb") as file:
        for schema, _, message in make_reader(file).iter_messages():
            found[schema.name].append(message.data)
    return found


def test_three_processes_give_the_messages_of_an_export(app, node, tmp_path):
    sent = [messages_of(step) for step in steps()]
    bag = bags.write_mcap(tmp_path / "in.mcap", [each for step in sent for each in step])
    app("export", bag, "-o", tmp_path / "out.mcap", *STATED).ok()
    wanted = exported(tmp_path / "out.mcap")
    (tmp_path / "steps").write_bytes(pickle.dumps(sent))
    subscribers = Subscriber(node), Subscriber(node, reliable=False)
    arguments = "-m", "tests.support.serving", tmp_path / "steps", DOMAIN
    with (
        Served("--ros2-input", "dvs/", "--ros2", *STATED) as served,
        python(*arguments, stdin=subprocess.PIPE) as driver,
    ):
        for count in range(1, len(sent) + 1):
            print(file=driver.stdin, flush=True)
            wait_until(lambda: len(subscribers[0][IMAGE]) == count, 60)  # noqa: B023
        served.process.send_signal(signal.SIGTERM)
        status, said = served.end()
    assert status == 0 and "served 8 images from 8 frames\n" in said, said
    assert [len(wanted[kind]) for kind in (IMAGE, CAMERA_INFO, IMU)] == [8, 8, 32]
    for subscriber in subscribers:
        assert all(subscriber.fields(kind) == wanted[kind] for kind in TOPICS)


def test_a_recording_plays_once_with_its_imu_and_ends(app, node, tmp_path):
    slow = [
        replace(each, timestamp_us=each.timestamp_us + 100_000 * number)
        if isinstance(each, Frame)
        else each
        for number, step in enumerate(steps(4))
        for each in step
    ]
    take = write(tmp_path / "take.aedat4", slow)
    options = "--model", "bicubic", *STATED
    app("export", take, "-o", tmp_path / "out.mcap", *options).ok()
    wanted, subscriber = exported(tmp_path / "out.mcap"), Subscriber(node)
    # The network's settings are the user's, which here also stay on this machine.
    environment = {"CYCLONEDDS_URI": LOOPBACK_ONLY}
    with Served(take, "--ros2", "--ros2-network", *options, environment=environment) as served:
        status, said = served.end()
    assert status == 0 and "to the network" in said, said
    assert (len(wanted[IMAGE]), len(wanted[IMU])) == (4, 16)
    assert all(subscriber.fields(kind) == wanted[kind] for kind in TOPICS)


def test_it_outlasts_silent_topics_and_a_driver_that_starts_late_and_again(node):
    sent = [messages_of(step, topics={"imu": None}) for step in steps(2)]
    subscriber = Subscriber(node)
    with Served("--ros2-input", "/dvs", "--ros2", "--model", "bicubic") as served:
        served.wait_for_message("no image topic is in /dvs/")
        driver = LiveDriver(node, sent[0])
        driver.wait_for_subscribers()
        driver.publish(sent[0])
        wait_until(lambda: len(subscriber[IMAGE]) == 1)
        # No event comes, and no later frame that could push it out.
        driver.publish(each for each in sent[1] if each[0] != "/dvs/events")
        wait_until(lambda: len(subscriber[IMAGE]) == 2)
        del driver
        served.wait_for_message("/dvs/image_raw has sent nothing")
        driver = LiveDriver(node, sent[0], reliable=False)
        driver.wait_for_subscribers()
        driver.publish(sent[0])
        wait_until(lambda: len(subscriber[IMAGE]) == 3)
        served.wait_for_message("/dvs/image_raw is back")
        served.process.send_signal(signal.SIGINT)
        status, said = served.end()
    assert status == 0 and "Traceback" not in said


def received(node, monkeypatch, messages):
    """Return a `RosInput` that has got these messages, its packets, and what it reported."""
    said = []
    publications = {Publication(topic, kind) for topic, kind, *_ in messages}
    monkeypatch.setattr(node, "publications", lambda: publications)  # it leaves out its own
    driver = LiveDriver(node, messages)
    source = RosInput(node, "/dvs", Config(), True, said.append)
    assert not source.wait_for_frames(time.monotonic() + 0.001)
    driver.publish(messages)
    assert source.wait_for_frames(time.monotonic() + 60)
    return source, list(takewhile(lambda each: each is not None, source.packets())), said


@pytest.mark.parametrize(
    ("events", "image"),
    [
        ("dvs_msgs", "mono16"),
        ("libcaer", "png"),
        ("libcaer_cmp", "mono8"),
        ("dv_ros2_msgs", "mono8"),
    ],
)
def test_each_drivers_messages_give_the_cameras_packets(node, monkeypatch, events, image):
    sent = [each for step in steps(3) for each in step]
    has_exposures = events == "dvs_msgs"
    topics = {} if has_exposures else {"exposure": None}
    messages = messages_of(sent, events=events, image=image, topics=topics)
    source, packets, _ = received(node, monkeypatch, messages)
    assert (source.info.size, source.info.lens.focal) == (SIZE, bags.LENS[:2])
    assert source.stamped_at_start == (events == "dv_ros2_msgs")
    assert events_in(packets).tolist() == events_in(sent).tolist()
    assert sum(len(each.records) for each in packets if isinstance(each, Readings)) == 12
    for ours, theirs in zip(frames_in(packets), frames_in(sent), strict=True):
        assert np.array_equal(ours.image, theirs.image) and ours.middle_us == theirs.middle_us
        assert ours.exposure_us == theirs.exposure_us * has_exposures


def test_unusable_messages_are_left_out_and_reported(node, monkeypatch):
    (frame, _, events), (later, *_) = steps(2)
    stray = events.copy()
    stray["x"][5] = SIZE[0]
    small = replace(later, image=later.image[:10, :10])
    messages = messages_of([frame, stray, small])
    messages += messages_of([later], image="yuv422")
    _, packets, said = received(node, monkeypatch, messages)
    assert len(frames_in(packets)) == 1 and len(events_in(packets)) == len(events) - 1
    assert len(said) == 3
    assert all(
        words in " ".join(said) for words in ("yuv422", "off the sensor", "10x10, not 64x48")
    )


def test_frames_and_events_of_different_sensors_are_refused(node, monkeypatch):
    ((frame, _, events),) = steps(1)
    messages = messages_of([replace(frame, image=bicubic(frame.image, 2)), events])
    with pytest.raises(EvliveError, match="128x96 and the events 64x48"):
        received(node, monkeypatch, messages)


def test_topics_are_chosen_as_in_a_bag():
    names = {
        IMAGE: "/a/left/dvs_rendering /a/left/image_rect /a/left/image_raw /a/right/image_raw "
        "/b/camera/image_raw /frame /evlive/image_raw",
        "sensor_msgs/msg/CompressedImage": "/a/left/image_raw/compressed",
        "dvs_msgs/msg/EventArray": "/a/left/events /a/right/events /b/events /events",
        IMU: "/a/left/imu /ab/imu",
    }
    topics = [Publication(name, kind) for kind, text in names.items() for name in text.split()]

    def chosen(namespace):
        found = driver_topics.choose_topics(topics, namespace)
        return {kind: publication.topic for kind, (publication, _) in found.items()}

    left = {FRAMES: "/a/left/image_raw", EVENTS: "/a/left/events", IMUS: "/a/left/imu"}
    assert chosen("/a/left") == left
    assert chosen("/b") == {FRAMES: "/b/camera/image_raw", EVENTS: "/b/events"}
    assert chosen("") == {FRAMES: "/frame", EVENTS: "/events"}
    assert chosen("/a") == {}


@pytest.mark.skipif(not hasattr(socket, "SO_BINDTODEVICE"), reason="needs Linux")
def test_a_nodes_sockets_hear_only_this_machine():
    before = dds._socket_descriptors()
    with Node(DOMAIN):
        own = dds._socket_descriptors() - before
        for descriptor in own:
            with socket.socket(fileno=os.dup(descriptor)) as each:
                assert each.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\0"
    assert own and dds._socket_descriptors() == before
