"""How failures and messages reach users: one line each."""

import importlib
import re
from collections.abc import Callable
from functools import cache
from types import ModuleType

Report = Callable[[str], None]  # takes a line for the user

# How the system, the loader, Python's threads, OpenCV, OpenVINO and C++ say it.
_NO_MEMORY = re.compile(
    "cannot allocate memory|failed to map segment|can't start new thread|insufficient memory"
    "|failed to allocate|can't alloc|bad_alloc",
    re.IGNORECASE,
)


def quiet(_: str) -> None:
    """The report that nobody reads."""


def once(report: Report) -> Report:
    """Return a report that passes each line on only the first time."""
    return cache(report)


class EvliveError(Exception):
    """A failure whose message is one line that names the cause and the way out."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a package that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise EvliveError(
            f"{error.name} is not installed; get it with: pip install 'evlive[{extra}]'"
        ) from error


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def one_line(error: BaseException) -> str:
    """Return the line of an exception that tells a user the most."""
    if is_out_of_memory(error):
        return "out of memory; close other programs, or choose a smaller --scale or --size"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # Native libraries put a signature first and a stack trace last.
    lines = [
        line.strip() for line in str(error).partition("Stacktrace:")[0].splitlines() if line.strip()
    ]
    if isinstance(error, EvliveError):
        return " ".join(lines)
    return lines[-1] if lines else type(error).__name__
