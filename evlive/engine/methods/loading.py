"""From the model options to a method."""

from dataclasses import dataclass, replace
from numbers import Real

from evlive.backends.choice import AUTO, Choice, choose_backend
from evlive.backends.cpu import CpuBackend
from evlive.engine.methods.base import Method
from evlive.engine.methods.bicubic import BicubicMethod
from evlive.engine.methods.edi import EdiMethod
from evlive.engine.methods.look_ahead import BidirectionalMethod, LookAheadMethod, TwoWayMethod
from evlive.engine.methods.network import NetworkMethod
from evlive.engine.methods.pace import CameraPace, seconds_a_frame
from evlive.engine.methods.threaded import ThreadedMethod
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


def load_method(request: ModelRequest, report: Report = quiet) -> Method:
    method = _method_for(request, report)
    if request.two_way and not isinstance(method, LookAheadMethod):
        raise EvliveError(
            f"{method.name} carries nothing from frame to frame, so it has no second direction; "
            "leave out --two-way, or use evtexture++"
        )
    if request.sharpen and not method.sharpens:
        raise EvliveError(f"{method.name} cannot sharpen; leave out --sharpen")
    method.sharpen = request.sharpen
    return method


def _method_for(request: ModelRequest, report: Report) -> Method:
    if request.model == BICUBIC:
        return BicubicMethod(checked_scale(request.scale))
    if request.model == EDI:
        return EdiMethod(checked_scale(request.scale))
    choice = choose_backend(
        request.backend,
        lambda on_gpu: find_model(request.model, request.scale, request.size, on_gpu),
        report,
    )
    method = method_of(choice, report, request.two_way)
    size_was_chosen = request.size or request.model not in NETWORKS
    if request.pace is None or size_was_chosen or choice.model.card.size == "live":
        return method
    seconds = seconds_a_frame(method, request.pace)
    if request.pace.allows(seconds):
        return method
    report(
        f"{method.name} takes {1000 * seconds:.0f} ms a frame here, too long for one every "
        f"{request.pace.interval_us / 1000:.0f} ms, so the size is live; "
        f"--size {choice.model.card.size} overrides that"
    )
    return _method_for(replace(request, size="live"), report)


def method_of(choice: Choice, report: Report = quiet, two_way: bool = False) -> Method:
    card = choice.model.card
    if card.backward_state is not None:
        return BidirectionalMethod(choice, report)
    if two_way and card.state:
        return TwoWayMethod(choice, report)
    return (NetworkMethod if choice.kind is CpuBackend else ThreadedMethod)(choice, report)
