"""What the commands may replace, and what they may not."""

import errno
from pathlib import Path

import pytest

from calibration import sensor
from evlive.calibration_files.sensor import read_sensor
from evlive.files import locked
from tests.support.davis import Hardware
from tests.support.files import filmed, sweep, write


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    return write(tmp_path_factory.mktemp("still") / "still.aedat4", filmed(sweep(0), 20))


@pytest.fixture
def measure(calibrate, still, tmp_path):
    return lambda *options: calibrate("sensor", still, "-o", tmp_path / "desk.json", *options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_overwrite_replaces_only_the_file_that_was_named(calibrate, desk, tmp_path):
    desk.append(Hardware("DAVIS240C"))
    for name in "desk.json", "desk.aedat4", "desk.png":
        (tmp_path / name).write_bytes(b"precious")
    words = "sensor", "--camera", "davis240c", "--duration", 1, "-o", tmp_path / "desk.json"
    calibrate(*words).refused("desk.json exists", "--overwrite")
    assert desk[0].user is None  # before any filming
    said = calibrate(*words, "--overwrite").ok()
    after = contents(tmp_path)
    assert after["desk.aedat4"] == after["desk.png"] == b"precious"
    assert "desk-2.aedat4" in said.err and "desk-2.png" in said.out and len(after) == 5
    assert read_sensor(tmp_path / "desk.json").size == (240, 180)


def test_a_second_run_redraws_its_own_picture(measure, tmp_path):
    measure().ok()
    measure("--overwrite").ok()
    assert set(contents(tmp_path)) == {"desk.json", "desk.png"}


def test_a_second_run_to_one_target_is_refused(measure, tmp_path):
    with locked(tmp_path / "desk.json"):
        measure("--overwrite").refused("another run", "desk.json")


def test_a_file_that_is_saved_meanwhile_is_kept(measure, tmp_path, monkeypatch):
    measuring = sensor.measure_sensor

    def while_another_saves(*arguments):
        (tmp_path / "desk.json").write_text("theirs")
        return measuring(*arguments)

    monkeypatch.setattr(sensor, "measure_sensor", while_another_saves)
    measure("--overwrite").refused("meanwhile")
    assert (tmp_path / "desk.json").read_text() == "theirs"


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_stop_or_a_full_disk_leaves_the_old_output_whole(measure, tmp_path, monkeypatch, stop):
    def write_bytes(*_):
        raise stop

    measure().ok()
    (tmp_path / "desk.json").write_text("the old one")
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        assert measure("--overwrite").status
    assert contents(tmp_path) == before
    measure("--overwrite").ok()
