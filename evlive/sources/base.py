"""What all sources offer. A source owns no thread."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from evlive.sources.settings import CameraSettings
from evlive.stream import Packet, Size


@dataclass(frozen=True)
class SourceInfo:
    label: str  # for people
    camera: str  # as DV names it, such as DAVIS346_00000391
    size: Size  # of the sensor

    @property
    def serial(self) -> str:
        return self.camera.rpartition("_")[2]


class Source(ABC):
    info: SourceInfo

    @abstractmethod
    def packets(self) -> Iterator[Packet | None]:
        """Never waits: None says that nothing has come yet, and that the caller may sleep."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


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
