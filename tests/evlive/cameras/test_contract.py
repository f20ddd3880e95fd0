"""What holds for every source."""

import numpy as np
import pytest

from evlive.cameras.choice import open_camera
from evlive.engine.windows import Windower
from evlive.pacing import paced
from evlive.packets import EVENT, Frame
from evlive.recordings.recording import Recording
from tests.support.davis import Hardware
from tests.support.files import events_in, frames_in


@pytest.fixture(params=["file", "simulated", "davis346", "davis240c"])
def source(request, take, desk):
    desk += [Hardware(), Hardware("DAVIS240C", "84010001")]
    with Recording(take) if request.param == "file" else open_camera(request.param) as opened:
        yield opened


def test_a_source_gives_ordered_frames_and_events_on_its_sensor(source):
    packets = []
    for packet in source.packets():
        packets += [] if packet is None else [packet]
        if isinstance(packet, Frame) and len(frames_in(packets)) == 4:
            break
    frames, events, (width, height) = frames_in(packets), events_in(packets), source.info.size
    assert source.info.label and source.info.camera
    assert all(each.size == (width, height) and each.image.dtype == np.uint8 for each in frames)
    assert np.diff([each.timestamp_us for each in frames]).tolist() == [40_000] * 3
    assert all(type(each.timestamp_us) is int and each.exposure_us > 0 for each in frames)
    assert events.dtype == EVENT and (np.diff(events["timestamp"]) >= 0).all()
    assert 0 <= events["x"].min() <= events["x"].max() < width
    assert 0 <= events["y"].min() <= events["y"].max() < height
    assert set(events["polarity"]) == {0, 1}
    assert [len(each.events) > 0 for each in Windower().run(packets)][1:] == [True] * 3


@pytest.mark.parametrize(("speed", "seconds"), [(1, 0.28), (0.5, 0.56)])
def test_replay_is_paced_by_the_timestamps(take, monkeypatch, speed, seconds):
    clock = [0.0]
    monkeypatch.setattr("evlive.pacing.time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    with Recording(take) as recording:
        for packet in paced(recording.packets(), speed, 40_000):
            clock[0] += 0.001 * (packet is None)
    assert clock[0] == pytest.approx(seconds, abs=0.002)
