"""What the API's entry points share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any

from evlive.config import Config
from evlive.errors import EvliveError, one_line

Name = str | PathLike[str]

log = logging.getLogger("evlive")


def config_of(caller: str, names: Sequence[str], /, **keywords: Any) -> Config:
    """`names` are the options that the calling function takes."""
    for name in keywords.keys() - names:
        raise TypeError(f"{caller}() has no keyword {name!r}; it takes {', '.join(names)}")
    return Config(**keywords)


@contextmanager
def file_failures() -> Iterator[None]:
    """Callers need to catch only EvliveError."""
    try:
        yield
    except OSError as error:
        raise EvliveError(one_line(error)) from error
