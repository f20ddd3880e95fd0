"""Runs the window until it is closed."""

import signal
import sys
import time
from types import TracebackType

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QApplication

from evlive.errors import one_line
from evlive.viewer.qt.main_window import MainWindow
from evlive.viewer.session import Session

WATCH_MS = 20


def run_window(session: Session, seconds: float | None) -> None:
    """`seconds` count from when the back end is ready."""
    application = QApplication.instance() or QApplication(["evlive"])
    window = MainWindow(session)
    pipeline = session.pipeline

    def show_error(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        session.messages.report(f"something went wrong: {one_line(error)}", "error")

    def watch() -> None:
        over = seconds and pipeline.ready_at and time.monotonic() - pipeline.ready_at >= seconds
        if over or pipeline.start_failure or interrupts:
            timer.stop()
            window.close()
            application.quit()

    interrupts: list[int] = []
    # Without a hook, Qt aborts on an exception in a slot.
    hook, sys.excepthook = sys.excepthook, show_error
    handlers = {
        each: signal.signal(each, lambda number, _: interrupts.append(number))
        for each in (signal.SIGINT, signal.SIGTERM)
    }
    timer = QTimer()
    timer.timeout.connect(watch)
    timer.start(WATCH_MS)
    try:
        window.show()
        application.exec()
    finally:
        sys.excepthook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
