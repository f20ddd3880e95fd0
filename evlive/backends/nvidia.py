"""The NVIDIA driver and its cards, and what to install for them.

`make` runs this before anything is installed, so it uses the standard library only.
"""

import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from evlive.errors import EvliveError

OLDEST_DRIVER = {13: 580, 12: 535}  # for each generation of CUDA
# What NVIDIA's own plug-in asks for TensorRT-RTX. An older driver is tried, but not advised.
ADVISED_DRIVER = {13: "590.48", 12: "575.57"}
TURING = 7, 5  # TensorRT runs on no card before it
RTX_CAPABILITIES = {TURING, (8, 0), (8, 6), (8, 9), (12, 0), (12, 1)}
ANSWER_SECONDS = 30


class NoDriverError(EvliveError):
    pass


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]


@dataclass(frozen=True)
class Driver:
    version: str
    card: Gpu  # of several, the newest

    @property
    def cuda(self) -> int:
        """The newest generation of CUDA that it runs."""
        return _cuda_of(self.version)

    @property
    def extra(self) -> str:
        """Which of evlive's extras brings the fastest back end for the card."""
        if self.card.capability < TURING:
            return "train"
        if self.card.capability in RTX_CAPABILITIES:
            return "gpu" if self._is_at_least(ADVISED_DRIVER[13]) else "gpu-cu12"
        return "tensorrt" if self.cuda == 13 else "tensorrt-cu12"

    def describe(self) -> str:
        text = f"{self.card.name}, driver {self.version}"
        if self.cuda < 13:
            text += f", which runs CUDA {self.cuda} (CUDA 13 needs {OLDEST_DRIVER[13]})"
        text += f"; its extra is [{self.extra}]"
        if self.extra == "gpu-cu12" and not self._is_at_least(ADVISED_DRIVER[12]):
            return f"{text}, which may need driver {ADVISED_DRIVER[12]} or newer"
        return text

    def _is_at_least(self, version: str) -> bool:
        return version_numbers(self.version) >= version_numbers(version)

    def require_cuda(self, generation: int, library: str, instead: str) -> None:
        if generation > self.cuda:
            needed = (
                f"driver {OLDEST_DRIVER[generation]}"
                if generation in OLDEST_DRIVER
                else "a newer driver"
            )
            raise EvliveError(
                f"the installed {library} is for CUDA {generation}, which needs {needed}, and this "
                f"one is {self.version}; update the driver, or install {instead}"
            )


@cache
def find_driver() -> Driver:
    """Raises an EvliveError that names the cure, unless there is a driver that evlive can use."""
    ((version,), *_) = _ask("driver_version")
    _cuda_of(version)  # older ones do not know the next question
    cards = [Gpu(name, _capability(text)) for name, text in _ask("name", "compute_cap")]
    return Driver(version, max(cards, key=lambda card: card.capability))


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _ask(*fields: str) -> list[list[str]]:
    """Return a row for each card."""
    query = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"]
    try:
        answer = subprocess.check_output(
            query, text=True, stderr=subprocess.PIPE, timeout=ANSWER_SECONDS
        )
    except FileNotFoundError:
        raise NoDriverError("no NVIDIA driver is installed") from None
    except (OSError, subprocess.SubprocessError):
        answer = ""
    rows = [line.rsplit(", ", len(fields) - 1) for line in answer.strip().splitlines()]
    if not rows or not all(row[-1][:1].isdigit() for row in rows):
        raise EvliveError(
            "the NVIDIA driver does not answer; restart the machine, or install the driver again"
        )
    return rows


def _cuda_of(version: str) -> int:
    for generation, oldest in OLDEST_DRIVER.items():
        if version_numbers(version)[0] >= oldest:
            return generation
    raise EvliveError(
        f"the NVIDIA driver {version} is too old; install {ADVISED_DRIVER[13]} or newer "
        f"({ADVISED_DRIVER[12]} will do with the CUDA 12 extras)"
    )


def _capability(text: str) -> tuple[int, int]:
    major, minor = text.split(".")
    return int(major), int(minor)


if __name__ == "__main__":
    with suppress(EvliveError):
        print(find_driver().extra)
