"""Many recordings: which are found, which outputs are skipped or replaced, and `--jobs`."""

import os
import shutil
import signal

import pytest

import evlive
from evlive.export.targets import FORMATS
from tests.support.commands import finish, start, wait_until
from tests.support.exports import as_released, held, read_back, still
from tests.support.files import filmed, pngs, sweep, write


@pytest.fixture
def inputs(take, tmp_path):
    (tmp_path / "in").mkdir()
    return [shutil.copy(take, tmp_path / f"in/{name}.aedat4") for name in "ab"]


@pytest.fixture
def batch(app, inputs, tmp_path):
    def run(*options, kind="png"):
        model = () if {"--plain", "--model"} & set(options) else ("--model", "bicubic")
        return app("export", *inputs, "-o", tmp_path / "out", "--format", kind, *model, *options)

    return run


@pytest.mark.parametrize("kind", ["mp4", "mkv", "aedat4", "mcap"])
def test_overwrite_replaces_an_earlier_export_but_no_file_of_the_users(batch, take, tmp_path, kind):
    batch(kind=kind).ok()
    users = tmp_path / f"out/a.{kind}"
    users.write_bytes(content := take.read_bytes())
    outcome = batch("--overwrite", "--duration", 0.08, kind=kind)
    assert outcome.status == 1 and f"a.{kind} is in the way" in outcome.err
    assert users.read_bytes() == content
    assert len(read_back(tmp_path / f"out/b.{kind}")[0]) == 2


def test_a_plain_copy_counts_as_an_earlier_export(batch):
    batch("--plain", kind="aedat4").ok()
    assert batch("--plain", kind="aedat4").ok().err.count("already; skipped") == 2
    assert "other settings: --plain" in batch(kind="aedat4").err
    assert batch("--plain", "--overwrite", kind="aedat4").ok().err.count("wrote") == 2


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_skipped_only_with_the_same_settings(batch, tmp_path, kind):
    batch(kind=kind).ok()
    before = held(tmp_path / "out")
    assert batch(kind=kind).ok().err.count("already; skipped") == 2
    outcome = batch("--scale", 2, kind=kind)
    assert outcome.status == 1 and outcome.err.count("other settings: --scale") == 2
    assert held(tmp_path / "out") == before


@pytest.mark.parametrize(
    "options",
    [
        ["--model", "edi"],
        ["--duration", 0.1],
        ["--start", 0.1],
        ["--fps", 50],
        ["--slow", 2],
        ["--exposure", 30],
        ["--polarity", "inverted"],
        ["--crop", "0,0,8,8"],
        ["--levels", "0,100"],
        ["--left", "raw"],
        ["--label", "mine"],
    ],
    ids=lambda options: options[0],
)
def test_the_setting_that_differs_is_named(batch, options):
    batch(kind="mkv").ok()
    outcome = batch(*options, kind="mkv")
    assert outcome.status == 1 and f"{options[0]} (" in outcome.err


def test_settings_that_change_nothing_do_not_count(batch, tmp_path, lens_file):
    batch("--left", "raw", "--calibration", lens_file, "--fps", 60).ok()
    renamed = shutil.copy(lens_file, tmp_path / "renamed.json")
    alike = "--scale", 4, "--backend", "cpu", "--duration", 100, "--polarity", "normal", "--slow", 2
    outcome = batch("--layout", "side-by-side", "--calibration", renamed, *alike)
    assert outcome.ok().err.count("already; skipped") == 2


def test_a_changed_recording_lens_or_method_counts(batch, inputs, tmp_path, lens_file):
    lens = shutil.copy(lens_file, tmp_path / "lens.json")
    method = tmp_path / "mine.py"
    method.write_text("def up(frame, events): return frame.image.repeat(4, 0).repeat(4, 1)")
    options = "--calibration", lens, "--model", f"{method}:up"
    batch(*options).ok()
    write(tmp_path / "other.aedat4", filmed(sweep(2))).replace(inputs[0])
    said = batch(*options).err
    assert "out/a was made with other settings: the recording;" in said and "b is there" in said
    lens.write_text(lens.read_text().replace("-0.3", "-0.2"))
    method.write_text(method.read_text() + " // 2")
    assert "b was made with other settings: the model (" in (said := batch(*options).err)
    assert "--calibration (" in said


