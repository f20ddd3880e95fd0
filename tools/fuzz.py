"""Damages recordings at random, and runs `info` and `export` on each copy under a memory cap.

python -m tools.fuzz [--cases N] [--seed N] [RECORDING or FORMAT ...]

A FORMAT is one that the tests can write, and by default all of them are tried.
"""

import argparse
import gc
import importlib
import os
import random
import resource
import shutil
import signal
import sys
import traceback
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from evlive.cli.main import main
from evlive.recordings.formats import open_reader

FORMATS = importlib.import_module("tests.support.formats")
MEMORY_CAP = 2 << 30
PROCESSOR_SECONDS = 20
SECONDS = 600
CRASHED = 99
SIZE = 24, 16  # so small that much of a file is its structure


def damaged(data: bytes, starts: list[int], rng: random.Random) -> bytes:
    """Most of a file is pixels and events, so half of the flips aim at its structure."""
    copy = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        near_a_packet = rng.choice(starts) + rng.randrange(-8, 96)
        aimed = rng.choice([rng.randrange(4096), near_a_packet, -rng.randrange(1, 2000)])
        copy[rng.choice([aimed, rng.randrange(len(copy))]) % len(copy)] ^= rng.randrange(1, 256)
    if rng.random() < 0.3:
        copy[rng.randrange(len(copy)) :] = bytes(rng.choice([0, 4096]))
    return bytes(copy)


def use(path: Path, output: Path) -> int:
    options = "--overwrite", "--model", "bicubic", "--scale", "2"
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        main(["info", str(path)])
        return main(["export", str(path), "-o", str(output), *options])


def try_case(path: Path, output: Path) -> int:
    """Return the exit status of a child process, negative for a signal."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))
    signal.alarm(SECONDS)
    try:
        os._exit(use(path, output))
    except BaseException:
        traceback.print_exc()
        os._exit(CRASHED)


def fuzz(source: Path, cases: int, seed: int, scratch: Path) -> Counter[int]:
    """A case that ends badly is kept in the current folder."""
    rng, statuses, case = random.Random(seed), Counter[int](), scratch / "case"
    outputs = [scratch / name for name in ("out", "out.aedat4", "out.mp4")]
    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, case)
    with open_reader(case) as reader:
        starts = reader.contents.entries["offset"].tolist()
    files = sorted(each for each in case.rglob("*") if each.is_file()) or [case]
    weights = [each.stat().st_size ** 0.5 for each in files]
    for output in outputs:  # so that its modules are loaded once, and not in every child
        use(case, output)
    gc.freeze()
    for number in range(cases):
        (target,) = rng.choices(files, weights)
        whole = target.read_bytes()
        target.write_bytes(damaged(whole, starts, rng))
        status = try_case(case, rng.choice(outputs))
        if status not in (0, 1):
            shutil.copyfile(target, f"fuzz-{source.name}-{seed}-{number}{target.suffix}")
        statuses[status] += 1
        target.write_bytes(whole)
    return statuses


def run() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=FORMATS.WRITERS)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    failed = False
    for name in options.sources:
        with TemporaryDirectory() as scratch:
            source = Path(name)
            if name in FORMATS.WRITERS:
                source = FORMATS.WRITERS[name](Path(scratch, name), FORMATS.take(4, SIZE), SIZE)
            found = fuzz(source, options.cases, options.seed, Path(scratch))
        exported, refused = found.pop(0, 0), found.pop(1, 0)
        print(f"{name}: {exported} exported, {refused} refused, other: {dict(found)}", flush=True)
        failed |= bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(run())
