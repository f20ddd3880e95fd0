"""Makes the README's picture from the running viewer: xvfb-run python tools/screenshot.py"""

from pathlib import Path
from tempfile import TemporaryDirectory

from PyQt6.QtCore import QRectF, QSettings
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from evlive.gui.window import MainWindow
from evlive.simulator.chart import LOOP_FRAMES
from evlive.viewer.messages import Origin, Wish
from evlive.viewer.session import Session

PICTURE = Path(__file__).resolve().parents[1] / "docs/viewer.png"
DETAIL = QRectF(10, 30, 190, 150)  # sensor pixels


def main() -> None:
    application, session = QApplication([]), Session(Wish(Origin(camera="simulated")))
    window = MainWindow(session)
    window.show()
    # The first loop is still being filmed; the second shows the true frame rate.
    while session.summary()["frames_in"] < 2 * LOOP_FRAMES - 2:
        QTest.qWait(5)  # type: ignore[call-arg, arg-type]
    for pane in window.compare.panes:
        pane.box.setRange(DETAIL, padding=0)
    window.grab().save(str(PICTURE))
    window.close()
    application.quit()


if __name__ == "__main__":
    with TemporaryDirectory() as defaults:
        QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, defaults)
        main()
