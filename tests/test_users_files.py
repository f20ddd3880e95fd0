"""Whatever is run in a folder, a file of the user's changes only if it was named as the output."""

import random
import shutil
from pathlib import Path

import pytest

from calibration.cli import main as calibrate
from evlive.calibration_files.writing import as_dv
from evlive.cli.main import main as evlive
from evlive.export.targets import FORMATS
from evlive.files.png import png_bytes
from tests.support.commands import caller
from tests.support.davis import Hardware
from tests.support.exports import LENS, held
from tests.support.files import SIZE, filmed, sweep, truth_of, write
from tests.support.formats import write_text
from trainer.cli import main as train

STEPS = 40
BICUBIC = "--model", "bicubic"
FOLDERS = ".", "out", "out/a", "text", "text/images"
# Names that evlive's commands also choose.
NAMES = [
    *(f"a.{suffix}" for suffix in ("aedat4", "mp4", "mkv", "mcap", "png", "json")),
    *("000001.png", "timestamps.csv", "intrinsics.json", "cameras.txt", "a.mp4.cameras.txt"),
    *("evlive.json", "times.txt", "mav0/cam0/sensor.yaml", "scores.json", "crops.png"),
    *("a-take.aedat4", "recording.aedat4", "truth/000000.png"),
]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    (folder / "raw").mkdir()
    for name in "a", "b":
        write(folder / f"raw/{name}.aedat4", filmed(frames=3))
    write_text(folder / "text", filmed(frames=3), SIZE)
    (folder / "lens.json").write_text(as_dv(LENS))
    (folder / "photo.png").write_bytes(png_bytes(truth_of(sweep(), 0)))
    return folder


def any_command(rng):
    """Return the program, its words, its input and its output."""
    source = rng.choice(["raw/a.aedat4", "text", "text/events.txt"])
    folder = rng.choice(FOLDERS)
    lens = rng.choice([(), ("--calibration", "lens.json")])
    exporting = *BICUBIC, *lens, *rng.choice([(), ("--duration", 0.05)])
    frame = rng.choice(sorted(Path("text/images").glob("*.png")))
    video = f"{folder}/a.{rng.choice(['mp4', 'mkv', 'mcap', 'aedat4'])}"
    return rng.choice(
        [
            (evlive, ["export", *exporting], source, video),
            (evlive, ["export", *exporting, "--format", rng.choice(FORMATS)], source, folder),
            (evlive, ["export", *exporting, "--format", rng.choice(FORMATS)], "raw", folder),
            (evlive, ["export", "--plain", "--format", "aedat4", *lens], "raw", folder),
            (evlive, ["figure", *BICUBIC], source, rng.choice([f"{folder}/a.png", frame])),
            (evlive, ["record", "--duration", 0.05], None, f"{folder}/a.aedat4"),
            (evlive, ["export", *BICUBIC, "--camera", "davis240c", "--duration", 0.1], None, video),
            (calibrate, ["convert"], "lens.json", rng.choice([f"{folder}/a.json", "lens.json"])),
            (train, ["evaluate", *BICUBIC, "--no-lpips", "--frames", 2], source, folder),
            (train, ["simulate", "--frames", 2, "--sensor", "32x24"], "photo.png", folder),
        ]
    )


def save_or_edit(rng, users):
    """The user saves a file under a likely name, or edits one of evlive's."""
    outputs = sorted(held(Path()).keys() - users.keys())
    path = Path(rng.choice(FOLDERS), rng.choice(NAMES))
    path = rng.choice(outputs) if outputs and rng.random() < 0.5 else path
    path.parent.mkdir(parents=True, exist_ok=True)
    users[path] = users[Path("raw/b.aedat4")] if path.suffix == ".aedat4" else rng.randbytes(9)
    path.write_bytes(users[path])


@pytest.mark.parametrize("seed", range(4))
def test_no_file_of_the_users_changes_unless_it_is_named(
    seed, originals, tmp_path, monkeypatch, capfd, desk
):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "home"))
    desk.append(Hardware("DAVIS240C"))
    rng, users, statuses = random.Random(seed), held(Path()), []
    for _ in range(STEPS):
        if rng.random() < 0.5:
            save_or_edit(rng, users)
        program, words, source, output = any_command(rng)
        overwrite = rng.random() < 0.7 and words[0] != "simulate"  # which never replaces
        words += [*[source] * bool(source), "-o", output, *["--overwrite"] * overwrite]
        statuses.append(caller(program, capfd)(*words).status)
        is_input = source and Path(output).parts[:1] == Path(source).parts[:1]
        if overwrite and not is_input:
            users.pop(Path(output), None)
        assert users.items() <= held(Path()).items(), words
    assert statuses.count(0) > STEPS / 4 and set(statuses) == {0, 1}
