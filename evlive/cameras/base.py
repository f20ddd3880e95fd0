"""What all cameras offer."""

from abc import abstractmethod

from evlive.cameras.settings import CameraSettings
from evlive.engine.methods.pace import CameraPace
from evlive.source import Source

SHORTEST_INTERVAL_MS = 25  # a DAVIS gives up to 40 frames a second


class LiveSource(Source):
    """Runs in real time and without end, and cannot be sought."""

    settings = CameraSettings()  # those that the user has changed

    @abstractmethod
    def current_settings(self) -> CameraSettings:
        """Return what the camera runs with, as far as it can tell."""

    @abstractmethod
    def configure(self, settings: CameraSettings) -> None:
        """Change those settings that are not None.

        A refusal is an EvliveError, and the stream goes on.
        """

    def pace(self) -> CameraPace:
        """The fastest that frames can come with the present settings."""
        settings = self.current_settings()
        floors_ms = SHORTEST_INTERVAL_MS, settings.frame_interval_ms or 0, settings.exposure_ms or 0
        return CameraPace(self.info.size, round(1000 * max(floors_ms)))
