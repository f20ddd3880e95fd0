"""Plugs a camera in for a program that runs in a process of its own.

Where ../shared has a mock of libusb and there is a compiler, the real dv-processing drives that
mock. Elsewhere the stand-in acts out the same MOCK_ variables.
"""

import os
import shutil
import subprocess
import sys

import dv_processing as dv

from tests.support import davis
from tests.support.files import SHARED

MOCK_SOURCE = SHARED / "tools/mock_davis.cpp"
ERRORS = {
    "MOCK_DENY": davis.DENIED_ERROR,
    "MOCK_CLAIMED": davis.BUSY_ERROR,
    "MOCK_FW": davis.FIRMWARE_ERROR,
}


def build_mock(folder):
    """Return the library to preload, or None."""
    if not (sys.platform == "linux" and MOCK_SOURCE.exists() and shutil.which("g++")):
        return None
    library = folder / "mock_davis.so"
    subprocess.run(["g++", "-O2", "-shared", "-fPIC", MOCK_SOURCE, "-o", library], check=True)
    return library


def plug_in_stand_in():
    hardware = davis.Hardware(
        model="DAVIS240C" if os.environ.get("MOCK_CHIP") == "2" else "DAVIS346",
        serial="00000391",
        error=next((error for name, error in ERRORS.items() if name in os.environ), ""),
    )
    dv.io.camera.DAVIS = davis.Davis
    davis.Davis.desk = [hardware]


def make_happen(mishap):
    """The mock looks at these variables all the time; they are seconds since it was opened."""
    os.environ[f"MOCK_{mishap}"] = "0"
    for hardware in davis.Davis.desk:
        hardware.plugged = mishap != "UNPLUG"
        hardware.zero_us += mishap == "RESET"
