"""What all sources offer. A source owns no thread."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from evlive.packets import Packet, Size

if TYPE_CHECKING:
    from evlive.calibration_files.lens import Lens


@dataclass(frozen=True)
class SourceInfo:
    label: str  # for people
    camera: str  # as DV names it, such as DAVIS346_00000391
    size: Size  # of the sensor
    lens: "Lens | None" = None  # where a recording carries one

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
