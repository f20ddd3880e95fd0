"""From a configuration to the method that it names."""

from collections.abc import Sequence
from dataclasses import replace

from evlive.backends.choice import Choice, choose_backend
from evlive.config import OPTIONS, Config
from evlive.engine.methods.base import Method
from evlive.engine.methods.bicubic import BicubicMethod
from evlive.engine.methods.edi import EdiMethod
from evlive.engine.methods.function import FunctionMethod, names_function
from evlive.engine.methods.look_ahead import BidirectionalMethod, TwoWayMethod
from evlive.engine.methods.network import ThreadedMethod
from evlive.engine.methods.pace import CameraPace, seconds_a_frame
from evlive.engine.methods.refined import RefinedMethod
from evlive.errors import EvliveError, Report, quiet
from evlive.models.architectures import NETWORKS
from evlive.models.catalogue import (
    BICUBIC,
    DEFAULT_SCALE,
    EDI,
    checked_scale,
    find_model,
    largest_size,
)


def load_method(config: Config, report: Report = quiet, pace: CameraPace | None = None) -> Method:
    """Load one method, and refuse an option that it does not support.

    With a camera's `pace`, the default size is one that keeps up.
    """
    method = load_compared(config, report, pace)
    check_support(config, [method])
    return method


def load_compared(config: Config, report: Report = quiet, pace: CameraPace | None = None) -> Method:
    """Load one of several methods, which takes those of the options that it supports."""
    model = config.model
    method: Method
    if callable(model):
        method = FunctionMethod(model, config.model_name, config.scale or DEFAULT_SCALE)
    elif names_function(model):
        method = FunctionMethod.from_file(model, config.scale or DEFAULT_SCALE)
    elif model == BICUBIC:
        method = BicubicMethod(checked_scale(config.scale))
    elif model == EDI:
        method = EdiMethod(checked_scale(config.scale))
    else:
        method = _load_network(model, config, report, pace)
    method.sharpen = config.sharpen
    return method


def check_support(config: Config, methods: Sequence[Method]) -> None:
    """Refuse an option that would have no effect on any of the methods."""
    for name, option in OPTIONS.items():
        is_asked_for = option.if_unsupported and getattr(config, name)
        if is_asked_for and not any(name in each.supports for each in methods):
            subject = methods[0].name if methods else "a stored or plain picture"
            raise EvliveError(f"{subject} {option.if_unsupported}; leave out {option.flags[0]}")


def _load_network(name: str, config: Config, report: Report, pace: CameraPace | None) -> Method:
    size = config.size or (largest_size(name, config.scale) if config.best else None)
    choice = choose_backend(
        config.backend, lambda on_gpu: find_model(name, config.scale, size, on_gpu), report
    )
    if config.best:
        return RefinedMethod(method_of(choice, report, two_way=True))
    method = method_of(choice, report, config.two_way)
    size_was_chosen = config.size or name not in NETWORKS
    if pace is None or size_was_chosen or choice.model.card.size == "live":
        return method
    seconds = seconds_a_frame(method, pace)
    if pace.allows(seconds):
        return method
    report(
        f"{method.name} takes {1000 * seconds:.0f} ms a frame here, too long for one every "
        f"{pace.interval_us / 1000:.0f} ms, so the size is live; "
        f"--size {choice.model.card.size} overrides that"
    )
    return _load_network(name, replace(config, size="live"), report, pace)


def method_of(choice: Choice, report: Report = quiet, two_way: bool = False) -> Method:
    card = choice.model.card
    if card.backward_state is not None:
        return BidirectionalMethod(choice, report)
    if two_way and card.state:
        return TwoWayMethod(choice, report)
    return ThreadedMethod(choice, report)
