import errno
import os
import signal
import sys
from itertools import count
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from evlive.errors import EvliveError
from evlive.files import (
    OutputFile,
    OutputFolder,
    locked,
    moves,
    shadow_copy,
    unused_name,
    write_file,
)
from evlive.files.png import is_own_png, png_bytes

USERS = {"notes.txt": "mine", "drafts/a.txt": "mine too"}
OLD = {"list": "a sub/b gone/c", "a": "old a", "sub/b": "old b", "gone/c": "old c"}
NEW = {"a": "a newer a", "sub/b": "a newer b", "d": "d", "list": "a sub/b d"}


def listed(folder):
    table = folder / "list"
    return [table, *(folder / name for name in table.read_text().split())] if table.exists() else []


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def write_folder(folder, files=NEW, overwrite=True):
    with OutputFolder(folder, overwrite, earlier=listed) as output:
        for name, text in files.items():
            output.part(name).write_text(text)


def write_pair(path, text):
    with OutputFile(path, True, earlier=lambda place: [place.with_suffix(".lens")]) as output:
        output.partial.write_text(text)
        output.part("a.lens").write_text(text)


def fault_at(step, fault, work):
    """Do `work` in a child, with `fault` before its nth change to the disk. Was that reached?"""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    steps = count()
    changes = "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "ctypes.dlsym"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(lambda event, _: event in changes and next(steps) == step and fault())
    try:
        work()
    finally:
        os._exit(next(steps) > step)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt():
    signal.raise_signal(signal.SIGINT)


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def plain_disk(monkeypatch):
    """As on exFAT or a network share, where names cannot be swapped."""
    monkeypatch.setattr(shadow_copy, "exchange", lambda *_: False)
    monkeypatch.setattr(moves, "_rename_with", lambda *_: False)


@pytest.mark.parametrize("fault", [kill, interrupt, fill_disk])
def test_a_folder_is_old_or_new_whenever_the_run_is_stopped(tmp_path, fault):
    seen = []
    for step in count():
        folder = tmp_path / str(step) / "out"
        fill(folder, OLD | USERS)
        if not fault_at(step, fault, lambda folder=folder: write_folder(folder)):
            break
        seen.append([OLD | USERS, NEW | USERS].index(held(folder)))
        write_folder(folder)
        assert held(folder) == NEW | USERS and list(folder.parent.iterdir()) == [folder]
    assert set(seen) == {0, 1}


@pytest.mark.parametrize("fault", [kill, fill_disk])
def test_on_a_plain_disk_the_next_run_undoes_half_a_swap(tmp_path, fault, plain_disk):
    for step in count():
        folder = tmp_path / str(step) / "out"
        fill(folder, OLD | USERS)
        if not fault_at(step, fault, lambda folder=folder: write_folder(folder)):
            break
        if fault is kill:
            with locked(folder):
                pass
        assert held(folder) in (OLD | USERS, NEW | USERS)
    assert step > 10


@pytest.mark.parametrize("fault", [kill, interrupt, fill_disk])
def test_a_file_is_always_whole_and_its_companion_follows_it(tmp_path, fault):
    for step in count():
        path = tmp_path / str(step) / "a.mp4"
        write_pair(path, "old")
        if not fault_at(step, fault, lambda path=path: write_pair(path, "newer")):
            break
        text = path.read_text()
        with locked(path):
            pass
        assert text in ("old", "newer") and held(path.parent) == {"a.mp4": text, "a.lens": text}
    assert step > 5


def test_a_reused_folder_stays_the_same_folder(tmp_path, monkeypatch):
    fill(tmp_path / "out", OLD | USERS)
    monkeypatch.chdir(tmp_path / "out")
    write_folder(Path())
    assert sorted(each.name for each in Path().iterdir()) == [
        "a",
        "d",
        "drafts",
        "list",
        "notes.txt",
        "sub",
    ]


