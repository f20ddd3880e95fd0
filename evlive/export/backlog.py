"""Work that goes on beside the network."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import ParamSpec

Arguments = ParamSpec("Arguments")

WAITING_TASKS = 3  # Policy: beyond these, the caller waits. Nothing is dropped.


class Backlog:
    """A task's failure is raised in the caller. One thread keeps the tasks' order."""

    def __init__(self, threads: int = 1) -> None:
        self._pool = ThreadPoolExecutor(threads, "evlive-export")
        self._limit = threads + WAITING_TASKS
        self._tasks: deque[Future[None]] = deque()
        self._has_failed = False

    def add(
        self, task: Callable[Arguments, None], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> None:
        while self._tasks and (len(self._tasks) >= self._limit or self._tasks[0].done()):
            self._tasks.popleft().result()
        self._tasks.append(self._pool.submit(self._attempt, partial(task, *args, **kwargs)))

    def finish(self) -> None:
        while self._tasks:
            self._tasks.popleft().result()

    def close(self) -> None:
        """Drop what has not begun, and wait for the rest."""
        self._pool.shutdown(cancel_futures=True)

    def _attempt(self, task: Callable[[], None]) -> None:
        if self._has_failed:  # FFmpeg crashes if it is given more after an error
            return
        try:
            task()
        except BaseException:
            self._has_failed = True
            raise
