"""From the model options to a painter."""

from dataclasses import dataclass

from evlive.backends.choice import AUTO, Choice, choose_backend
from evlive.engine.painters.base import Painter
from evlive.engine.painters.bicubic import BicubicPainter
from evlive.engine.painters.edi import EdiPainter
from evlive.engine.painters.look_ahead import LookAheadPainter
from evlive.engine.painters.network import NetworkPainter
from evlive.errors import Report, quiet
from evlive.models.catalogue import BICUBIC, DEFAULT_MODEL, EDI, checked_scale, find_model


@dataclass(frozen=True)
class ModelRequest:
    """The options of the same names."""

    model: str = DEFAULT_MODEL
    scale: int | None = None
    size: str | None = None
    backend: str = AUTO


def load_painter(request: ModelRequest, report: Report = quiet) -> Painter:
    if request.model == BICUBIC:
        return BicubicPainter(checked_scale(request.scale))
    if request.model == EDI:
        return EdiPainter(checked_scale(request.scale))
    choice = choose_backend(
        request.backend,
        lambda on_gpu: find_model(request.model, request.scale, request.size, on_gpu),
        report,
    )
    return painter_of(choice, report)


def painter_of(choice: Choice, report: Report = quiet) -> Painter:
    looks_ahead = choice.model.card.backward_state is not None
    return (LookAheadPainter if looks_ahead else NetworkPainter)(choice, report)
