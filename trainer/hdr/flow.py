"""The stage's optical flow for a whole batch, on the device, so that a GPU can replay the step.

It must give what `evlive.engine.hdr.inputs.flow_to` gives, and a test compares the two.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from evlive.engine.hdr.inputs import CAMERA_STIFFNESS, FLOW_CELL
from evlive.engine.motion import paths
from evlive.models.networks.geometry import warp
from evlive.packets import Array


class BatchFlow:
    """Serves square images. Flows are (N, 2, rows, columns), in half-resolution pixels."""

    def __init__(self, side: int, device: torch.device) -> None:
        cells = side // FLOW_CELL
        self._coarse, self._fine = (_Scale(side // each, cells, device) for each in (4, 2))

    @torch.no_grad()
    def __call__(
        self, level: Tensor, events: Tensor, frame: Tensor, moving: Tensor, guess: Tensor
    ) -> Tensor:
        stiffness = 1 + CAMERA_STIFFNESS * moving.amin((2, 3), keepdim=True)
        counted = (level + events[:, :1]).lerp(frame[:, :1], frame[:, 2:])
        # In double precision, since a GPU's fast fp32 products could make a determinant negative.
        pair = F.avg_pool2d(torch.cat([counted, level], 1), 2).double()
        coarse = self._coarse.refined(F.avg_pool2d(pair, 2), guess.double() / 2, stiffness)
        return self._fine.refined(pair, 2 * coarse, stiffness).float()

    def dense(self, flow: Tensor) -> Tensor:
        return _filtered(flow.double(), self._fine.enlarge).float()


class _Scale:
    """Each filter is a matrix, which OpenCV fills in by filtering the columns of an identity."""

    def __init__(self, side: int, cells: int, device: torch.device) -> None:
        def matrix(length: int, of_columns: Callable[[Array], Array]) -> Tensor:
            return torch.from_numpy(of_columns(np.eye(length))).to(device)

        def gaussian(length: int, taps: int, sigma: float) -> Tensor:
            return matrix(length, lambda eye: cv2.GaussianBlur(eye, (1, taps), sigma))

        self.enlarge = matrix(cells, lambda eye: cv2.resize(eye, (cells, side)))
        self._denoise, self._shading = gaussian(side, 3, 0.6), gaussian(side, 9, 1.5)
        self._slope = matrix(side, lambda eye: cv2.Sobel(eye, -1, 0, 1, ksize=1, scale=0.5))
        self._across = gaussian(side, 3, 0)
        pool = matrix(cells, lambda eye: eye.repeat(side // cells, 1) * cells / side)
        self._near = gaussian(cells, 5, paths.WINDOW_SIGMA) @ pool
        box = matrix(cells, lambda eye: cv2.blur(eye, (1, paths.WIDE_WINDOW[1])))
        self._wide = box @ box
        self._grid = torch.from_numpy(np.indices((side, side))[::-1].copy()).to(device)

    def refined(self, pair: Tensor, guess: Tensor, stiffness: Tensor) -> Tensor:
        pair = _filtered(pair, self._denoise)
        template, image = (pair - _filtered(pair, self._shading)).chunk(2, 1)
        dense = _filtered(guess, self.enlarge)
        warped = warp(image, dense).double()
        half = len(self._slope) / 2
        in_view = ((dense + self._grid + 0.5 - half).abs() <= half).all(1, keepdim=True)
        mean, error = (template + warped) / 2, template - warped
        dx, dy = self._across @ mean @ self._slope.T, self._slope @ mean @ self._across.T
        weight = in_view / (1 + (error / paths.OUTLIER).square())
        target = error + dx * dense[:, :1] + dy * dense[:, 1:]
        products = weight * torch.cat([dx * dx, dx * dy, dy * dy, dx * target, dy * target], 1)
        near = _filtered(products, self._near)
        wide = paths.WIDE_WEIGHT * _filtered(near, self._wide)
        overall = paths.GLOBAL_WEIGHT * products.mean((2, 3), keepdim=True)
        xx, xy, yy, xt, yt = (near + stiffness * (wide + overall)).unbind(1)
        xx, yy = xx + paths.DAMPING, yy + paths.DAMPING
        xt, yt = xt + paths.DAMPING * guess[:, 0], yt + paths.DAMPING * guess[:, 1]
        return torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)[:, None]


def _filtered(images: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ images @ matrix.T
