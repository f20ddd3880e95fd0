import resource
import signal
from threading import Thread

import dv_processing as dv
import pytest

from evlive.cameras import davis
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.writer import AedatWriter
from evlive.recordings.summary import summarise
from tests.support.commands import finish, start, wait_until
from tests.support.davis import Hardware


def counts(path):
    """What evlive finds, having checked that dv-processing finds the same frames."""
    with AedatFile(path) as file:
        summary, indexed = summarise(file), file.header.index_position > 0
    found = {each["name"]: each["count"] for each in summary["streams"]}
    assert (
        len(list(iter(dv.io.MonoCameraRecording(str(path)).getNextFrame, None))) == found["frames"]
    )
    return found, indexed


def test_all_four_streams_are_recorded_whole_across_an_unplugging(app, desk, tmp_path, monkeypatch):
    desk.append(hardware := Hardware())

    skipped = []

    def discard_and_count(device, discard=davis.discard_backlog):
        discard(device)
        skipped.extend([hardware.sent_events, hardware.sent_frames])

    monkeypatch.setattr(davis, "discard_backlog", discard_and_count)

    def meddle():
        wait_until(lambda: skipped)
        wait_until(lambda: hardware.sent_frames >= skipped[1] + 3)
        hardware.plugged = False
        wait_until(lambda: hardware.user() is None)
        before, hardware.plugged = hardware.sent_frames, True
        wait_until(lambda: hardware.sent_frames >= before + 3)
        signal.raise_signal(signal.SIGINT)

    (meddler := Thread(target=meddle)).start()
    said = (
        app("record", "--camera", "davis346", "-o", tmp_path / "a.aedat4", "--duration", 100)
        .ok()
        .err
    )
    meddler.join()
    found, indexed = counts(tmp_path / "a.aedat4")
    assert "unplugged: 1" in said and "reconnected: 1" in said and indexed
    sent = hardware.sent_events - skipped[0], hardware.sent_frames - skipped[1]
    assert (found["events"], found["frames"]) == sent
    assert min(found["imu"], found["triggers"]) >= 5


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_recording_opens(tmp_path, stop):
    path = tmp_path / "a.aedat4"
    process = start("record", "-o", path, stand_in=True)
    wait_until(lambda: path.exists() and path.stat().st_size > 500_000)
    process.send_signal(stop)
    outcome, (found, indexed) = finish(process), counts(path)
    assert found["frames"] >= 5
    assert (outcome.status == 0) == indexed == (stop != signal.SIGKILL)


def test_a_full_disk_is_told_and_the_file_opens(tmp_path):
    path = tmp_path / "a.aedat4"
    outcome = finish(
        start(
            "record",
            "-o",
            path,
            stand_in=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        )
    )
    assert (
        outcome.status == 1
        and f"cannot write {path}" in outcome.err
        and "Traceback" not in outcome.err
    )
    assert counts(path)[0]["frames"] >= 4


def test_a_recording_is_not_replaced_unasked(app, desk, tmp_path):
    desk.append(Hardware())
    (tmp_path / "a.aedat4").write_bytes(b"precious")
    app("record", "-o", tmp_path / "a.aedat4").refused("exists", "--overwrite")
    app("record", "-o", tmp_path / "a.mp4").refused(".aedat4")
    assert (tmp_path / "a.aedat4").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("owner", "name", "thread"),
    [(davis, "read_packets", "camera"), (AedatWriter, "write", "recorder")],
)
def test_a_thread_that_dies_ends_the_recording_as_a_failure(
    app, desk, tmp_path, monkeypatch, owner, name, thread
):
    desk.append(hardware := Hardware())
    working = getattr(owner, name)

    def dying(*arguments):
        if hardware.sent_frames >= 6:
            raise ValueError("out of luck")
        return working(*arguments)

    monkeypatch.setattr(owner, name, dying)
    outcome = app("record", "-o", tmp_path / "a.aedat4")
    found, indexed = counts(tmp_path / "a.aedat4")
    assert outcome.status == 1 and indexed
    assert f"the {thread} failed (out of luck)" in outcome.err
    assert f"holds {found['frames']} frames" in outcome.err


def test_overwrite_keeps_the_old_take_until_the_camera_sends(app, desk, tmp_path, monkeypatch):
    desk.append(hardware := Hardware(silent=True))
    (path := tmp_path / "a.aedat4").write_bytes(b"precious")
    words = "record", "-o", path, "--overwrite", "--duration", 0.2
    with monkeypatch.context() as patch:
        patch.setattr("evlive.cameras.live.START_POLLS", 2)
        outcome = app(*words)
    assert outcome.status == 1 and "sent nothing" in outcome.err
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"precious"
    hardware.silent = False
    app(*words).ok()
    assert counts(path)[0]["frames"] >= 3


def test_a_second_run_is_refused_and_a_killed_one_blocks_nothing(app, desk, tmp_path):
    desk.append(Hardware())
    path = tmp_path / "a.aedat4"
    words = "record", "-o", path, "--overwrite", "--duration", 0.1
    first = start("record", "-o", path, stand_in=True)
    try:
        wait_until(path.exists)
        app(*words).refused("another run is writing")
    finally:
        first.kill()
        finish(first)
    app(*words).ok()
    assert list(tmp_path.iterdir()) == [path]
