"""The network that finds where each pixel of an instant lies in the frames before and after it.

Motion is held as two vectors a cell: the `travel` from one frame to the next, which the frames show
exactly, and the `detour` from that straight path, which only events can show. Least squares
measures both, over areas of three sizes. What is learned is which blocks and areas to believe.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.engine.interpolation.flow_field import EASE
from evlive.engine.interpolation.inputs import CELL, FACTS
from evlive.engine.interpolation.log_intensity import PLANES
from trainer.interpolation import geometry
from trainer.interpolation.geometry import AREAS, BLOCKS, Grid, Vectors, cell_means, rows_of

WIDTH, WIDE = 16, 32
LOG_GAIN = 4.0  # brings differences of log intensity to about 1


class Prediction(NamedTuple):
    """Each has a value for every block."""

    x: Tensor  # offsets in pixels into the early and the late frame
    y: Tensor
    blend: Tensor  # the late frame's fraction
    correction: Tensor  # light to add where no motion explains the events


class Given(NamedTuple):
    """The network's inputs. All but the two frames are rows."""

    grid: Grid
    early: Tensor
    late: Tensor
    events: Tensor
    margins: Tensor
    facts: Tensor
    fraction: Tensor
    has_events: Tensor


def _conv(
    inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, dilation * (side // 2), dilation)


def _quiet(layer: nn.Conv2d) -> nn.Conv2d:
    """Start a last layer near zero, so that training starts from the arithmetic alone."""
    for each in layer.parameters():
        each.data *= 0.05
    return layer


class Context(nn.Module):
    """Lets each cell see some 80 pixels of its surroundings."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = _conv(width, width, stride=2)
        self.near = _conv(width, width)
        self.far = _conv(width, width, dilation=3)
        self.leave = _conv(width, WIDTH)

    def forward(self, fine: Tensor) -> Tensor:
        coarse = self.down(fine).relu()
        coarse = coarse + self.far(self.near(coarse).relu())
        return self.leave(fine + geometry.doubled(coarse)).relu()


class Chooser(nn.Module):
    """Picks, for each cell and frame, between the steady flow and the one found from events."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = _conv(16, WIDTH, 1)
        self.context = Context(WIDTH)
        self.choose = _quiet(_conv(WIDTH, 2, 1))

    def forward(self, given: Given, guesses: Tensor) -> tuple[Vectors, Tensor]:
        steady, other = (Vectors(*torch.split(each, 2, 1)) for each in torch.split(guesses, 4, 1))
        estimate = given.events[:, :BLOCKS]
        errors = []
        for guess in steady, other:
            early, late = given.grid.warped(given.early[:, :1], given.late[:, :1], guess)
            errors += [early - estimate, late - estimate, late - early]
        features = given.grid.planes(
            geometry.squashed(cell_means(torch.cat(errors, 1).abs()), 0.08),
            other.less(steady).lengths(),
            geometry.inside(steady, given.margins),
            cell_means(given.events[:, -2 * BLOCKS :]),
            given.facts,
        )
        hidden = self.context(self.enter(features).relu())
        return steady.towards(other, (4 * rows_of(self.choose(hidden))).sigmoid()), hidden


class Refinement(NamedTuple):
    motion: Vectors
    hidden: Tensor
    expected: Tensor  # the log intensity that the motion gave before it was refined
    surprise: Tensor  # what the events add to that
    mismatch: Tensor  # between the two frames, so moved


class Refiner(nn.Module):
    """One Lucas-Kanade step, with learned weights for the blocks and for the sizes of area."""

    def __init__(self) -> None:
        super().__init__()
        self.read = _conv(len(PLANES) + 3, WIDTH, 1)
        self.judge = _quiet(_conv(WIDTH, 4, 1))
        self.gather = _conv(WIDTH, WIDE, 1)
        self.recall = _conv(WIDTH, WIDE, 1)
        self.enter = _conv(6 * AREAS + 10 + len(FACTS), WIDE, 1)
        self.context = Context(WIDE)
        self.trust = _quiet(_conv(WIDTH, 2 * AREAS + 4, 1))

    def forward(self, given: Given, flows: Vectors, hidden: Tensor) -> Refinement:
        early, late = given.grid.warped(given.early, given.late, flows)
        mismatch = early[:, :BLOCKS] - late[:, :BLOCKS]
        expected, dx, dy = torch.split(early + given.fraction * (late - early), BLOCKS, 1)
        surprise = given.events[:, :BLOCKS] - expected

        seen = surprise, mismatch, dx.abs() + dy.abs(), (expected + 1) / 8, given.events[:, BLOCKS:]
        stacked = Grid(BLOCKS * given.grid.height, given.grid.width)
        blocks = self.read(stacked.planes(LOG_GAIN * torch.cat(seen, 1).clamp(-1.5, 1.5))).relu()
        judged = self.judge(blocks).reshape(early.shape[0], 4 * BLOCKS, -1)
        detour_weight, travel_weight, amends, extra = torch.split(judged, BLOCKS, 1)

        inside = geometry.inside(flows, given.margins)
        errors = (surprise + amends / LOG_GAIN) * given.has_events, mismatch
        sums = _normal_sums(dx, dy, errors, (detour_weight, travel_weight))
        motion = geometry.motion_of(flows, given.fraction)
        bests = given.grid.best_motions(sums * (inside[:, :1] * inside[:, 1:]), motion)
        steps = [best.less(motion) for best, _ in bests]

        features = [motion.lengths(), inside, given.facts, *(step.lengths() for step in steps)]
        features += [each for best, firmness in bests for each in (best.lengths(), firmness)]
        features += [bests[1][0].less(bests[2][0]).lengths(), *map(torch.tanh, steps[1].detached())]
        first, second, third, fourth = blocks.chunk(BLOCKS, 2)
        known = self.gather((first + second + third + fourth) / BLOCKS) + self.recall(hidden)
        hidden = self.context((self.enter(given.grid.planes(*features)) + known).relu())
        *gains, rest, lag = torch.split(rows_of(self.trust(hidden)), 2, 1)
        motion = _stepped(motion, steps, gains, rest, lag * given.has_events)
        return Refinement(motion, hidden, expected, surprise + extra / LOG_GAIN, mismatch)


def _normal_sums(
    dx: Tensor, dy: Tensor, errors: tuple[Tensor, Tensor], logits: tuple[Tensor, Tensor]
) -> Tensor:
    """Events measure the detour, and the mismatch between the frames measures the travel."""
    weights = [(2 * logit).sigmoid() for logit in logits]
    products = [weight * slopes for slopes in (dx * dx, dx * dy, dy * dy) for weight in weights]
    weighted = [weight * error for weight, error in zip(weights, errors, strict=True)]
    products += [slope * error for slope in (dx, dy) for error in weighted]
    return cell_means(torch.cat(products, 1))


def _stepped(
    motion: Vectors, steps: list[Vectors], gains: list[Tensor], rest: Tensor, lag: Tensor
) -> Vectors:
    """`rest` brings either vector to nothing. Events that `lag` look like a detour."""
    kept = (5 - 4 * rest).sigmoid()
    along = lag * torch.tensor([[0.1], [0]], device=lag.device)
    axes = []
    for axis, moved in enumerate(motion):
        for gain, step in zip(gains, steps, strict=True):
            moved = moved + (gain + 1 / AREAS) * step[axis]
        axes.append(kept * (moved + along * moved[:, 1:]))
    return Vectors(*axes)


class Finisher(nn.Module):
    """Takes the motion from cells to blocks, and says how to mix the two frames."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = _conv(3 * BLOCKS + 4, WIDE, 1)
        self.recall = _conv(WIDTH, WIDE, 1)
        self.outline = _conv(WIDE, WIDTH)
        self.finish = _quiet(_conv(WIDTH, 6))

    def forward(self, given: Given, last: Refinement) -> Prediction:
        grid, fraction = given.grid, given.fraction
        errors = LOG_GAIN * torch.cat([last.surprise, last.mismatch], 1).clamp(-1.5, 1.5)
        busy = given.events[:, -2 * BLOCKS : -BLOCKS]
        motion = torch.cat(last.motion, 1)
        seen = grid.planes(errors, busy, (motion.detach() / 4).tanh())
        fine = self.outline((self.enter(seen) + self.recall(last.hidden)).relu()).relu()
        reach, usual, gains = torch.split(4 * rows_of(self.finish(fine + last.hidden)), 2, 1)

        # At an object's outline, a cell takes its motion from the side that it belongs to.
        moved = grid.look_up(motion.view(-1, 4, *grid), *torch.split(CELL / 2 * reach, 1, 1))
        # A cell's blocks share their weights: with their own, they would learn a chequered pattern.
        smooth = rows_of(F.pixel_unshuffle(geometry.doubled(grid.planes(usual)), 2))
        lean, gate = torch.split(smooth, BLOCKS, 1)
        surprise, mismatch = torch.split(errors, BLOCKS, 1)
        lean = lean - gains[:, :1] * (surprise * mismatch).tanh()
        gate = gate + gains[:, 1:] * surprise.abs().tanh()
        ease = (EASE * fraction * (1 - fraction)).clamp(max=1)
        x, y = (
            torch.cat(
                [ease * detour - fraction * travel, ease * detour + (1 - fraction) * travel], 1
            )
            for detour, travel in (
                torch.split(axis, BLOCKS, 1) for axis in torch.split(moved, 2 * BLOCKS, 1)
            )
        )
        blend = (torch.log(fraction / (1 - fraction)) + ease * lean).sigmoid()
        # Only local light is added, so that the picture's brightness stays that of its neighbours.
        wide = geometry.box(cell_means(last.surprise).view(-1, 1, *grid), 15)
        surprise = (last.surprise - rows_of(wide)).clamp(-2, 2)
        gate = (gate - 3).sigmoid() * (ease * given.has_events)
        correction = last.expected.exp() * ((gate * surprise).exp() - 1)
        rows = x, y, blend, correction
        return Prediction(
            *(F.pixel_shuffle(each.view(each.shape[0], -1, *grid), 2) for each in rows)
        )


class InterpolationNetwork(nn.Module):
    """Takes the tensors of `NetworkInputs.at`."""

    def __init__(self) -> None:
        super().__init__()
        self.chooser = Chooser()
        self.refiner = Refiner()
        self.finisher = Finisher()

    def forward(self, *inputs: Tensor) -> Prediction:
        return self.with_choice(*inputs)[0]

    def with_choice(
        self,
        early: Tensor,
        late: Tensor,
        events: Tensor,
        guesses: Tensor,
        margins: Tensor,
        facts: Tensor,
    ) -> tuple[Prediction, Vectors]:
        """Also return the chooser's flows, which training scores by themselves."""
        grid = Grid(*margins.shape[2:])
        margins, facts = rows_of(margins), rows_of(facts)
        events = rows_of(F.pixel_unshuffle(events, 2))
        everywhere = facts + torch.zeros_like(margins[:, :1])
        given = Given(grid, early, late, events, margins, everywhere, facts[:, :1], facts[:, 1:2])
        chosen, hidden = self.chooser(given, rows_of(guesses))
        return self.finisher(given, self.refiner(given, chosen.detached(), hidden)), chosen
