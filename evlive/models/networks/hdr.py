"""The recurrent network of `--hdr`, whose state is the scene's log intensity.

It weighs three estimates of the next state: the last one moved along the flow, the last one plus
the events, and the frame. While nothing moves it has no say, so a still scene cannot drift.
Away from what moves, it can only lift all white areas together.
"""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.models.networks.blocks import Residual, conv, folding_conv, silenced
from evlive.models.networks.geometry import enlarged_linearly, warp, warp_folded

WIDTH, COARSE_WIDTH = 32, 48
LEVEL_RANGE = -7.5, 6.0
# A dark pixel may be this much brighter than the frame says, or as bright as the frame's noise.
SHADOW_MARGIN, SHADOW_NOISE = 0.5, -3.6
BUSY = 0.04  # the mean unsigned change around a pixel that opens it fully
HISTORY_RATE, HISTORY_SCALE = 0.08, 2.0
DIRECTIONS = (1, 0), (0, 1), (1, 1), (1, -1)
MIDTONE = -1.0  # a log intensity between black and white
NEARLY_WHITE = 0.15  # in log intensity, below white
SHARP_RIM, SOFT_RIM = 0.006, 0.018  # densities of such pixels that touch white ones
LIFT_PRIOR = 10.0  # votes for no change
AHEAD_LOGIT = 1.73  # left alone, 85% of a lead lasts until the next frame


