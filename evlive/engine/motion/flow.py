"""Optical flow between frames: DIS finds the motion, Lucas-Kanade steps make it sub-pixel exact."""

import cv2
import numpy as np

from evlive.engine.motion.paths import in_view
from evlive.engine.scene_cuts import loses_track
from evlive.models.recipe import FLOW_STRIDE
from evlive.packets import Array, Size

MIN_DIS_SIDE = 32  # DIS refuses, or crashes on, much smaller images
WINDOW_SIGMA = 2.5  # in flow vectors
DAMPING = 0.5  # squared grey levels a pixel; flat areas keep the coarse flow
LIGHT_PATCH = 25  # pixels a side, over which a lamp's light is taken to be even
SURROUNDINGS = 15, 15  # in flow vectors
FLOW_NOISE = 0.09  # pixels; aliasing and noise move a vector by about this much


class FlowEstimator:
    """Gives, for each new frame, where its pixels were in the frame before."""

    def __init__(self, size: Size, fine: bool) -> None:
        self._size = size
        self._coarse_size = size[0] // FLOW_STRIDE, size[1] // FLOW_STRIDE
        self._refinements = 3 if fine else 2
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(0 if fine else 1)
        self._dis.setGradientDescentIterations(12)
        self._dis.setVariationalRefinementIterations(5 if fine else 0)
        self._rows, self._columns = np.indices(size[::-1], np.float32, sparse=True)
        self._previous: tuple[Array, Array] | None = None

    def update(
        self, luma: Array, flickers: bool = False, guess: Array | None = None
    ) -> Array | None:
        """Return (2, H/2, W/2) offsets in pixels, or None at the first frame or a scene cut.

        Under a lamp that `flickers`, each frame may catch another fraction of its light.
        A `guess` is (H/2, W/2, 2) offsets in pixels, where the search starts.
        """
        width, height = self._coarse_size
        extra = max(MIN_DIS_SIDE - height, 0), max(MIN_DIS_SIDE - width, 0)
        small = cv2.copyMakeBorder(
            self._reduce(luma), 0, extra[0], 0, extra[1], cv2.BORDER_REPLICATE
        )
        smooth = cv2.GaussianBlur(luma.astype(np.float32), (5, 5), 0.9)
        previous, self._previous = self._previous, (small, smooth)
        if previous is None:
            return None
        if guess is not None:
            guess = cv2.copyMakeBorder(
                guess / FLOW_STRIDE, 0, extra[0], 0, extra[1], cv2.BORDER_REPLICATE
            )
        coarse = self._dis.calc(small, previous[0], guess)  # type: ignore[arg-type]
        flow, mismatch = self._refine(
            FLOW_STRIDE * coarse[:height, :width], smooth, previous[1], flickers, guess is not None
        )
        return None if loses_track(mismatch, small) else flow

    def _refine(
        self, flow: Array, frame: Array, previous: Array, flickers: bool, is_fast: bool
    ) -> tuple[Array, float]:
        dx = cv2.Sobel(frame, -1, 1, 0, ksize=1, scale=0.5)
        dy = cv2.Sobel(frame, -1, 0, 1, ksize=1, scale=0.5)
        xx, xy, yy = (
            self._pool(dx * dx) + DAMPING,
            self._pool(dx * dy),
            self._pool(dy * dy) + DAMPING,
        )
        inverse = 1 / (xx * yy - xy * xy)
        u, v = cv2.split(flow)
        for _ in range(self._refinements):
            dense_u, dense_v = cv2.resize(u, self._size), cv2.resize(v, self._size)
            x, y = dense_u + self._columns, dense_v + self._rows
            expected = cv2.remap(previous, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            if flickers:
                now, before = (cv2.blur(each, (LIGHT_PATCH,) * 2) + 1 for each in (frame, expected))
                expected = expected * now / before
            error = frame - expected
            if is_fast:  # much has just come into view, which is no sign of a cut
                error *= in_view(cv2.merge([x, y]))
            # Solving for the whole flow, not a step, also smooths away the coarse flow's noise.
            target = error + dx * dense_u
            target += dy * dense_v
            along_x = self._pool(dx * target) + DAMPING * u
            along_y = self._pool(dy * target) + DAMPING * v
            u, v = (yy * along_x - xy * along_y) * inverse, (xx * along_y - xy * along_x) * inverse
        return np.stack([u, v]), cv2.norm(error, cv2.NORM_L1) / error.size

    def _reduce(self, image: Array) -> Array:
        return cv2.resize(image, self._coarse_size, interpolation=cv2.INTER_AREA)

    def _pool(self, image: Array) -> Array:
        return cv2.GaussianBlur(self._reduce(image), (13, 13), WINDOW_SIGMA)


def denoised(flow: Array) -> Array:
    """A Wiener filter for (2, H, W) flow: what differs from its surroundings by little is noise."""
    means = np.stack([cv2.blur(each, SURROUNDINGS) for each in flow])
    detail = flow - means
    power = cv2.blur(np.einsum("ayx,ayx->yx", detail, detail), (5, 5))
    return means + detail * (power / (power + np.float32(FLOW_NOISE**2)))
