"""Tells whether Qt can open a window. It aborts the process if it tries and cannot."""

import os
import subprocess
import sys

from evlive.errors import EvliveError

QT_PACKAGES = (
    "libegl1 libgl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon-x11-0 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-xkb1 fonts-dejavu-core"
)
_PROBE = "from PyQt6.QtGui import QGuiApplication as App; print(App([]).platformName())"


def check_display() -> str:
    """Return the name of Qt's platform, having tried it in another process."""
    named = [os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")]
    if sys.platform == "linux" and not any(named):
        raise EvliveError(
            "there is no display; use `evlive export` to write files instead, "
            "or connect with ssh -X"
        )
    probe = subprocess.run(
        [sys.executable, "-c", _PROBE], capture_output=True, text=True, check=False
    )
    if not probe.returncode:
        return probe.stdout.strip()
    if (
        "could not connect to display" in probe.stderr
        or "Failed to create wl_display" in probe.stderr
    ):
        raise EvliveError(
            f"the display {named[0] or named[1] or ''} does not answer; check DISPLAY, "
            "or use `evlive export`"
        )
    if "No module named" in probe.stderr:
        raise EvliveError("PyQt6 is not installed; get it with: pip install PyQt6")
    raise EvliveError(
        f"Qt cannot open a window; on Debian or Ubuntu run: sudo apt-get install {QT_PACKAGES}"
    )
