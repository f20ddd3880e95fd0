"""The network that finds where each pixel of an instant lies in the frames before and after it.

Motion is held as two vectors a cell: the `travel` from one frame to the next, which the frames show
exactly, and the `detour` from that straight path, which only events can show. Least squares
measures both, over areas of three sizes. What is learned is which blocks and areas to believe,
and at last which frame shows each pixel.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from evlive.engine.interpolation.flow_field import EASE
from evlive.engine.interpolation.guesses import CELL
from evlive.engine.interpolation.inputs import FACTS
from evlive.engine.interpolation.log_intensity import BLOCK, PLANES
from evlive.engine.sensor.contrast import DARK_LEVEL
from trainer.interpolation import geometry
from trainer.interpolation.geometry import AREAS, BLOCKS, Grid, Vectors, cell_means, rows_of

WIDTH, WIDE = 16, 32
LOG_GAIN = 4.0  # brings differences of log intensity to about 1
STILL_PRIOR, EVENTS_PRIOR = 0.1, 0.4  # their weights beside the warped frames', before learning
MAX_TEAR = 1.5  # in pixels; beyond it, a warped frame loses its weight
MAX_LOGIT = 20.0
MAX_AMENDS = 0.3  # to the events' log intensity, against its noise


class Prediction(NamedTuple):
    """The planes of a `FlowField`."""

    x: Tensor
    y: Tensor
    weights: Tensor
    light: Tensor


class Choice(NamedTuple):
    steady: Vectors
    other: Vectors
    lean: Tensor  # towards the other flow, from 0 to 1, for the early and the late frame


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
    """Picks, for each cell and frame, between the steady flow and the events' paths."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = _conv(16, WIDTH, 1)
        self.context = Context(WIDTH)
        self.choose = _quiet(_conv(WIDTH, 2, 1))

    def forward(self, given: Given, guesses: Tensor) -> tuple[Choice, Tensor]:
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
        return Choice(steady, other, (4 * rows_of(self.choose(hidden))).sigmoid()), hidden


class Refinement(NamedTuple):
    motion: Vectors
    hidden: Tensor
    surprise: Tensor  # what the events add to the frames, as moved before the refinement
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
        return Refinement(motion, hidden, surprise + extra / LOG_GAIN, mismatch)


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
    dropped = (4 * rest - 5).sigmoid()  # in 16 bits, a factor near 1 would be too coarse
    along = torch.cat([0.1 * lag[:, :1], torch.zeros_like(lag[:, 1:])], 1)
    axes = []
    for axis, moved in enumerate(motion):
        for gain, step in zip(gains, steps, strict=True):
            moved = moved + (gain + 1 / AREAS) * step[axis]
        moved = moved + along * moved[:, 1:]
        axes.append(moved - dropped * moved)
    return Vectors(*axes)


class Finisher(nn.Module):
    """Takes the motion from cells to blocks."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = _conv(3 * BLOCKS + 4, WIDE, 1)
        self.recall = _conv(WIDTH, WIDE, 1)
        self.outline = _conv(WIDE, WIDTH)
        self.finish = _quiet(_conv(WIDTH, 2))

    def forward(self, given: Given, last: Refinement) -> tuple[Vectors, Tensor]:
        """Return planes of offsets into the two frames, and what was learned of each cell."""
        grid, fraction = given.grid, given.fraction
        errors = LOG_GAIN * torch.cat([last.surprise, last.mismatch], 1).clamp(-1.5, 1.5)
        busy = given.events[:, -2 * BLOCKS : -BLOCKS]
        motion = torch.cat(last.motion, 1)
        seen = grid.planes(errors, busy, (motion.detach() / 4).tanh())
        fine = self.outline((self.enter(seen) + self.recall(last.hidden)).relu()).relu()
        hidden = fine + last.hidden
        reach = 4 * rows_of(self.finish(hidden))

        # At an object's outline, a cell takes its motion from the side that it belongs to.
        moved = grid.look_up(motion.view(-1, 4, *grid[:2]), *torch.split(CELL / 2 * reach, 1, 1))
        ease = _ease(fraction)
        x, y = (
            torch.cat(
                [ease * detour - fraction * travel, ease * detour + (1 - fraction) * travel], 1
            )
            for detour, travel in (
                torch.split(axis, BLOCKS, 1) for axis in torch.split(moved, 2 * BLOCKS, 1)
            )
        )
        return Vectors(grid.unfolded(x), grid.unfolded(y)), hidden


class Blender(nn.Module):
    """Says for each pixel how to mix the warped frames, the unmoved frames and the events' light.

    A pixel's brightness is a weighted mean of the five, so it shows no light that none of them has.
    It works on blocks, whose four pixels are four channels.
    """

    def __init__(self) -> None:
        super().__init__()
        self.enter = _conv(14 * BLOCKS + 2, WIDE, 1)
        self.recall = _conv(WIDTH, WIDTH, 1)
        self.near = _conv(WIDE, WIDTH)
        self.far = _conv(WIDTH, WIDTH)
        self.wide = _quiet(_conv(WIDTH, WIDTH, dilation=2))
        self.direct = _quiet(_conv(WIDE, WIDE, 1))
        self.finish = _quiet(_conv(WIDTH, WIDE, 1))
        self.smooth = _conv(WIDTH, 1, 1)

    def forward(
        self, given: Given, pixels: Tensor, flows: Vectors, hidden: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weights, the light, and how much each pixel relies on the events."""
        grid = Grid(2 * given.grid.height, 2 * given.grid.width, BLOCK)
        tears = _tears(flows.detached())
        frames, events, features = _pixel_features(given, grid, pixels, flows.detached(), tears)
        seen = self.enter(features).relu()
        near = (self.near(seen) + geometry.doubled(self.recall(hidden))).relu()
        near = near + self.far(near).relu()
        near = near + self.wide(near).relu()
        found = rows_of(self.direct(seen) + self.finish(near))
        estimate = events[:, :BLOCKS] - rows_of(self.smooth(near)).sigmoid() * events[:, -BLOCKS:]

        # Most of a weight is the whole block's, so that no chequered pattern is learned.
        shared, doubt, own, gate, amends = torch.split(found, [4, 4, 4 * BLOCKS, BLOCKS, BLOCKS], 1)
        misfit = (LOG_GAIN * (frames - estimate[:, None])).tanh().abs()
        torn = torch.cat([(tears - MAX_TEAR).relu(), torch.zeros_like(tears)], 1)
        logits = 4 * (shared - torn)[:, :, None] + 2 * own.view_as(frames)
        logits = logits - (1 + 8 * doubt[:, :, None]) * misfit
        weights = _weights(logits, given.fraction[..., None], given.has_events[..., None])
        of_frames = (weights * frames.exp()).sum(1)
        kept = weights.sum(1)

        # At a gate of 1, the frames keep their detail, and the pixel gets the events' brightness.
        gate = (4 * gate - 3).sigmoid() * (_ease(given.fraction) * given.has_events)
        of_events = (estimate + MAX_AMENDS * (2 * amends).tanh()).exp()
        light = (1 - kept) * (of_events - DARK_LEVEL) + gate * (kept * of_events - of_frames)
        return grid.unfolded(weights), grid.unfolded(light), 1 - kept * (1 - gate)