def test_what_is_saved_during_the_swap_is_kept(tmp_path):
    fill(tmp_path / "out", OLD)
    fill(tmp_path / "staging/new", NEW)
    old = set(listed(tmp_path / "out"))
    with shadow_copy.behind_shadow_copy(
        tmp_path / "out", old, tmp_path / "staging/new", tmp_path / "staging"
    ):
        assert held(tmp_path / "out") == NEW
        fill(tmp_path / "out", USERS)
    assert held(tmp_path / "out") == OLD | USERS


def test_a_users_file_is_never_replaced(tmp_path):
    fill(tmp_path / "out", {"d": "mine"})
    with pytest.raises(EvliveError, match="out/d is in the way"):
        write_folder(tmp_path / "out")
    assert held(tmp_path) == {"out/d": "mine"}


def test_a_table_of_contents_counts_only_within_its_folder(tmp_path):
    fill(tmp_path, {"out/list": f"../x link/y {tmp_path}/z", "x": "1", "far/y": "2", "z": "3"})
    (tmp_path / "out/link").symlink_to(tmp_path / "far")
    write_folder(tmp_path / "out")
    assert [(tmp_path / name).read_text() for name in ("x", "far/y", "z")] == ["1", "2", "3"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_saved_meanwhile_is_kept_and_so_is_the_work(tmp_path, overwrite):
    path = tmp_path / "a.txt"
    if overwrite:
        path.write_text("old")
    with (
        pytest.raises(EvliveError, match=r"a\.txt was saved.*a-2\.txt"),
        OutputFile(path, overwrite) as output,
    ):
        output.partial.write_text("work")
        path.write_text("precious")
    assert held(tmp_path) == {"a.txt": "precious", "a-2.txt": "work"}


def test_a_second_run_is_refused_under_any_spelling(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with OutputFile(tmp_path / "a") as first:
        first.partial.write_text("first")
        with pytest.raises(EvliveError, match="another run is writing"):
            write_file(tmp_path / "link/a", "second", overwrite=True)
    assert (tmp_path / "a").read_text() == "first"


def test_a_published_file_grows_in_place_and_outlives_a_failure(tmp_path):
    with (
        pytest.raises(EvliveError, match=r"No space left.*holds what was written"),
        OutputFile(tmp_path / "a") as output,
        output.partial.open("w") as file,
    ):
        output.publish()
        file.write("so far")
        fill_disk()
    assert held(tmp_path) == {"a": "so far"}


def test_a_failure_leaves_not_even_the_folders_above(tmp_path):
    with (
        pytest.raises(EvliveError, match=r"No space left.*nothing was saved as .*b/c$"),
        OutputFile(tmp_path / "a/b/c"),
    ):
        fill_disk()
    assert not any(tmp_path.iterdir())


def test_replacing_needs_leave_keeps_permissions_and_spares_inputs(tmp_path):
    path = tmp_path / ("n" * 250)
    write_file(path, "old")
    path.chmod(0o600)
    with pytest.raises(EvliveError, match="--overwrite"):
        write_file(path, "new")
    with pytest.raises(EvliveError, match="is an input"):
        write_file(path, "new", overwrite=True, inputs=[path])
    write_file(path, "new", overwrite=True)
    assert path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600
    assert unused_name(path).name == f"{path.name}-2"


def test_own_pngs_differ_from_others(tmp_path):
    image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    write_file(tmp_path / "ours.png", png_bytes(image))
    cv2.imwrite(str(tmp_path / "theirs.png"), image)
    assert (cv2.imread(str(tmp_path / "ours.png")) == image).all()
    assert is_own_png(tmp_path / "ours.png") and not is_own_png(tmp_path / "theirs.png")


@pytest.mark.parametrize("shape", [(1, 1), (1, 5, 3), (37, 21), (37, 21, 3)])
def test_libpng_and_ffmpeg_read_a_png_back(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)[:, ::-1]
    content = png_bytes(image)
    assert np.array_equal(cv2.imdecode(np.frombuffer(content, "u1"), cv2.IMREAD_UNCHANGED), image)
    (frame,) = av.CodecContext.create("png", "r").decode(av.Packet(content))
    assert np.array_equal(frame.to_ndarray(format="gray" if image.ndim == 2 else "bgr24"), image)
