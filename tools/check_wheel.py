"""Builds the wheel, installs it plainly outside the checkout, and uses all three programs."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
EXPORT = "evlive export take.aedat4 --duration 0.1"
# Between them, these need every kind of file that ships, and every library of the plain install.
COMMANDS = [
    "evlive record --camera simulated --duration 1 -o take.aedat4",
    *(
        f"{EXPORT} --model {model} --scale {scale} -o {model}{scale}.mp4"
        for model in ("evtexture++", "efsr-net")
        for scale in (2, 4)
    ),
    f"{EXPORT} --scale 8 --best -o finest.mp4",
    f"{EXPORT} --fps 100 --layout side-by-side --labels -o pictures",
    f"{EXPORT} --hdr -o take.mcap",
    "evlive info take.mcap",
    "evlive take.aedat4 --duration 0.5",
    "evlive serve take.aedat4 --duration 0.5",
    "evlive doctor",
    "evlive-calibrate --help",
]


def check(scratch: Path) -> None:
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(scratch)}
    environment.pop("PYTHONPATH", None)

    def run(*words: str | Path, status: int = 0) -> str:
        done = subprocess.run(
            words, cwd=scratch, env=environment, capture_output=True, text=True, check=False
        )
        said = done.stdout + done.stderr
        if done.returncode != status:
            sys.exit(f"{' '.join(map(str, words))} ended with {done.returncode}:\n{said}")
        return said

    # From a copy, since setuptools would reuse whatever an earlier build left behind.
    left_out = shutil.ignore_patterns(".*", "build", "runs", "demo", "*.egg-info")
    source = shutil.copytree(ROOT, scratch / "source", ignore=left_out)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, source)
    venv.create(scratch / "venv", with_pip=True)
    programs = scratch / "venv/bin"
    run(programs / "pip", "install", "-c", ROOT / "constraints.txt", *scratch.glob("*.whl"))
    run(programs / "python", "-c", "import torch", status=1)
    for program, *words in map(str.split, COMMANDS):
        run(programs / program, *words)
    training = "train", "evtexture-live-x4", "--data", "pictures"
    if "evlive[train]" not in run(programs / "evlive-train", *training, status=1):
        sys.exit("evlive-train does not name the extra that it lacks")
    print("the wheel works")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        check(Path(folder))
