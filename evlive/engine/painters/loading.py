"""From the model options to a painter."""

from dataclasses import dataclass, replace
from numbers import Real

from evlive.backends.choice import AUTO, Choice, choose_backend
from evlive.backends.cpu import CpuBackend
from evlive.engine.painters.base import Painter
from evlive.engine.painters.bicubic import BicubicPainter
from evlive.engine.painters.edi import EdiPainter
from evlive.engine.painters.look_ahead import BidirectionalPainter, LookAheadPainter, TwoWayPainter
from evlive.engine.painters.network import NetworkPainter
from evlive.engine.painters.pace import CameraPace, seconds_a_frame
from evlive.engine.painters.threaded import ThreadedPainter
from evlive.errors import EvliveError, Report, quiet
from evlive.models.architectures import NETWORKS
from evlive.models.catalogue import BICUBIC, DEFAULT_MODEL, EDI, checked_scale, find_model


@dataclass(frozen=True)
class ModelRequest:
    """The options of the same names."""

    model: str = DEFAULT_MODEL
    scale: int | None = None
    size: str | None = None
    backend: str = AUTO
    sharpen: float | None = None
    two_way: bool = False
    pace: CameraPace | None = None  # of a camera, which the default size must keep up with

    def __post_init__(self) -> None:
        sharpen = self.sharpen
        if sharpen is not None and not (isinstance(sharpen, Real) and 0 <= sharpen <= 1):
            raise EvliveError(f"sharpen must be a number from 0 to 1, not {sharpen!r}")


def load_painter(request: ModelRequest, report: Report = quiet) -> Painter:
    painter = _painter_for(request, report)
    if request.two_way and not isinstance(painter, LookAheadPainter):
        raise EvliveError(
            f"{painter.name} carries nothing from frame to frame, so it has no second direction; "
            "leave out --two-way, or use evtexture++"
        )
    if request.sharpen and not painter.sharpens:
        raise EvliveError(f"{painter.name} cannot sharpen; leave out --sharpen")
    painter.sharpen = request.sharpen
    return painter


def _painter_for(request: ModelRequest, report: Report) -> Painter:
    if request.model == BICUBIC:
        return BicubicPainter(checked_scale(request.scale))
    if request.model == EDI:
        return EdiPainter(checked_scale(request.scale))
    choice = choose_backend(
        request.backend,
        lambda on_gpu: find_model(request.model, request.scale, request.size, on_gpu),
        report,
    )
    painter = painter_of(choice, report, request.two_way)
    size_was_chosen = request.size or request.model not in NETWORKS
    if request.pace is None or size_was_chosen or choice.model.card.size == "live":
        return painter
    seconds = seconds_a_frame(painter, request.pace)
    if request.pace.allows(seconds):
        return painter
    report(
        f"{painter.name} takes {1000 * seconds:.0f} ms a frame here, too long for one every "
        f"{request.pace.interval_us / 1000:.0f} ms, so the size is live; "
        f"--size {choice.model.card.size} overrides that"
    )
    return _painter_for(replace(request, size="live"), report)


def painter_of(choice: Choice, report: Report = quiet, two_way: bool = False) -> Painter:
    card = choice.model.card
    if card.backward_state is not None:
        return BidirectionalPainter(choice, report)
    if two_way and card.state:
        return TwoWayPainter(choice, report)
    return (NetworkPainter if choice.kind is CpuBackend else ThreadedPainter)(choice, report)
