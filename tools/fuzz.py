"""Damages a recording at random, and runs `info` and `export` on each copy under a memory cap.

python tools/fuzz.py RECORDING [CASES] [SEED]
"""

import os
import random
import resource
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import evlive.export.job  # noqa: F401  (once, and not in every child)
from evlive.cli.main import main
from evlive.recordings.aedat4.reader import AedatFile

MEMORY_CAP, SECONDS = 2 << 30, 60
CRASHED = 99


def damaged(data: bytes, starts: list[int], rng: random.Random) -> bytes:
    """Most of a file is pixels and events, so half of the flips aim at its structure."""
    copy = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        aimed = rng.choice(
            [
                rng.randrange(starts[0]),
                rng.choice(starts) + rng.randrange(-8, 96),
                -rng.randrange(1, 2000),
            ]
        )
        copy[rng.choice([aimed, rng.randrange(len(copy))]) % len(copy)] ^= rng.randrange(1, 256)
    if rng.random() < 0.3:
        copy[rng.randrange(len(copy)) :] = bytes(rng.choice([0, 4096]))
    return bytes(copy)


def try_case(path: Path, output: Path) -> int:
    """Return the exit status of a child process, negative for a signal."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.alarm(SECONDS)
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    try:
        main(["info", str(path)])
        os._exit(
            main(
                [
                    "export",
                    str(path),
                    "-o",
                    str(output),
                    "--overwrite",
                    "--model",
                    "bicubic",
                    "--scale",
                    "2",
                ]
            )
        )
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
        os._exit(CRASHED)


def fuzz(source: Path, cases: int = 500, seed: int = 0) -> Counter[int]:
    data, rng, statuses = source.read_bytes(), random.Random(seed), Counter[int]()
    with AedatFile(source) as file:
        starts = file.entries["offset"].tolist()
    with TemporaryDirectory() as scratch:
        for _ in range(cases):
            Path(scratch, "case").write_bytes(damaged(data, starts, rng))
            statuses[
                try_case(
                    Path(scratch, "case"),
                    Path(scratch, rng.choice(["out", "out.aedat4", "out.mp4"])),
                )
            ] += 1
    return statuses


if __name__ == "__main__":
    found = fuzz(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    print(f"{found.pop(0, 0)} exported, {found.pop(1, 0)} refused, other statuses: {dict(found)}")
    sys.exit(bool(found))
