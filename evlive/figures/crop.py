"""The same part of the scene, from pictures of any scale."""

from dataclasses import dataclass

from evlive.errors import EvliveError
from evlive.packets import Array, Size


@dataclass(frozen=True)
class Crop:
    """In pixels of the measured frame, from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    def check(self, frame_size: Size) -> None:
        width, height = frame_size
        across = 0 <= self.x < self.x + self.width <= width
        down = 0 <= self.y < self.y + self.height <= height
        if not (across and down):
            raise EvliveError(
                f"the crop {self} does not lie in the frame of {width}x{height}; "
                "give X,Y,WIDTH,HEIGHT in the sensor's pixels"
            )

    def of(self, image: Array, frame_size: Size) -> Array:
        """`image` shows a frame of that size at any whole scale. Returns a view."""
        self.check(frame_size)
        scale = image.shape[1] // frame_size[0]
        rows = slice(self.y * scale, (self.y + self.height) * scale)
        columns = slice(self.x * scale, (self.x + self.width) * scale)
        return image[rows, columns]

    def __str__(self) -> str:
        return f"{self.x},{self.y},{self.width},{self.height}"
