"""What all cameras offer."""

from abc import abstractmethod

from evlive.cameras.settings import CameraSettings
from evlive.source import Source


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
