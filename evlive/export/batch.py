"""Many recordings, one after the other or in several processes. A failure stops no other."""

import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

from evlive.backends.cpu import core_count, limit_cores
from evlive.errors import EvliveError, Report, once, one_line
from evlive.export.exporter import Exporter, ExportRequest
from evlive.export.job import Job, Steps
from evlive.export.targets import Target
from evlive.files.signals import STOPS, uninterrupted

STOP_SECONDS = 10  # for workers to clear up. One that is killed leaves its staging folder.

Task = tuple[Path, Target]


@dataclass(frozen=True)
class Outcome:
    line: str
    failed: bool = False


Outcomes = Generator[Outcome, None, None]


def export_in_turn(exporter: Exporter, tasks: Sequence[Task]) -> Outcomes:
    exporter.load()  # a model that cannot run fails once, not for every input
    return (_attempt(exporter, task) for task in tasks)


def export_in_processes(
    request: ExportRequest, tasks: Sequence[Task], jobs: int, report: Report
) -> Outcomes:
    """Closing the iterator cancels the exports that are under way. Call it on the main thread."""
    report = once(report)  # each worker says the same of the model
    waiting = deque(tasks)
    jobs = min(jobs, len(tasks))
    workers: list[_Worker] = []
    try:
        for number in range(jobs):
            cores = max((core_count() + number) // jobs, 1)  # these add up to all of them
            workers.append(_Worker(request, cores))
            workers[-1].give(waiting.popleft())
        while busy := [each for each in workers if each.task]:
            ready = wait([each.pipe for each in busy])
            for worker in (each for each in busy if each.pipe in ready):
                message = worker.receive()
                if isinstance(message, EvliveError):
                    raise message
                if isinstance(message, str):
                    report(message)
                    continue
                if waiting:
                    worker.give(waiting.popleft())
                yield message
    finally:
        with uninterrupted():
            for worker in workers:
                worker.pipe.close()
            deadline = time.monotonic() + STOP_SECONDS
            for worker in workers:
                worker.end(deadline)


def _attempt(exporter: Exporter, task: Task) -> Outcome:
    path, target = task
    try:
        return Outcome(exporter.export_unless_done(path, target))
    except Exception as error:  # whatever one recording provokes, the rest go on
        line = one_line(error)
        is_named = path.name in line or str(target.path) in line
        return Outcome(line if is_named else f"{path}: {line}", failed=True)


class _Worker:
    """A process that exports what it is given, and stops as soon as its pipe is closed.

    A pool would not do: it fails every task when one process dies, and cannot cancel one.
    """

    def __init__(self, request: ExportRequest, cores: int) -> None:
        self._arguments = request, cores
        self.task: Task | None = None
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # no back end survives a fork
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, *self._arguments))
        # A terminal sends Ctrl-C to every process. The worker inherits that it is ignored.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
            theirs.close()

    def give(self, task: Task) -> None:
        if not self._process.is_alive():
            self.pipe.close()
            self._start()
        self.task = task
        with suppress(ConnectionError):  # `receive` finds out why
            self.pipe.send(task)

    def receive(self) -> str | Outcome | EvliveError:
        """Return a line for the user, the task's outcome, or why no task can succeed."""
        assert self.task
        try:
            message = self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            message = Outcome(
                f"{self.task[0]}: its process died with status {self._process.exitcode}; "
                "if memory ran out, lower --jobs",
                failed=True,
            )
        if isinstance(message, Outcome):
            self.task = None
        return message

    def end(self, deadline: float) -> None:
        self._process.join(max(deadline - time.monotonic(), 0))
        self._process.kill()
        self._process.join()


def _work(pipe: Connection, request: ExportRequest, cores: int) -> None:
    def until_closed(_: Job, steps: Steps) -> Steps:
        for step in steps:
            if pipe.poll():
                raise EOFError
            yield step

    for stop in STOPS:  # the parent decides
        signal.signal(stop, signal.SIG_IGN)
    limit_cores(cores)
    os.environ.setdefault("OMP_NUM_THREADS", str(cores))  # for torch, in a user's method
    exporter = Exporter(request, pipe.send, until_closed, progress=lambda _: None)
    with suppress(EOFError, ConnectionError):
        try:
            exporter.load()
        except (EvliveError, OSError) as error:
            pipe.send(EvliveError(one_line(error)))
            pipe.recv()  # the task, which would otherwise break the pipe before the error is read
            return
        while True:
            pipe.send(_attempt(exporter, pipe.recv()))
