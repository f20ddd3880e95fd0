from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from evlive.cameras import recorder as recorder_module
from evlive.cameras.capture import Capture, CaptureCounts
from evlive.cameras.newest import NewestFrameQueue
from evlive.cameras.recorder import Recorder
from evlive.engine.windows import Windower
from evlive.errors import EvliveError
from evlive.packets import Frame
from evlive.recordings.aedat4.writer import AedatWriter
from evlive.source import SourceInfo
from tests.support.commands import wait_until
from tests.support.files import CAMERA, SIZE, events_in, filmed, read

SOURCE = SourceInfo("", CAMERA, SIZE)


def test_a_slow_consumer_gets_the_newest_frame_with_all_the_skipped_time(tmp_path):
    packets, gate, tally = filmed(frames=45), Event(), CaptureCounts()

    def source():
        yield from packets[:2]
        gate.wait()
        yield from packets[2:]

    def next_window():
        while not (windows := [w for each in queue.take(60) for w in windower.push(each)]):
            pass
        return windows[0]

    queue, windower = NewestFrameQueue(), Windower()
    recorder = Recorder(tmp_path / "a.aedat4", SOURCE)
    capture = Capture(source(), queue, tally)
    capture.record_to(recorder)
    capture.start()
    first = next_window()  # though no later event ever came
    gate.set()
    wait_until(lambda: capture.ended)
    newest = next_window()
    capture.stop()
    assert newest.frame.image is packets[-2].image and newest.start_us == first.frame.middle_us
    assert len(newest.events) == (events_in(packets)["timestamp"] >= newest.start_us).sum()
    assert (tally.frames_in, tally.frames_dropped) == (45, 43)
    recorder.finish()
    frames, events, _ = read(recorder.path)
    assert len(frames) == 45 and events.tolist() == events_in(packets).tolist()


def test_a_stuck_disk_never_holds_up_capture_and_the_loss_is_told(tmp_path, monkeypatch):
    gate, write = Event(), AedatWriter.write
    monkeypatch.setattr(AedatWriter, "write", lambda *arguments: gate.wait() and write(*arguments))
    monkeypatch.setattr(recorder_module, "MAX_QUEUED_BYTES", 10_000)
    recorder = Recorder(tmp_path / "a.aedat4", SOURCE)
    for packet in filmed():
        recorder.put(packet)
    gate.set()
    with pytest.raises(EvliveError, match="too slow"):
        recorder.finish()
    assert read(recorder.path)[0]


def test_a_recording_of_a_capture_that_has_died_fails(tmp_path):
    capture = Capture((1 / 0 for _ in range(1)), None, CaptureCounts()).start()
    wait_until(lambda: capture.ended)
    recorder = Recorder(tmp_path / "a.aedat4", SOURCE)
    capture.record_to(recorder)
    with pytest.raises(EvliveError, match=r"camera failed \(division by zero\)"):
        recorder.finish()


def test_each_frame_waits_its_own_time_for_events_however_fast_frames_come(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("evlive.cameras.newest.time", SimpleNamespace(monotonic=lambda: clock.now))
    queue, windower, given_at = NewestFrameQueue(max_wait=0.1), Windower(), []
    for number in range(6):
        clock.now = 0.04 * number
        queue.put(Frame(np.zeros((4, 4), np.uint8), 40_000 * number))
        given_at += [number for packet in queue.take(0) for _ in windower.push(packet)]
    assert given_at == [3, 4, 5]
