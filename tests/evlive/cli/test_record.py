import resource
import signal
from threading import Thread

import dv_processing as dv
import pytest

from evlive.recordings.aedat4.reader import AedatFile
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

    def meddle():
        wait_until(lambda: hardware.sent_frames >= 3)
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
    assert (found["events"], found["frames"]) == (hardware.sent_events, hardware.sent_frames)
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
        and "cannot write more" in outcome.err
        and "Traceback" not in outcome.err
    )
    assert counts(path)[0]["frames"] >= 4


def test_a_recording_is_not_replaced_unasked(app, desk, tmp_path):
    desk.append(Hardware())
    (tmp_path / "a.aedat4").write_bytes(b"precious")
    app("record", "-o", tmp_path / "a.aedat4").refused("exists", "--overwrite")
    app("record", "-o", tmp_path / "a.mp4").refused(".aedat4")
    assert (tmp_path / "a.aedat4").read_bytes() == b"precious"
