"""Lets a short piece of work finish before Ctrl-C takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def uninterrupted() -> Iterator[list[int]]:
    """Yields the signals that have come so far, for long work that can stop in its own way."""
    if threading.current_thread() is not threading.main_thread():  # no other is ever interrupted
        yield []
        return
    caught: list[int] = []
    handlers = {stop: signal.signal(stop, lambda sent, _: caught.append(sent)) for stop in STOPS}
    try:
        yield caught
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in caught:
            signal.raise_signal(number)
