"""Makes the README's picture from the running viewer: xvfb-run python tools/screenshot.py"""

from pathlib import Path
from tempfile import TemporaryDirectory

from PyQt6.QtCore import QRectF, QSettings
from PyQt6.QtWidgets import QApplication

from evlive.simulator.chart import LOOP_FRAMES
from evlive.viewer.messages import Origin, Shown, Wish
from evlive.viewer.qt.main_window import MainWindow
from evlive.viewer.session import Session

PICTURE = Path(__file__).resolve().parents[1] / "docs/viewer.png"
DETAIL = QRectF(8, 62, 205, 175)  # sensor pixels


def main() -> None:
    application, session = QApplication([]), Session(Wish(Origin(camera="simulated")))
    window = MainWindow(session)
    window.show()

    def shoot(shown: Shown) -> None:
        if session.summary()["frames_in"] >= 2 * LOOP_FRAMES - 1:  # the label is at its fastest
            window.compare.painted.disconnect(shoot)
            for pane in window.compare.panes:
                pane.box.setRange(DETAIL, padding=0)
            application.exit()

    window.compare.painted.connect(shoot)
    application.exec()
    window.grab().save(str(PICTURE))
    window.close()


if __name__ == "__main__":
    with TemporaryDirectory() as defaults:
        QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, defaults)
        main()
