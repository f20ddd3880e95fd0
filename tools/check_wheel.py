"""Builds the wheel, installs it plainly outside the checkout, and uses all three programs."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]


def check(scratch: Path) -> None:
    def run(*words: str | Path, status: int = 0) -> str:
        done = subprocess.run(words, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode != status:
            sys.exit(
                f"{' '.join(map(str, words))} ended with "
                f"{done.returncode}:\n{done.stdout}{done.stderr}"
            )
        return done.stdout + done.stderr

    # From a copy, since setuptools would reuse whatever an earlier build left behind.
    left_out = shutil.ignore_patterns(".*", "build", "runs", "demo", "*.egg-info")
    run(
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--outdir",
        scratch,
        shutil.copytree(ROOT, scratch / "source", ignore=left_out),
    )
    venv.create(scratch / "venv", with_pip=True)
    programs = scratch / "venv/bin"
    run(programs / "pip", "install", "-c", ROOT / "constraints.txt", *scratch.glob("*.whl"))
    run(programs / "python", "-c", "import torch", status=1)
    run(
        programs / "evlive",
        "record",
        "--camera",
        "simulated",
        "--duration",
        "1",
        "-o",
        "take.aedat4",
    )
    for model in "evtexture++", "efsr-net":
        for scale in "2", "4":
            run(
                programs / "evlive",
                "export",
                "take.aedat4",
                "--duration",
                "0.1",
                "--model",
                model,
                "--scale",
                scale,
                "-o",
                f"{model}{scale}.mp4",
            )
    run(programs / "evlive-calibrate", "--help")
    if "evlive[train]" not in run(
        programs / "evlive-train", "train", "evtexture-live-x4", status=1
    ):
        sys.exit("evlive-train does not name the extra that it lacks")
    print("the wheel works")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        check(Path(folder))