class HdrNetwork(nn.Module):
    """It works at half resolution, with each block of 2x2 pixels folded into channels."""

    curvature: Tensor

    def __init__(self, memory_channels: int) -> None:
        super().__init__()
        self.from_events = folding_conv(6, WIDTH, 2)
        self.from_state = conv(20, WIDTH)
        self.from_rest = conv(memory_channels + 18, WIDTH, 1)
        self.at_entry = Residual(WIDTH, WIDTH, 1)
        self.to_quarter = nn.Conv2d(WIDTH, COARSE_WIDTH, 2, 2)
        self.at_quarter = Residual(COARSE_WIDTH, WIDTH)
        self.before_eighth = Residual(COARSE_WIDTH, COARSE_WIDTH // 2)
        self.to_eighth = nn.Conv2d(COARSE_WIDTH, COARSE_WIDTH, 2, 2)
        self.from_overall = nn.Sequential(
            conv(COARSE_WIDTH, WIDTH, 1), nn.ReLU(), silenced(conv(WIDTH, COARSE_WIDTH, 1))
        )
        self.at_eighth = Residual(COARSE_WIDTH, COARSE_WIDTH)
        self.from_quarter = conv(COARSE_WIDTH, WIDTH, 1)
        self.at_half = nn.Sequential(conv(WIDTH, WIDTH), nn.ReLU(), silenced(conv(WIDTH, WIDTH, 1)))
        self.to_weights = silenced(conv(WIDTH, 24, 1))
        self.to_ahead = silenced(conv(WIDTH, 8, 1))
        self.to_memory = conv(WIDTH, memory_channels - 6, 1)
        self.to_diffusion = silenced(conv(WIDTH, len(DIRECTIONS), 1))
        self.to_lift = silenced(conv(WIDTH, 2, 1))
        self.register_buffer("curvature", _curvature_kernel(), persistent=False)

    def forward(
        self,
        events: Tensor,
        frame: Tensor,
        moving: Tensor,
        flow: Tensor,
        level: Tensor,
        memory: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the next level and memory, and the part of that level that `_lift` added.

        `evlive.engine.hdr.inputs` describes the arguments.
        """
        measured, noise, trust = F.pixel_unshuffle(frame, 2).chunk(3, 1)
        change, before = (F.pixel_unshuffle(each, 2) for each in (events[:, :1], level))
        # How far each pixel is ahead of its events stays with the pixel. The rest moves along.
        ahead, features = memory[:, :4], memory[:, 4:]
        carried = warp(features, flow, outside="zeros")
        warped = warp_folded(level, flow, 2)
        motion, shading = warped - before, _shading(warped)
        excess = ahead + motion - change
        # A pixel's excess is as much the fault of the point that left it as of the one that came.
        behind = warp_folded(F.pixel_shuffle(excess, 2), flow, 2, "bilinear")
        state = [motion, warped - shading, excess, flow.tanh(), shading / 3, trust[:, :1], behind]
        rest = [carried[:, :-2], (measured - warped).tanh(), measured / 3, noise, trust]
        # The trunk must know where it has a say, or its guess at the brightness leaves a trail.
        everywhere = moving.amin((2, 3), keepdim=True)
        gate = _gate(moving, everywhere, events[:, 4:5])
        rest += [excess.abs(), 1 - gate, gate * (1 - everywhere), carried[:, -2:]]
        trunk = self._trunk(events, torch.cat(state, 1), torch.cat(rest, 1))
        weights = _in_fours(self.to_weights(trunk))
        of_flow, of_events, of_ahead, of_frame, correction, of_behind = weights
        counted = (of_events - 1).sigmoid()
        estimate = warped + of_flow * motion - counted * excess + of_ahead * ahead + correction
        estimate = estimate + of_behind * behind
        estimate = estimate + (of_frame - 4).sigmoid() * (measured - estimate)
        estimate = self._diffused(estimate, trunk)
        held = _possible(before, measured)
        estimate = held + gate * (estimate - held)
        estimate = estimate + trust * (measured - estimate)
        # An event resets its pixel's lead, which silence keeps. The network sees which it was.
        kept, regained = (gate * each for each in _in_fours(self.to_ahead(trunk)))
        ahead = (kept + AHEAD_LOGIT).sigmoid() * (ahead + estimate - before - change)
        ahead = (ahead + regained * motion).clamp(-1, 1)
        history = _history(carried[:, -2:], events[:, 4:5])
        learned = self.to_memory(trunk).float().tanh()
        features = features + gate * (torch.cat([learned, history], 1) - features)
        lift = self._lift(trunk, gate, measured, trust) * (1 - everywhere)
        estimate = (estimate + lift).clamp(*LEVEL_RANGE)
        memory = torch.cat([ahead, features], 1)
        return F.pixel_shuffle(estimate, 2), memory, F.pixel_shuffle(lift, 2)

    def _diffused(self, level: Tensor, trunk: Tensor) -> Tensor:
        """Smooth along edges and sharpen across them, as far as the trunk says."""
        rates = self.to_diffusion(trunk).float().tanh().unsqueeze(2).unbind(1)
        with torch.autocast(level.device.type, enabled=False):
            curvatures = F.conv2d(F.pad(level, (1, 1, 1, 1), mode="replicate"), self.curvature)
        for rate, curvature in zip(rates, _in_fours(curvatures), strict=True):
            level = level + rate * curvature
        return level

    def _lift(self, trunk: Tensor, gate: Tensor, measured: Tensor, trust: Tensor) -> Tensor:
        """Return one change for all that is white, which the edges that move there vote on.

        An object that passes a window shows how bright it is. Its path alone would be a streak.
        """
        white = (measured > MIDTONE) * (1 - trust)
        logit, vote = self.to_lift(trunk).float().unsqueeze(2).unbind(1)
        whiteness = white.mean(1, keepdim=True)
        weight = gate * whiteness * logit.sigmoid()
        votes, total = (each.sum((2, 3), keepdim=True) for each in (weight * vote, weight))
        return white * _sharp_rims(measured, trust, whiteness) * (votes / (total + LIFT_PRIOR))

    def _trunk(self, events: Tensor, state: Tensor, rest: Tensor) -> Tensor:
        half = self.from_events(events) + self.from_state(state) + self.from_rest(rest)
        half = self.at_entry(half)
        quarter = self.before_eighth(self.to_quarter(half.relu()))
        eighth = self.to_eighth(quarter.relu())
        # The camera's noise and the scene's brightness are judged once, so that all parts agree.
        eighth = eighth + self.from_overall(eighth.relu().float().mean((2, 3), keepdim=True))
        quarter = quarter + _doubled(self.at_eighth(eighth))
        half = half + _doubled(self.from_quarter(self.at_quarter(quarter)))
        return half + self.at_half(half.relu())


def _in_fours(planes: Tensor) -> tuple[Tensor, ...]:
    """Split into folded images. OpenVINO runs `chunk` on a convolution's layout far slower."""
    return torch.unflatten(planes.float(), 1, (-1, 4)).unbind(1)


def _history(carried: Tensor, unsigned: Tensor) -> Tensor:
    """Return how strongly events have marked each point, and how long it has been in view."""
    marked = F.avg_pool2d(unsigned, 2).tanh()
    newest = HISTORY_SCALE * torch.cat([marked, torch.ones_like(marked)], 1)
    return carried + HISTORY_RATE * (newest - carried)


def _curvature_kernel() -> Tensor:
    """Second differences of a folded image, across, down and along both diagonals."""
    kernel = torch.zeros(len(DIRECTIONS), 2, 2, 6, 6)
    for (index, (right, down)), y, x in product(enumerate(DIRECTIONS), range(2), range(2)):
        for step, weight in (-1, 0.25), (0, -0.5), (1, 0.25):
            kernel[index, y, x, 2 + y + step * down, 2 + x + step * right] = weight
    return F.pixel_unshuffle(kernel.reshape(-1, 1, 6, 6), 2)


def _sharp_rims(measured: Tensor, trust: Tensor, whiteness: Tensor) -> Tensor:
    """Return 0 where the frame fades into white, since a step there would draw a contour."""
    is_near = measured > measured.amax((1, 2, 3), keepdim=True) - NEARLY_WHITE
    rim = (is_near * trust).mean(1, keepdim=True) * _smoothed(whiteness)
    density = _smoothed(_smoothed(F.avg_pool2d(rim, 4)))
    return enlarged_linearly(((SOFT_RIM - density) / (SOFT_RIM - SHARP_RIM)).clamp(0, 1), 4)


def _gate(moving: Tensor, everywhere: Tensor, unsigned: Tensor) -> Tensor:
    """Before a camera that stands still, only what is near events can have changed."""
    nearby = F.avg_pool2d(F.avg_pool2d(unsigned, 2), 3, 1, 1)
    cells = enlarged_linearly(moving, 4)
    return torch.maximum(cells * (nearby / BUSY).clamp(max=1), everywhere)


def _possible(level: Tensor, measured: Tensor) -> Tensor:
    """What is held must still be something that the frame could have clipped."""
    in_shadow = torch.minimum(level, (measured + SHADOW_MARGIN).clamp(min=SHADOW_NOISE))
    return torch.where(measured > MIDTONE, torch.maximum(level, measured), in_shadow)


def _shading(folded: Tensor) -> Tensor:
    coarse = F.avg_pool2d(folded.mean(1, keepdim=True), 2)
    return enlarged_linearly(_smoothed(coarse), 2)


def _smoothed(planes: Tensor) -> Tensor:
    return F.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)


def _doubled(planes: Tensor) -> Tensor:
    return F.interpolate(planes, scale_factor=2.0)
