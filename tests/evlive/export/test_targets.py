"""What an export may replace, and what it leaves when it is stopped."""

import resource
import signal

import cv2
import pytest

from evlive.cli.main import main
from evlive.engine.methods.bicubic import BicubicMethod
from evlive.files.png import png_bytes
from tests.support.commands import caller, finish, start, wait_until
from tests.support.exports import (
    as_released,
    held,
    read_back,
    still,
)
from tests.support.files import (
    SIZE,
    filmed,
    pngs,
)
from tests.support.formats import write_text


def test_nothing_is_replaced_unasked_and_an_input_never(export, take, tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"precious")
    export(tmp_path / "a.mp4").refused("exists", "--overwrite")
    assert (tmp_path / "a.mp4").read_bytes() == b"precious"
    (tmp_path / "link.aedat4").symlink_to(take)
    for output in take, tmp_path / "link.aedat4":
        export(output, "--overwrite").refused("is an input")
    export(tmp_path / "a.avi").refused(".mp4")


def test_a_reused_folder_never_mixes_two_runs(export, tmp_path):
    export(tmp_path, "--model", "bicubic").ok()
    (tmp_path / "notes.txt").write_text("mine")
    export(tmp_path, "--duration", 0.08).refused("--overwrite")
    export(tmp_path, "--duration", 0.08, "--overwrite", "--model", "bicubic").ok()
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "000000.png",
        "000001.png",
        "evlive.json",
        "notes.txt",
        "timestamps.csv",
    ]


@pytest.mark.parametrize(
    "name", ["a.avi", "a.m4v", "a.PNG", "a.db3", "a.mp44", "a.aedat", "a.mp4 "]
)
def test_an_unknown_suffix_never_becomes_a_folder(quick, tmp_path, name):
    quick(tmp_path / name).refused("cannot export", ".mcap")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["run-0.5", "2026.03.14", "take.v2/"])
def test_a_folders_name_may_have_dots(quick, tmp_path, name):
    quick(f"{tmp_path}/{name}").ok()
    assert len(pngs(tmp_path / name)) == 8


def test_overwrite_replaces_an_export_and_spares_the_users_files(quick, output):
    path = output[0]
    quick(*output).ok()
    folder, prefix = (path, "") if path.is_dir() else (path.parent, f"{path.name}.")
    names = "20260314.png", "000008.png", f"{prefix}cameras.txt", f"{prefix}intrinsics.json"
    users = [folder / name for name in names]
    for each in users:
        each.write_text("mine")
    quick(*output, "--duration", 0.08).refused("--overwrite")
    quick(*output, "--duration", 0.08, "--overwrite").ok()
    assert [each.read_text() for each in users] == ["mine"] * 4
    for each in users:
        each.unlink()
    assert len(read_back(path)[0]) == 2 and len(list(path.rglob("*.png"))) in (0, 2)


@pytest.mark.parametrize("name", ["000003.png", "timestamps.csv", "cameras.txt"])
def test_a_users_file_in_the_way_is_named_and_kept(quick, tmp_path, lens_file, name):
    (tmp_path / name).write_text("mine")
    quick(tmp_path, "--overwrite", "--calibration", lens_file).refused(name, "in the way")
    assert held(tmp_path) == {tmp_path / name: b"mine"}


def test_a_real_euroc_sequence_is_never_taken_for_an_export(quick, tmp_path):
    (tmp_path / "mav0/cam0").mkdir(parents=True)
    (tmp_path / "mav0/cam0/data.csv").write_text("#timestamp [ns],filename\n")
    quick(tmp_path, "--format", "euroc", "--overwrite").refused("data.csv", "in the way")


@pytest.mark.parametrize("name", ["out", "out.mp4"])
def test_an_earlier_exports_intrinsics_go_with_it(quick, tmp_path, lens_file, name):
    quick(tmp_path / name, "--calibration", lens_file).ok()
    (intrinsics,) = tmp_path.rglob("*intrinsics.json")
    quick(tmp_path / name, "--overwrite", "--calibration", intrinsics).refused("is an input")
    quick(tmp_path / name, "--overwrite").ok()
    assert not [*tmp_path.rglob("*intrinsics.json"), *tmp_path.rglob("*.txt")]


@pytest.mark.parametrize("kind", ["png", "euroc"])
def test_a_folder_from_an_earlier_release_is_replaced(quick, tmp_path, lens_file, kind):
    quick(tmp_path, "--format", kind, "--calibration", lens_file).ok()
    as_released(tmp_path)
    quick(tmp_path, "--format", kind, "--duration", 0.08, "--overwrite").ok()
    assert len(list(tmp_path.rglob("*.png"))) == 2 and not (tmp_path / "cameras.txt").exists()


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("kind", ["png", "euroc"])
def test_frames_that_were_edited_in_place_are_kept(quick, tmp_path, kind, is_released):
    quick(tmp_path, "--format", kind).ok()
    if is_released:
        as_released(tmp_path)
    for path in tmp_path.rglob("*.png"):
        cv2.imwrite(str(path), 255 - cv2.imread(str(path)))
    before = held(tmp_path)
    outcome = quick(tmp_path, "--format", kind, "--duration", 0.08, "--overwrite")
    outcome.refused(".png is in the way")
    assert held(tmp_path) == before