def _tears(flows: Vectors) -> Tensor:
    """Return how far each block's flow is from its neighbours'.

    Between them, the warp at the output's resolution sweeps over whatever lies in between.
    """
    x, y = ((each - F.avg_pool2d(each, 3, 1, 1, count_include_pad=False)).abs() for each in flows)
    return rows_of(x + y)


def _pixel_features(
    given: Given, grid: Grid, pixels: Tensor, flows: Vectors, tears: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the four frames' log intensities, the rows of `pixels`, and the planes to read."""
    early, late = given.early[:, :1], given.late[:, :1]
    # What fires no event stands still, and must not be carried along with the scene behind it.
    fired = pixels[:, 1:2] + pixels[:, 2:3]
    sources = torch.cat([early, fired], 1), torch.cat([late, fired], 1)
    moved = grid.warped(*sources, Vectors(*map(rows_of, flows)))
    warped, fired_there = zip(*(torch.split(each, BLOCKS, 1) for each in moved), strict=True)
    folded = rows_of(F.pixel_unshuffle(torch.cat([early, late, pixels], 1), 2))
    still, events = folded[:, : 2 * BLOCKS], folded[:, 2 * BLOCKS :]
    estimate, busy, trends, speckle = torch.split(
        events, [BLOCKS, 2 * BLOCKS, 2 * BLOCKS, BLOCKS], 1
    )
    frames = torch.cat([*warped, still], 1).view(early.shape[0], -1, BLOCKS, folded.shape[2])
    features = grid.planes(
        (LOG_GAIN * (frames - estimate[:, None])).tanh().flatten(1, 2),
        (2 * LOG_GAIN * (warped[0] - warped[1])).tanh().abs(),
        (2 * LOG_GAIN * (still[:, :BLOCKS] - still[:, BLOCKS:])).tanh().abs(),
        busy,
        estimate / 2 + 0.75,
        (2 * trends).tanh(),
        *fired_there,
        (LOG_GAIN * speckle).tanh(),
        tears.tanh(),
    )
    return frames, events, features


def _weights(logits: Tensor, fraction: Tensor, has_events: Tensor) -> Tensor:
    """Return those of the four frames. Near either end, the nearer frame has all the weight."""
    rest = 1 - fraction
    prior = torch.cat([rest, fraction, STILL_PRIOR * rest, STILL_PRIOR * fraction], 1)
    odds = prior * (_ease(fraction) * logits).clamp(-MAX_LOGIT, MAX_LOGIT).exp()
    return odds / (odds.sum(1, keepdim=True) + EVENTS_PRIOR * fraction * rest * has_events)


def _ease(fraction: Tensor) -> Tensor:
    return (EASE * fraction * (1 - fraction)).clamp(max=1)


class InterpolationNetwork(nn.Module):
    """Takes the tensors of `NetworkInputs.at`."""

    def __init__(self) -> None:
        super().__init__()
        self.chooser = Chooser()
        self.refiner = Refiner()
        self.finisher = Finisher()
        self.blender = Blender()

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
        pixels: Tensor,
    ) -> tuple[Prediction, Choice, Tensor]:
        """Also return what training scores apart: the choice, and the reliance on the events."""
        grid = Grid(*margins.shape[2:])
        margins, facts = rows_of(margins), rows_of(facts)
        events = rows_of(F.pixel_unshuffle(events, 2))
        everywhere = facts + torch.zeros_like(margins[:, :1])
        given = Given(grid, early, late, events, margins, everywhere, facts[:, :1], facts[:, 1:2])
        choice, hidden = self.chooser(given, rows_of(guesses))
        chosen = choice.steady.towards(choice.other, choice.lean).detached()
        flows, hidden = self.finisher(given, self.refiner(given, chosen, hidden))
        weights, light, reliance = self.blender(given, pixels, flows, hidden)
        return Prediction(flows.x, flows.y, weights, light), choice, reliance