@pytest.mark.parametrize("kind", ["png", "euroc"])
def test_an_output_that_records_no_settings_is_skipped(batch, tmp_path, kind):
    batch(kind=kind).ok()
    for name in "ab":
        as_released(tmp_path / "out" / name)
    assert batch("--scale", 2, kind=kind).ok().err.count("skipped") == 2


def test_a_folder_stands_for_its_recordings_but_not_its_exports(app, take, tmp_path):
    for name in "a.aedat4", "x/clip/recording.aedat4", "y/clip/recording.aedat4", ".hidden.aedat4":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(take, tmp_path / name)
    (tmp_path / "notes.txt").touch()
    (tmp_path / "x/loop").symlink_to(tmp_path)
    words = "export", tmp_path, "-o", tmp_path / "out", "--format", "mcap", "--model", "bicubic"
    assert app(*words).ok().err.count("wrote") == 3
    assert app(*words).ok().err.count("skipped") == 3
    names = sorted(each.stem for each in (tmp_path / "out").iterdir())
    assert names == ["a", "x-clip-recording", "y-clip-recording"]
    app("export", tmp_path, "-o", tmp_path / "one.mp4").refused("need a folder")


def test_any_number_of_jobs_gives_the_same_bytes_and_survives_a_bad_input(app, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for number in range(3):
        write(folder / f"{number}.aedat4", filmed(sweep(1 + number, seed=number), 6))
    (folder / "1-bad.aedat4").touch()
    outputs = []
    for jobs in 1, 3:
        outcome = app("export", folder, "-o", tmp_path / str(jobs), "--jobs", jobs)
        assert outcome.status == 1 and "1-bad.aedat4 is empty" in outcome.err
        outputs.append(list(held(tmp_path / str(jobs)).values()))
    assert len(outputs[0]) == 3 * 8 and outputs[0] == outputs[1]


def test_a_worker_that_dies_costs_only_its_recording(app, inputs, tmp_path):
    still(tmp_path / "in/0-fatal.aedat4", 9)
    (tmp_path / "mine.py").write_text(
        "import os\ndef up(frame, events):\n    if frame.number == 8: os._exit(9)\n"
        "    return frame.image.repeat(4, 0).repeat(4, 1)"
    )
    model = f"{tmp_path}/mine.py:up"
    outcome = app("export", tmp_path / "in", "-o", tmp_path / "out", "--jobs", 2, "--model", model)
    assert outcome.status == 1 and "0-fatal.aedat4: its process died" in outcome.err
    assert [len(pngs(tmp_path / "out" / name)) for name in ("0-fatal", "a", "b")] == [0, 8, 8]


def test_a_model_that_cannot_run_fails_once(batch):
    batch("--jobs", 2, "--model", "bicubic", "--sharpen", 0.5).refused("cannot sharpen")


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c_leaves_only_whole_outputs(inputs, tmp_path, send):
    for name in "cd":
        still(tmp_path / f"in/{name}.aedat4", 3000)
    out = tmp_path / "out"
    words = "export", tmp_path / "in", "-o", out, "--jobs", 2, "--model", "bicubic"
    process = start(*words, start_new_session=True)
    wait_until(lambda: all(any(out.glob(f".{name}.*/new/*.png")) for name in "cd"))
    send(process.pid, signal.SIGINT)
    outcome = finish(process)
    assert outcome.status == 130 and "Traceback" not in outcome.err
    assert {each.name: len(pngs(each)) for each in out.iterdir()} == {"a": 8, "b": 8}


def test_python_exports_skips_and_refuses_as_a_batch_does(take, tmp_path):
    path = tmp_path / "a.mkv"
    assert "wrote 8 frames" in evlive.export_recording(take, path, model="bicubic")
    assert "skipped" in evlive.export_recording(take, path, model="bicubic")
    with pytest.raises(evlive.EvliveError, match="--scale"):
        evlive.export_recording(take, path, model="bicubic", scale=2)
    evlive.export_recording(take, path, model="bicubic", scale=2, overwrite=True)
    assert read_back(path)[0][0].shape == (96, 128)