def test_an_edit_that_keeps_the_signature_is_noticed_too(quick, tmp_path):
    quick(tmp_path).ok()
    edited = png_bytes(255 - pngs(tmp_path)[5])
    (tmp_path / "000005.png").write_bytes(edited)
    quick(tmp_path, "--duration", 0.08, "--overwrite").ok()
    assert (tmp_path / "000005.png").read_bytes() == edited and len(pngs(tmp_path)) == 3


@pytest.mark.parametrize("is_released", [False, True])
def test_a_pose_that_was_typed_into_sensor_yaml_is_kept(quick, tmp_path, is_released):
    quick(tmp_path, "--format", "euroc").ok()
    if is_released:
        as_released(tmp_path)
    sensor = tmp_path / "mav0/cam0/sensor.yaml"
    sensor.write_text(typed := sensor.read_text().replace("0.0, 0.0, 0.0", "0.0, 0.0, 0.02", 1))
    assert "sensor.yaml is in the way" in quick(tmp_path, "--format", "euroc", "--overwrite").err
    assert sensor.read_text() == typed


@pytest.mark.parametrize("name", ["intrinsics.json", "cameras.txt"])
def test_a_videos_edited_intrinsics_are_kept(quick, tmp_path, lens_file, name):
    quick(tmp_path / "a.mp4", "--calibration", lens_file).ok()
    path = tmp_path / f"a.mp4.{name}"
    path.write_text(typed := path.read_text().replace("-0.3", "-0.31"))
    quick(tmp_path / "a.mp4", "--overwrite").ok()
    assert path.read_text() == typed


@pytest.fixture
def meanwhile(monkeypatch):
    """Takes something to do once the export is under way."""
    push, actions = BicubicMethod.push, []

    def act_and_push(method, window):
        if window.frame.number == 4 and actions:
            actions.pop()()
        return push(method, window)

    monkeypatch.setattr(BicubicMethod, "push", act_and_push)
    return actions.append


def test_a_second_run_to_one_target_is_refused(quick, output, meanwhile):
    meanwhile(
        lambda: quick(*output, "--overwrite", "--duration", 0.08).refused(
            "another run", str(output[0])
        )
    )
    quick(*output).ok()
    assert len(read_back(output[0])[0]) == 8


@pytest.mark.parametrize(
    ("name", "saved", "rescued"),
    [("a.mkv", "a.mkv", "a-2.mkv"), ("a", "a", "a-2"), ("a", "a/timestamps.csv", "a-2")],
)
def test_a_file_saved_meanwhile_is_kept_and_so_is_the_export(
    quick, tmp_path, meanwhile, name, saved, rescued
):
    def save():
        (tmp_path / saved).parent.mkdir(exist_ok=True)
        (tmp_path / saved).write_text("mine")

    meanwhile(save)
    quick(tmp_path / name, "--overwrite").refused(saved, rescued)
    assert (tmp_path / saved).read_text() == "mine"
    assert len(read_back(tmp_path / rescued)[0]) == 8


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_old_export_and_says_so(quick, output, meanwhile, stop):
    if signal.getsignal(stop) == signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")
    quick(*output, "--duration", 0.08).ok()
    before = held(output[0].parent)
    meanwhile(lambda: signal.raise_signal(stop))
    quick(*output, "--overwrite").refused(f"{output[0]} is as it was", status=130)
    assert held(output[0].parent) == before


@pytest.mark.parametrize("fraction", [0, 0.5, 0.999])
def test_a_full_disk_leaves_the_old_export_and_says_so(output, fraction, take, capsys):
    def quick(path, *options):  # what it prints must not go through a file
        return caller(main, capsys)("export", take, "-o", path, "--model", "bicubic", *options)

    quick(*output).ok()
    before = held(output[0].parent)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (int(fraction * max(map(len, before.values()))), limits[1])
    )
    try:
        outcome = quick(*output, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 1
    assert outcome.err.endswith(f"{output[0]} (File too large); {output[0]} is as it was\n")
    assert held(output[0].parent) == before


@pytest.mark.parametrize("name", ["out", "out.aedat4"])
def test_a_kill_leaves_the_old_export_and_does_not_block_the_retry(quick, tmp_path, name):
    folder = tmp_path / "exports"
    quick(folder / name).ok()
    before = held(folder)
    source = still(tmp_path / "long.aedat4", 3000)
    process = start("export", source, "-o", folder / name, "--model", "bicubic", "--overwrite")
    wait_until(lambda: any(folder.glob(".*/new/*")))
    quick(folder / name, "--overwrite").refused("another run")
    process.kill()
    assert finish(process).status != 0
    assert held(folder).items() >= before.items()
    quick(folder / name, "--overwrite").ok()
    assert list(folder.iterdir()) == [folder / name]


def test_no_file_in_a_recordings_folder_is_replaced_but_evlives_own(app, tmp_path):
    folder = tmp_path / "take"
    write_text(folder, filmed(frames=2), SIZE)
    (folder / "images").rename(tmp_path / "elsewhere")
    (folder / "images").symlink_to(tmp_path / "elsewhere")
    (folder / "overview.png").write_text("mine")
    before = held(tmp_path)
    words = "figure", folder / "events.txt", "--model", "bicubic", "--overwrite", "-o"
    app(*words, min(tmp_path.glob("elsewhere/*"))).refused("is an input")
    app(*words, folder / "overview.png").refused("is part of the input take")
    assert held(tmp_path) == before
    for _ in range(2):
        app(*words, folder / "figure.png").ok()
