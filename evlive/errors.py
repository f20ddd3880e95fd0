"""How failures and remarks reach users: one line each."""

import importlib
from collections.abc import Callable
from types import ModuleType

Report = Callable[[str], None]  # takes a line for the user


def quiet(_: str) -> None:
    """The report that nobody reads."""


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


def one_line(error: BaseException) -> str:
    """Return the line of an exception that tells a user the most."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # Native libraries put a signature first and a stack trace last.
    lines = [
        line.strip() for line in str(error).partition("Stacktrace:")[0].splitlines() if line.strip()
    ]
    if isinstance(error, EvliveError):
        return " ".join(lines)
    return lines[-1] if lines else type(error).__name__
