"""Which inputs a model takes, and how they are made."""

from dataclasses import dataclass
from typing import Literal, get_args

from evlive.packets import Array, Size

FLOW_STRIDE = 2  # flow has one vector for each block of this many pixels a side
EXPOSURE_BINS = 6
# Beside a deblurred frame: how the measured frame, the double integral and the mean along the paths
# differ from it, how well the paths fit, and how long they are.
DEBLURRING_PLANES = 5
DEBLURRING_GAIN = 8.0  # brings those differences near unit size
# EFSR-Net's 5,000 events a channel were chosen for 320x240.
STACK_EVENTS_PER_PIXEL = 5000 / (320 * 240)

CleaningStep = Literal["flicker", "hot clusters", "pattern"]
ALL_CLEANING: tuple[CleaningStep, ...] = get_args(CleaningStep)

Tensors = dict[str, Array]  # float32, (channels, height, width)


@dataclass(frozen=True)
class EventRecipe:
    colours: int = 1
    multiple: int = 4  # inputs are padded to a multiple of this
    voxel_bins: int = 0
    # "percentile" is EvTexture++'s; "contrast" scales counts to changes in log intensity.
    normalisation: Literal["contrast", "percentile"] = "contrast"
    stack_channels: int = 0
    exposure_bins: bool = False
    flow: Literal["none", "fast", "fine"] = "none"
    sharpen: bool = False  # one number from 0 to 1: how much of the lens's blur to remove
    cleaning: tuple[CleaningStep, ...] = ()  # what was removed from its inputs in training
    deblurring: bool = False  # `frame` is deblurred, and this input tells how

    def padded(self, size: Size) -> Size:
        width, height = (side + -side % self.multiple for side in size)
        return width, height

    def events_per_stack_channel(self, size: Size) -> int:
        return max(round(STACK_EVENTS_PER_PIXEL * size[0] * size[1]), 1)

    def event_count(self, size: Size) -> int:
        """Return how many events a window should hold at least."""
        return self.stack_channels * self.events_per_stack_channel(size)

    def shapes(self, size: Size) -> dict[str, tuple[int, int, int]]:
        """Return each input's channels, height and width for frames of a size."""
        width, height = self.padded(size)
        channels = {
            "frame": self.colours,
            "voxels": self.voxel_bins,
            "stack": self.stack_channels,
            "exposure": EXPOSURE_BINS * self.exposure_bins,
            "deblurring": DEBLURRING_PLANES * self.deblurring,
        }
        shapes = {name: (count, height, width) for name, count in channels.items() if count}
        if self.flow != "none":
            shapes["flow"] = shapes["smear"] = 2, height // FLOW_STRIDE, width // FLOW_STRIDE
        if self.sharpen:
            shapes["sharpen"] = 1, 1, 1
        return shapes
