"""Makes the docs' pictures from the running viewer: xvfb-run python tools/screenshot.py"""

import time
from collections.abc import Callable
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PyQt6.QtCore import QEventLoop, QSettings, QTimer
from PyQt6.QtWidgets import QApplication

from evlive.cameras.simulated import SimulatedCamera
from evlive.figures.crop import Crop
from evlive.packets import Frame
from evlive.recordings.aedat4.writer import AedatWriter, camera_streams
from evlive.simulator.chart import LOOP_FRAMES
from evlive.viewer.display_state import WIPE
from evlive.viewer.qt.main_window import MainWindow
from evlive.viewer.qt.theme import DARK, LIGHT
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.session import Session

DOCS = Path(__file__).resolve().parents[1] / "docs"
WINDOW = 1280, 720
BLURRED_FRAME = 24
DETAIL = Crop(0, 22, 262, 238)
FINE_PRINT = 66, 108


def film(path: Path) -> None:
    """One loop of the simulated camera, so that the same frame can be shown every time."""
    with SimulatedCamera() as camera:
        packets = (each for each in camera.packets() if isinstance(each, Frame | np.ndarray))
        with AedatWriter(path, camera_streams(camera.info.camera, camera.info.size)) as writer:
            for packet in islice(packets, 2 * LOOP_FRAMES):
                writer.write(packet)


def wait_until(condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    loop = QEventLoop()
    while True:
        QTimer.singleShot(250, loop.quit)
        loop.exec()
        if condition():
            return
        if time.monotonic() > deadline:
            raise TimeoutError("the viewer showed no picture")


def shoot(path: Path) -> None:
    session = Session(RenderRequest(Origin(path), playing=False, position=Fraction(BLURRED_FRAME)))
    window = MainWindow(session)
    display = session.display

    def save(name: str, theme: str) -> None:
        window.commands[theme.lower()].trigger()
        wait_until(lambda: session.pipeline.is_settled)
        display.viewport.show(DETAIL)
        wait_until(lambda: True)
        window.grab().save(str(DOCS / name))

    try:
        window.resize(*WINDOW)
        window.show()
        window.settings_panel.hide()
        save("viewer.png", DARK)
        window.settings_panel.show()
        display.layout = WIPE
        display.loupe.toggle()
        display.loupe.place = FINE_PRINT
        display.loupe.is_pinned = True
        save("viewer-loupe.png", LIGHT)
    finally:
        window.close()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, scratch)
        application = QApplication([])
        film(recording := Path(scratch, "simulated.aedat4"))
        shoot(recording)
