import pytest

pytest.importorskip("cyclonedds")

from evlive.bench import serving
from evlive.bench.ros_driver import RosDriver
from evlive.recordings.ros.container import Channel, Message
from evlive.recordings.ros.messages import Codec
from evlive.serve.dds import EVENT_ARRAY, Node
from tests.support.files import EPOCH_US, SIZE, filmed, random_events, write
from tests.support.serving import DOMAIN


def test_the_stand_in_driver_sends_the_events_that_it_is_given():
    events = random_events(100, EPOCH_US, EPOCH_US + 2_000_000)
    with Node(DOMAIN) as node:
        message = Message(0, 0, RosDriver(node, SIZE).serialised(events))
    codec = Codec.of(Channel("/events", EVENT_ARRAY, "cdr"))
    assert codec.records([message]).tolist() == events.tolist()
    assert codec.sensor_size(message) == SIZE


def test_the_benchmark_gets_its_results_back(tmp_path, monkeypatch):
    monkeypatch.setattr(serving, "WARM_UP_FRAMES", 0)
    take = write(tmp_path / "take.aedat4", filmed(frames=25))
    times = serving.serving(take, ["--model=bicubic"], model="bicubic")
    assert min(times.interval, times.latency, times.engine_latency) > 0
