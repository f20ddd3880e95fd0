"""Work that goes on beside the network."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec

Arguments = ParamSpec("Arguments")

WAITING_TASKS = 3  # Policy: beyond these, the caller waits. Nothing is dropped.


class Backlog:
    """A task's failure is raised in the caller. One thread keeps the tasks' order."""

    def __init__(self, threads: int = 1) -> None:
        self._pool = ThreadPoolExecutor(threads, "evlive-export")
        self._limit = threads + WAITING_TASKS
        self._tasks: deque[Future[None]] = deque()

    def add(
        self, task: Callable[Arguments, None], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> None:
        while self._tasks and (len(self._tasks) >= self._limit or self._tasks[0].done()):
            self._tasks.popleft().result()
        self._tasks.append(self._pool.submit(task, *args, **kwargs))

    def finish(self) -> None:
        while self._tasks:
            self._tasks.popleft().result()

    def close(self) -> None:
        """Drop what has not begun, and wait for the rest."""
        self._pool.shutdown(cancel_futures=True)
