"""Opens the camera that a user names."""

from evlive.cameras.base import LiveSource
from evlive.cameras.camera import ConnectedCamera
from evlive.cameras.davis import plugged_in
from evlive.cameras.settings import CameraSettings
from evlive.cameras.simulated import SimulatedCamera
from evlive.errors import EvliveError, Report, quiet

SIMULATED = "simulated"


def open_camera(
    wanted: str | None,
    settings: CameraSettings | None = None,
    report: Report = quiet,
    or_simulated: bool = False,
) -> LiveSource:
    """With no name: a DAVIS if one is plugged in, else the simulated camera if that will do."""
    simulated = wanted.lower() == SIMULATED if wanted else or_simulated and not plugged_in()
    camera = SimulatedCamera() if simulated else ConnectedCamera(wanted)
    if simulated and not wanted:
        report("no DAVIS is plugged in, so this is the simulated camera")
    try:
        camera.configure(settings or CameraSettings())
    except EvliveError as error:
        report(f"{error}; going on without")
    return camera
