"""Calls the three programs as a user would."""

import subprocess
import sys
import time
from dataclasses import dataclass

from tests.support.files import ROOT

WITH_STAND_IN = (
    "import runpy, dv_processing; from tests.support.davis import Davis, Hardware;"
    "dv_processing.io.camera.DAVIS = Davis; Davis.desk = [Hardware()];"
    "runpy.run_path('app.py', run_name='__main__')"
)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def ok(self):
        assert self.status == 0, self.err
        return self

    def refused(self, *words, status=1):
        """One line that names the cause."""
        assert self.status == status, self.err
        assert len(self.err.splitlines()) == 1, self.err
        assert all(word in self.err for word in words), self.err


def caller(main, capture):
    def call(*arguments):
        capture.readouterr()
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capture.readouterr())

    return call


def start(*arguments, stand_in=False, **options):
    """Start app.py in a process of its own."""
    program = ["-c", WITH_STAND_IN] if stand_in else ["app.py"]
    return python(*program, *arguments, **options)


def python(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT}
    return subprocess.Popen([sys.executable, *map(str, arguments)], **pipes | options)


def finish(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    return Outcome(process.returncode, out, err)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
