"""The arithmetic between the network's layers.

It works on rows, (batch, channels, cells), with a cell's four blocks as four channels. OpenVINO
then resizes little and seldom changes a layout, which makes the graph several times as fast.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.engine.interpolation.guesses import CELL

BLOCKS = 4
# In squared log intensity a pixel, for each size of area. Flat areas keep their motion.
DAMPING = 1e-4, 2e-5, 4e-6
AREAS = len(DAMPING)


class Vectors(NamedTuple):
    """Two vectors a cell, in pixels: each of `x` and `y` has two channels."""

    x: Tensor
    y: Tensor

    def towards(self, other: "Vectors", fractions: Tensor) -> "Vectors":
        return Vectors(
            self.x + fractions * (other.x - self.x), self.y + fractions * (other.y - self.y)
        )

    def less(self, other: "Vectors") -> "Vectors":
        return Vectors(self.x - other.x, self.y - other.y)

    def detached(self) -> "Vectors":
        return Vectors(self.x.detach(), self.y.detach())

    def lengths(self) -> Tensor:
        """Squashed for a layer to read, keeping tenths of a pixel apart."""
        x, y = self.detached()
        return squashed((x * x + y * y).sqrt(), 0.7)


class Grid(NamedTuple):
    """The cells of a frame, or its blocks, whose quarters are then pixels."""

    height: int
    width: int
    side: int = CELL  # in pixels

    def planes(self, *rows: Tensor) -> Tensor:
        joined = torch.cat(rows, 1)
        planes = joined.view(joined.shape[0], -1, self.height, self.width)
        return planes.contiguous(memory_format=torch.channels_last)

    def unfolded(self, rows: Tensor) -> Tensor:
        """Make a plane of twice the resolution from every four channels."""
        return F.pixel_shuffle(rows.reshape(rows.shape[0], -1, self.height, self.width), 2)

    def look_up(self, planes: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Sample planes of any resolution at offsets from each block. Each gives four channels."""
        across = torch.arange(2 * self.width, device=x.device) + 0.5
        down = torch.arange(2 * self.height, device=x.device) + 0.5
        centres = torch.stack(
            torch.meshgrid(down / self.height, across / self.width, indexing="ij")[::-1]
        )
        blocks = F.pixel_unshuffle(centres[None] - 1, 2).view(2, BLOCKS, -1).permute(1, 2, 0)
        offsets = torch.stack(
            [x * (2 / self.side / self.width), y * (2 / self.side / self.height)], 3
        )
        places = (offsets.flatten(2)[:, None] + blocks.flatten(1)).view(x.shape[0], BLOCKS, -1, 2)
        return F.grid_sample(planes, places, padding_mode="border", align_corners=False).flatten(
            1, 2
        )

    def warped(self, early: Tensor, late: Tensor, flows: Vectors) -> tuple[Tensor, Tensor]:
        first = self.look_up(early, flows.x[:, :1], flows.y[:, :1])
        return first, self.look_up(late, flows.x[:, 1:], flows.y[:, 1:])

    def best_motions(self, sums: Tensor, motion: Vectors) -> list[tuple[Vectors, Tensor]]:
        """Solve the Lucas-Kanade equations over 12, 24 and 88 pixels; also say how firm each is.

        `sums` has two channels each of dx dx, dx dy, dy dy, dx error and dy error.
        """
        xx, xy, yy, along_x, along_y = torch.split(sums, 2, 1)
        # Solving for the whole motion, not a step, also smooths away the noise in it.
        along_x = along_x + xx * motion.x + xy * motion.y
        along_y = along_y + xy * motion.x + yy * motion.y
        cells = self.planes(xx, xy, yy, along_x, along_y, *motion, xx)  # sixteen pool fastest
        coarse = F.avg_pool2d(cells, 2)
        areas = box(cells, 3), doubled(box(coarse, 3)), doubled(box(coarse, 11))
        return [_solved(rows_of(area), each) for area, each in zip(areas, DAMPING, strict=True)]


def rows_of(planes: Tensor) -> Tensor:
    return planes.flatten(2).contiguous()


def squashed(size: Tensor, middle: float) -> Tensor:
    """Map 0, `middle` and infinity to -2, 0 and 2, as a logarithm would at twice the cost."""
    return 2 - 4 * middle / (size + middle)


def motion_of(flows: Vectors, fraction: Tensor) -> Vectors:
    """Turn offsets to the early and the late frame into the detour and the travel."""
    to_early = torch.cat([1 - fraction, -torch.ones_like(fraction)], 1)
    to_late = torch.cat([fraction, torch.ones_like(fraction)], 1)
    return Vectors(*(to_early * each[:, :1] + to_late * each[:, 1:] for each in flows))


def inside(flows: Vectors, margins: Tensor) -> Tensor:
    """Return how surely each cell lands inside the early and the late frame."""
    left, top, right, bottom = torch.split(margins, 1, 1)
    x, y = flows.detached()
    room = torch.minimum(torch.minimum(left + x, right - x), torch.minimum(top + y, bottom - y))
    return (room / CELL + 0.5).clamp(0, 1)


def cell_means(blocks: Tensor) -> Tensor:
    return blocks.view(blocks.shape[0], -1, BLOCKS, blocks.shape[2]).mean(2)


def box(planes: Tensor, side: int) -> Tensor:
    rows = F.avg_pool2d(planes, (1, side), 1, (0, side // 2), count_include_pad=False)
    return F.avg_pool2d(rows, (side, 1), 1, (side // 2, 0), count_include_pad=False)


def doubled(planes: Tensor) -> Tensor:
    return F.interpolate(planes, scale_factor=2, mode="bilinear")


def _solved(area: Tensor, damping: float) -> tuple[Vectors, Tensor]:
    xx, xy, yy, along_x, along_y, usual_x, usual_y, _ = torch.split(area, 2, 1)
    firmness = squashed((xx + yy + damping).detach().sqrt(), 0.04)
    hold = damping + 0.005 * (xx + yy)  # along a straight edge, too, the motion stays as it was
    xx = xx + hold
    yy = yy + hold
    along_x = along_x + hold * usual_x
    along_y = along_y + hold * usual_y
    determinant = xx * yy - xy * xy
    x = (yy * along_x - xy * along_y) / determinant
    y = (xx * along_y - xy * along_x) / determinant
    return Vectors(x, y), firmness
